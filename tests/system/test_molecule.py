import os
import re
import subprocess
import sys
import time

import pytest

from tigon.base.timing import note

pytestmark = [pytest.mark.system, pytest.mark.quick]

PLAYBOOKS = ["check", "converge", "idempotence"]


def test_molecule_builds_the_default_cluster_from_nothing_and_a_second_run_changes_nothing(project):
    """Its verifier runs one test here, and leaves the cluster's snapshot for the rest."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {"PYTEST_ADDOPTS": "-k test_users_have_the_same_ids", "NO_COLOR": "1"}
    lines, steps, began = [], [], time.time()
    with subprocess.Popen(
        [sys.executable, "-m", "molecule", "test"], cwd=project, env=environment, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
    ) as molecule:  # fmt: skip
        for line in molecule.stdout:
            lines.append(line)
            if done := re.match(r"INFO .* (\w+)\W+Executed: Successful", line):
                steps.append(done[1])
                note(
                    "playbooks" if done[1] in PLAYBOOKS else "hosts", f"molecule {done[1]}", began, began := time.time()
                )
    output = "".join(lines)
    assert molecule.returncode == 0, output.partition("DETAILS")[0][-9000:]
    assert steps == ["destroy", "create", *PLAYBOOKS, "verify", "destroy"]
    assert "1 passed" in output
