import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.system, pytest.mark.quick]


def test_molecule_checks_and_builds_the_default_cluster_from_nothing_and_a_second_run_changes_nothing(project):
    """Its verifier runs one test here, and leaves the cluster's snapshot for the rest."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment["PYTEST_ADDOPTS"] = "-k test_users_have_the_same_ids"
    environment["NO_COLOR"] = "1"
    done = subprocess.run(
        [sys.executable, "-m", "molecule", "test"], cwd=project, env=environment, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    )  # fmt: skip
    assert done.returncode == 0, done.stdout[-6000:]
    assert "1 passed" in done.stdout
