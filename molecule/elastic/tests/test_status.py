"""`tigon status` on a cluster with cloud nodes."""

import subprocess

import pytest


def test_a_stopped_reconciler_is_a_problem_at_once(lab):
    lab.admin("mgmt", "systemctl stop tigon-cloud.timer tigon-cloud")
    try:
        with pytest.raises(subprocess.CalledProcessError) as unwell:
            lab.tigon("status")
    finally:
        lab.admin("mgmt", "systemctl start tigon-cloud.timer")
    assert "tigon-cloud.timer does not run" in unwell.value.stdout
