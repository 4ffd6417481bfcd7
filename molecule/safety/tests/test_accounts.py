"""Usage outlives edits to the inventory, and allocations hold while fair share decays."""

import json
import secrets
import subprocess

import pytest

STUDENT = "student@login1"


def apply(lab):
    return lab.playbook("playbooks/resize.yml")


def usage(lab, account, user=""):
    shown = lab.admin("mgmt", f"sshare -anP -A {account} -o account,user,rawusage")
    return next(int(row.split("|")[2]) for row in shown.splitlines() if row.strip().startswith(f"{account}|{user}|"))


def can_pay(lab, account, minutes, qos="normal"):
    """Whether a job of one core starts."""
    job = lab.submit(STUDENT, f"-A {account} -q {qos} -t {minutes} -o /dev/null", "true")

    def outcome():
        if lab.admin("mgmt", f"squeue -h -t all -j {job} -o %r") == "AssocGrpCPUMinutesLimit":
            return "held"
        return lab.job(STUDENT, job, "state") == "COMPLETED" and "ran"

    ran = lab.eventually(outcome) == "ran"
    lab.host(STUDENT).run(f"scancel {job}")
    return ran


def spend(lab, account):
    """At least 50 of the allocation's 600 minutes, and well under 300."""
    job = lab.submit(STUDENT, f"-A {account} -q dear -t 1 -o /dev/null", "sleep 6")
    assert lab.ended(STUDENT, job) == "COMPLETED"


@pytest.fixture
def grant(lab):
    """An account with ten core-hours, and a child in which the student works. Usage is kept, so the names are new."""
    name = f"grant{secrets.token_hex(3)}"
    with lab.editing() as keys:
        keys["cluster_qos"] = {"dear": {"charge_factor": 500, "limits": {"submitted_jobs": 9}}}
        keys["cluster_accounts"][name] = {"core_hours": 10, "qos": ["normal", "dear"]}
        keys["cluster_accounts"][f"{name}-lab"] = {"parent": name}
        keys["cluster_users"]["student"]["accounts"] += [f"{name}-lab"]
    return name


def test_a_run_that_would_remove_most_users_stops_before_any_host_changes(lab):
    with lab.editing() as keys:
        keys["cluster_users"] = {}
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        lab.tigon("plan", "--diff")
    assert "- user researcher" in refusal.value.stdout
    output = lab.playbook("site.yml", "--tags=hosts", "--limit=login1", status=2)
    assert "3 of the 3 users" in output
    assert "tigon_allow_removals" in output
    assert lab.host("researcher@login1").check_output("srun -t 1 id -un") == "researcher"
    assert "- user visitor" in lab.playbook("playbooks/resize.yml", "--check", "--diff", tigon_allow_removals=True)


def test_usage_and_allocation_outlive_an_absence_and_a_new_name(lab, grant):
    child, gid = f"{grant}-lab", 10000 + secrets.randbelow(20000)
    with lab.editing() as keys:
        keys["cluster_accounts"][grant]["gid"] = gid
    apply(lab)
    spend(lab, child)
    used = usage(lab, child, "student")

    with lab.editing() as keys:
        student = keys["cluster_users"].pop("student")
    apply(lab)
    assert "no longer a member" in lab.host(STUDENT).run(f"sbatch -A {child} -q dear -t 1 --wrap true").stderr

    with lab.editing() as keys:
        keys["cluster_users"]["student"] = student
    apply(lab)
    assert usage(lab, child, "student") == pytest.approx(used, rel=0.01)

    with lab.editing() as keys:
        accounts = keys["cluster_accounts"]
        accounts[f"new{grant}"] = accounts.pop(grant)
        accounts[f"new{child}"] = accounts.pop(child) | {"parent": f"new{grant}"}
        keys["cluster_users"]["student"]["accounts"][-1] = f"new{child}"
    renamed = json.loads(lab.tigon("plan", "--diff", "--json"))["accounts"]["renamed"]
    assert renamed == {grant: f"new{grant}", child: f"new{child}"}
    apply(lab)
    lab.admin("mgmt", "systemctl restart slurmctld")  # which builds the tree anew from the database
    lab.eventually(lambda: lab.host("mgmt").run("sudo sshare").succeeded)
    assert usage(lab, f"new{grant}") == pytest.approx(used, rel=0.01)
    assert lab.admin("mgmt", f"getent group {gid}").startswith(f"new{grant}:")
    assert not can_pay(lab, f"new{child}", 560)
    assert can_pay(lab, f"new{child}", 300)


def test_fair_share_decays_and_gives_no_allocation_back(lab, grant):
    child = f"{grant}-lab"
    with lab.editing() as keys:
        keys["cluster_slurm"] |= {"PriorityDecayHalfLife": "0:01:00", "PriorityCalcPeriod": 1}
    apply(lab)
    assert not can_pay(lab, child, 2, qos="dear")
    spend(lab, child)
    used = usage(lab, grant)
    lab.eventually(lambda: usage(lab, grant) < 0.6 * used)
    limit = f"sshare -nP -A {grant} -o grptresmins"
    # Until the timer has charged the whole job. It may have charged a part while that ran.
    lab.eventually(lambda: int(lab.admin("mgmt", limit).split()[0].removeprefix("cpu=")) <= 550)
    assert not can_pay(lab, child, 555)
    assert can_pay(lab, child, 200)


def test_hours_that_slurm_counted_before_the_ledger_stay_spent(lab, grant):
    with lab.editing() as keys:
        keys["cluster_slurm"] |= {"PriorityDecayHalfLife": 0, "PriorityUsageResetPeriod": "YEARLY"}
    apply(lab)
    spend(lab, f"{grant}-lab")
    lab.admin(
        "mgmt",
        """systemctl stop tigon-allocations.timer tigon-allocations.service
        rm /var/lib/slurm/slurmctld/tigon_allocations.json
        sed -i 's/^{"version": 2/{"version": 1/' /var/lib/tigon/policy.json""",
    )
    with lab.editing() as keys:
        del keys["cluster_slurm"]["PriorityDecayHalfLife"], keys["cluster_slurm"]["PriorityUsageResetPeriod"]
        keys["cluster_qos"]["dear"]["charge_factor"] = 1  # so the job's record no longer tells what it cost
    apply(lab)
    assert "PriorityDecayHalfLife   = 14-00:00:00" in lab.admin("mgmt", "scontrol show config")
    assert not can_pay(lab, f"{grant}-lab", 560)
    assert can_pay(lab, f"{grant}-lab", 300)
