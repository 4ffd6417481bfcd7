import re
from datetime import date, timedelta

import pytest
from labs.recap import assert_unchanged
from labs.states import step

RESEARCHER, STUDENT = "researcher@login1", "student@login1"


def sacctmgr(lab, words):
    return lab.admin("mgmt", f"sacctmgr -inP {words}")


def declare(lab):
    sacctmgr(lab, "add account byhand fairshare=7")
    sacctmgr(lab, "add qos byhand priority=9")
    with lab.editing() as keys:
        keys["cluster_qos"] = {
            "premium": {"priority": 100, "charge_factor": 2, "max_nodes": 1, "user_limits": {"submitted_jobs": 1}},
            "brief": {"max_time": "10m"},
        }
        keys["cluster_partitions"]["debug"] |= {"limits_from": "brief"}
        keys["cluster_accounts"] |= {
            "physics": {
                "shares": 5,
                "gid": 3001,
                "qos": ["normal", "premium"],
                "core_hours": 100,
                "limits": {"cpus": 50},
            },
            "poor": {"parent": "physics", "core_hours": 1, "gpu_hours": 0},
        }
        keys["cluster_users"]["student"] |= {"accounts": ["poor", "physics"], "shares": 2, "qos": ["normal"]}
        keys["cluster_reservations"] = {
            "course": {
                "start": f"{date.today() - timedelta(1)} 09:00",
                "duration": "4d",
                "nodes": "rc3",
                "users": ["student"],
            },
            "upkeep": {"start": "2020-01-05 03:00", "duration": "1m", "nodes": "rc2", "flags": ["weekly", "overlap"]},
        }


@step
def policy(lab):
    declare(lab)
    lab.playbook("playbooks/resize.yml")


def test_policy_is_shown_then_applied_then_left_alone(lab, site):
    declare(lab)
    assert "account physics: share 3 -> 5" in site.resize("--check", "--diff")
    assert "premium" not in sacctmgr(lab, "list qos format=name")
    site.resize()
    assert_unchanged(site.resize())
    assert sacctmgr(lab, "list qos byhand format=priority") == "9"
    assert set(re.findall(r"ReservationName=(\w+)", lab.admin("mgmt", "scontrol show res"))) == {"course", "upkeep"}


@pytest.mark.after("policy")
def test_limits_and_reservations_hold(lab, site):
    researcher, student = lab.host(RESEARCHER), lab.host(STUDENT)
    assert "QOSMaxNodePerJobLimit" in researcher.run("sbatch -q premium -N2 -p physical --wrap true").stderr
    assert "QOSMaxWallDurationPerJobLimit" in researcher.run("sbatch -p debug -t 11 --wrap true").stderr
    assert "Invalid qos" in student.run("sbatch -q premium --wrap true").stderr
    assert student.check_output("srun -t 1 --reservation=course hostname") == "rc3"
    assert researcher.run("sbatch --reservation=course --wrap true").failed


@pytest.mark.after("policy")
def test_a_job_that_its_allocation_cannot_pay_for_waits(lab, site):
    job = lab.submit(STUDENT, "-t 45 -c2", "true")
    lab.eventually(lambda: site.queued(job, "%r") == "AssocGrpCPUMinutesLimit")
    lab.host(STUDENT).check_output(f"scancel {job}")


@pytest.mark.after("policy")
def test_a_qos_with_a_charge_factor_costs_that_much_more(lab, site):
    def usage():
        return int(site.user.check_output("sshare -nPU -o rawusage"))

    before = usage()
    job = lab.submit(RESEARCHER, "-q premium -t 1", "sleep 6")
    assert lab.ended(RESEARCHER, job) == "COMPLETED"
    seconds = int(lab.job(RESEARCHER, job, "cputimeraw"))
    assert abs(lab.eventually(lambda: usage() - before) - 2 * seconds) <= 2


@pytest.mark.after("policy")
def test_what_is_removed_goes_once_its_jobs_have_and_history_and_others_work_stay(lab, site):
    job = site.hold("-A poor -t 10", who=STUDENT)
    with site.editing() as keys:
        keys["cluster_accounts"] = {"physics": {"gid": 3001}, "chemistry": {}}
        keys["cluster_reservations"] = {"course": keys["cluster_reservations"]["course"] | {"users": ["researcher"]}}
        del keys["cluster_qos"], keys["cluster_users"]["student"], keys["cluster_partitions"]["debug"]["limits_from"]
    site.resize()
    assert lab.host(STUDENT).run("sbatch -t 1 --wrap true").failed
    assert site.user.check_output("srun -t 1 --reservation=course hostname") == "rc3"
    site.release(job, who=STUDENT)
    with site.editing() as keys:
        del keys["cluster_reservations"]
    site.resize()
    assert "no longer a member" in lab.host(STUDENT).run("sbatch -A poor -t 1 --wrap true").stderr
    sacctmgr(lab, "modify account poor set rawusage=0")  # as when it has decayed
    lab.admin("mgmt", "rm /var/lib/slurm/slurmctld/tigon_allocations.json")
    site.resize()
    assert sacctmgr(lab, "list qos format=name").split() == ["normal", "byhand"]
    accounts = sacctmgr(lab, "list assoc format=account,user,share,grptres,grptresmins,qos").split()
    assert {"byhand||7|||normal", "physics||1|||normal"} <= set(accounts)
    assert not [row for row in accounts if re.search("poor|student", row)]
    assert "No reservations" in lab.admin("mgmt", "scontrol show res")
    assert lab.job("login1", job, "user,account,state") == "student|poor|COMPLETED"
