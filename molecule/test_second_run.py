"""What Molecule's step `idempotence` shows, on each cluster's snapshot."""

from pathlib import Path

import pytest
from labs.recap import assert_unchanged

CLUSTERS = sorted(path.parent for path in Path(__file__).parent.glob("*/cluster") if not path.is_symlink())
APART = ("default", "instances")  # the first has a stronger test of its own, and the second has no such step


@pytest.mark.fresh
@pytest.mark.parametrize("scenario", [each for each in CLUSTERS if each.name not in APART], ids=lambda each: each.name)
def test_a_second_run_changes_nothing(lab, scenario):
    assert_unchanged(lab.playbook("site.yml"))
