import re
from collections import Counter
from types import SimpleNamespace

import pytest
from labs.recap import assert_unchanged

RESEARCHER = "researcher@login1"
NODES = ["cloud001", "disk1", "disk2", "net1"]
STREAM = """until [ -e stop ]; do
    sbatch --parsable -J stream -o /dev/null --mem=100M --wrap 'srun true && echo $SLURM_JOB_ID >>ran' || echo REFUSED
    sleep 4
done; echo ENDED"""
# It starts step after step, and each must see the /tmp that the job began with.
LONG = """echo kept >/tmp/before-$SLURM_JOB_ID; echo ready
until [ -e stop ]; do srun -Q grep -q kept /tmp/before-$SLURM_JOB_ID || exit; sleep 2; done"""
HISTORY = "sacct -anPXD -S now-1day -o jobid,user,state,start,end"
CHANGED_FILES = "find /etc -xdev -type f -newer /run/before-upgrade"


@pytest.fixture(scope="module")
def upgrade(site, lab):
    user, seen = lab.host(RESEARCHER), SimpleNamespace()
    lab.eventually(lambda: lab.nodes()["net1"] == "IDLE")
    assert lab.ended(RESEARCHER, lab.submit(RESEARCHER, "-o /dev/null", "true")) == "COMPLETED"
    seen.history = lab.admin("mgmt", HISTORY).splitlines()
    seen.waiting = lab.submit(RESEARCHER, "--hold -o /dev/null", "echo from the backup >restored")
    site.run(f"ansible-playbook playbooks/backup.yml -e tigon_backup_folder={site.work}/backups")
    (seen.backup,) = (site.work / "backups").glob("*.tar")

    seen.long = [
        lab.submit(RESEARCHER, f"-p batch,cloud -w {node} --mem=100M -o long-%j --no-requeue", LONG) for node in NODES
    ]
    lab.eventually(lambda: user.run("cat long-*").stdout.split() == ["ready"] * len(NODES))
    user.check_output("setsid -f sh -c %s >stream.log 2>&1 </dev/null", STREAM)
    lab.eventually(lambda: user.run("cat ran").stdout)

    site.install(site.project)
    lab.eventually(lambda: "cloud001" in lab.admin("mgmt", "cat /etc/ssh/shosts.equiv"))  # which a timer writes
    lab.admin("mgmt", "touch /run/before-upgrade")
    with lab.editing() as values:
        values["cluster_directory"] = {"uri": "ldaps://ldap.example.org", "base": "dc=example,dc=org"}
    seen.refusal = " ".join(site.run("ansible-playbook site.yml", fails=True).split())
    with lab.editing() as values:
        del values["cluster_directory"]
    seen.refusal += " ".join(site.run("ansible-playbook site.yml", fails=True).split())
    with lab.editing() as values:
        values["cluster_boot"]["admit"] = "network"
    seen.refusal += " ".join(site.run("ansible-playbook playbooks/resize.yml", fails=True).split())
    seen.changed_before_the_step = lab.admin("mgmt", CHANGED_FILES)

    site.run("ansible-playbook site.yml")
    seen.again = site.run("ansible-playbook site.yml")
    seen.nodes = lab.nodes()
    user.check_output("touch stop")
    lab.eventually(lambda: "ENDED" in user.check_output("cat stream.log"))
    lab.eventually(lambda: user.check_output("squeue -h -o %i") == seen.waiting)

    # All that the tests look at, since one of them replaces the cluster.
    seen.long_ends, seen.long_output = (
        [lab.ended(RESEARCHER, job) for job in seen.long],
        user.check_output("cat long-*"),
    )
    seen.stream, seen.ran = user.check_output("cat stream.log").splitlines(), user.check_output("cat ran").split()
    listing = "sacct -anPXD -S now-1day --name=stream -o jobid,state"
    lab.eventually(lambda: not re.search("RUNNING|PENDING", lab.admin("mgmt", listing)))
    seen.recorded = lab.admin("mgmt", listing).split()
    lab.log_out()
    seen.cgroup = user.check_output("cat /proc/self/cgroup")
    look = "sh -c 'ls /tmp; ps -eo user:32= | sort -u'"
    seen.in_new_job = {node: user.run(f"srun -p batch,cloud -w {node} --mem=100M {look}").stdout for node in NODES}
    return seen


def test_a_run_that_needs_a_step_stops_first_and_names_it(upgrade):
    assert "cluster_boot.admit" in upgrade.refusal
    assert re.search(r"cluster_directory.*login_everyone", upgrade.refusal)
    assert "Run site.yml, with no --limit" in upgrade.refusal
    assert upgrade.changed_before_the_step == ""


def test_jobs_that_ran_throughout_went_on_starting_steps_on_every_kind_of_node(upgrade):
    assert upgrade.long_ends == ["COMPLETED"] * len(NODES), upgrade.long_output
    assert [state for state in upgrade.nodes.values() if re.search("DRAIN|DOWN", state)] == []


def test_no_job_of_the_stream_was_refused_lost_or_run_twice(upgrade):
    *submitted, last = upgrade.stream
    assert ([line for line in submitted if not line.isdigit()], last) == ([], "ENDED")
    assert Counter(upgrade.ran) == Counter(submitted)
    assert sorted(upgrade.recorded) == sorted(f"{job}|COMPLETED" for job in submitted)


def test_a_login_still_gets_its_session(upgrade):
    assert "/session-" in upgrade.cgroup


def test_a_second_run_changes_nothing(upgrade):
    assert_unchanged(upgrade.again)


@pytest.mark.parametrize("node", NODES)
def test_a_new_job_has_its_own_tmp_and_sees_only_its_own_processes(upgrade, node):
    assert upgrade.in_new_job[node] == "researcher\n"


def test_the_releases_backup_restores(site, lab, upgrade):
    site.run("tigon lab down && tigon lab up")
    site.run(f"ansible-playbook playbooks/restore.yml -e tigon_backup={upgrade.backup}")
    assert set(upgrade.history) <= set(lab.admin("mgmt", HISTORY).splitlines())
    lab.admin("mgmt", f"scontrol release {upgrade.waiting}")
    assert lab.ended(RESEARCHER, upgrade.waiting) == "COMPLETED"
    assert lab.host(RESEARCHER).check_output("cat restored") == "from the backup"
