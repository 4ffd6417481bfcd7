import shlex

import pytest
from labs.recap import assert_unchanged

pytestmark = [pytest.mark.after("two_controllers"), pytest.mark.usefixtures("stream")]

RESEARCHER = "researcher@login1"
# The lab's own door, on the network's first address, stays open.
CUT = "add table ip cut; " + "; ".join(
    f"add chain ip cut {hook} {{ type filter hook {hook} priority -10; }}; "
    f"add rule ip cut {hook} {link} != lo ip {end} != 10.213.0.1 drop"
    for hook, link, end in (("input", "iif", "saddr"), ("output", "oif", "daddr"))
)


@pytest.mark.after
def test_a_second_controller_is_refused_without_a_share_and_joins_under_jobs_with_one(lab, site):
    job = site.hold("-w phys1")
    with lab.editing("hosts.yml") as groups:
        groups["controller"] = {"hosts": {"mgmt2": None}}
    assert "two controllers need a place for their state" in " ".join(lab.playbook("site.yml", status=2).split())
    with lab.editing() as keys:
        keys["cluster_failover"] = {"after": "30s"}
    lab.tigon("lab", "up")
    assert "mgmt would fall behind" in lab.playbook("site.yml", "--limit=mgmt2", status=2)
    lab.admin("store", "mkdir /var/lib/tigon-state/slurmctld")  # as a filer's administrator might
    lab.playbook("site.yml")
    assert [site.is_active(name) for name in ("mgmt", "mgmt2")] == [True, False]
    assert_unchanged(lab.playbook("site.yml"))
    site.release(job)


def test_jobs_submissions_and_elastic_nodes_go_on_when_the_primary_is_killed(lab, site):
    jobs = site.hold("-w phys1"), site.hold("-w net1"), site.hold("-p cloud -w rc001")
    assert not lab.host("mgmt2").file("/run/tigon-cloud/status.json").exists
    lab.eventually(lambda: site.node("rc003").startswith("idle~"))
    with site.saved():
        lab.cut_power("mgmt")
    assert site.user.check_output("srun -p cloud -w rc003 hostname") == "rc003"
    assert site.is_active("mgmt2")
    site.goes_on()
    site.release(*jobs)
    assert site.problems()[0].startswith("The controller mgmt does not answer")
    assert "rc003" in lab.tigon("cloud", "status")
    lab.eventually(lambda: ("ControllerDown", None) in site.firing("mgmt2"))


def test_a_primary_that_has_missed_a_change_stays_out_until_a_run_reaches_it(lab, site):
    with site.saved():
        lab.cut_power("mgmt")
    lab.eventually(lambda: site.is_active("mgmt2"))
    with lab.editing() as keys:
        keys["cluster_partitions"]["late"] = {"pools": ["phys"]}
    lab.playbook("playbooks/resize.yml", status=4)
    job = site.hold("-p late")
    lab.tigon("lab", "up")
    assert "The controller mgmt is held back, since it has missed a change of the configuration." in site.problems()
    assert site.is_active("mgmt2")
    lab.playbook("site.yml")
    assert [site.is_active(name) for name in ("mgmt", "mgmt2")] == [True, False]
    lab.eventually(lambda: not lab.host("mgmt2").file("/run/tigon-cloud/status.json").exists)
    site.release(job)


def test_no_job_is_stranded_by_a_restart_just_as_it_starts(lab, site):
    burst = lab.submit(RESEARCHER, "-J burst -o /dev/null --mem=10M --array=1-60%4", "sleep 1")
    moment = "timeout 300 journalctl -fn0 -u slurmctld | { grep -qm1 'Allocate JobId'; systemctl restart slurmctld; }"
    for _ in range(5):
        lab.admin("mgmt", f"systemctl reset-failed slurmctld; {moment}")
    lab.eventually(lambda: site.slurm(f"sacct -anXD -j {burst} -o state").split() == ["COMPLETED"] * 60)


def test_nothing_notices_the_loss_of_the_backup(lab, site):
    lab.cut_power("mgmt2")
    site.goes_on()
    lab.tigon("lab", "up")
    lab.eventually(lambda: lab.host("mgmt2").service("slurmctld").is_running)


def test_accounting_catches_up_after_the_database_was_away(lab, site):
    lab.admin("db", "systemctl stop slurmdbd mariadb")
    job = site.hold("-w phys1")
    site.release(job)
    assert any("The database does not answer" in what for what in site.problems())
    lab.admin("db", "systemctl start mariadb slurmdbd")
    lab.eventually(lambda: site.user.run("sacct").succeeded)
    assert lab.ended(RESEARCHER, job) == "COMPLETED"


def test_a_partition_that_heals_loses_no_job_from_either_side(lab, site):
    before, stranded = site.hold("-w phys1"), site.hold("-w phys2", step="")  # which would need a controller
    site.slurm("scontrol update node=phys2 state=drain reason=test")
    lab.eventually(lambda: site.slurm("squeue -h -w phys2 -o %i") == stranded)
    with site.saved():
        for host in ("mgmt", "phys2"):
            lab.admin(host, f"nft {shlex.quote(CUT)}")
    site.user.check_output(f"touch go-{stranded}")
    lab.eventually(lambda: site.is_active("mgmt2"))
    assert not lab.host("mgmt").service("slurmctld").is_running
    meanwhile = site.hold("-w net2")
    for host in ("mgmt", "phys2"):
        lab.admin(host, "nft delete table ip cut")
    lab.eventually(lambda: site.is_active("mgmt"))
    site.release(before, stranded, meanwhile)
    site.slurm("scontrol update node=phys2 state=resume")
