"""Tigon's own programs on the hosts."""

import json
import shlex

import pytest

pytestmark = pytest.mark.quick

RESEARCHER = "researcher@login1"
READ = """import json, sys
sys.path.insert(0, "/usr/local/lib/tigon/current")
from tigon.slurm import jobs
print(json.dumps([[job.label, job.comment, job.limit, job.reason] for job in jobs.read()]))"""


def test_a_program_that_was_edited_by_hand_is_named_and_put_right(lab):
    lab.admin("phys2", "echo 'raise SystemExit(9)' >/usr/local/lib/tigon/current/tigon/monitoring/health.py")
    status = json.loads(lab.host("mgmt").check_output("sudo tigon-cluster status"))
    assert [name for name, answer in status["hosts"].items() if answer != {"faults": []}] == ["phys2"]
    lab.playbook("site.yml", "--limit=phys2")
    assert lab.admin("phys2", "/usr/local/libexec/tigon/health --show") == ""


def test_the_queue_is_read_whatever_a_comment_holds(lab):
    comment = "a|b\tc\n7|RUNNING|$\n"
    job = lab.submit(RESEARCHER, f"--hold --array=1-9%2 --time=90 --comment={shlex.quote(comment)}", "true")
    read = json.loads(lab.host("mgmt").check_output("python3 -Bc %s", READ))
    assert read == [[f"{job}_[1-9]", comment, 5400, "JobHeldUser"]]
