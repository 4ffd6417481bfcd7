from datetime import datetime

import pytest

from tigon.slurm import reservations
from tigon.slurm.accounting import RETIRED, Database, Entry, steps
from tigon.slurm.commands import SlurmError
from tigon.slurm.config.conf import slurm_conf
from tigon.slurm.config.entitlements import policy
from tigon.slurm.jobs import Job
from tigon.slurm.policy import with_members

BUILT = {("physics", ""): Entry(True, {"share": "3"}, "root"), ("physics", "a"): Entry(True, default=True)}
PHYSICS = {"physics": {"parent": None, "group": None, "values": {"share": "3"}}}
JOB = Job("1", "RUNNING", account="physics", user="a", qos="normal")


def wanted(accounts=PHYSICS, **users):
    people = {name: {"accounts": theirs.split(), "values": {}} for name, theirs in users.items()}
    return {"cluster": "c", "qos": {}, "partition_qos": [], "accounts": accounts, "users": people}


def said(declared, associations=BUILT, **more):
    return [step.says for step in steps(declared, Database(associations=associations, **more))]


def test_nothing_is_done_where_all_is_as_declared():
    assert said(wanted(a="physics")) == []


def test_new_users_of_an_account_are_added_in_one_command():
    assert said(wanted(a="physics", b="physics", c="physics")) == ["add b,c to physics"]


def test_a_user_who_moves_gets_the_new_default_before_losing_the_old():
    assert said(wanted(a="root")) == ["add a to root", "make root the default for a", "take a out of physics"]


def test_an_account_goes_after_its_users_unless_someone_was_added_by_hand():
    assert said(wanted({})) == ["take a out of physics", "remove the account physics"]
    assert said(wanted({}), BUILT | {("physics", "guest"): Entry(False)}) == ["take a out of physics"]


def test_a_user_with_jobs_is_only_barred():
    assert said(wanted({}), jobs=[JOB]) == ["a in physics: grpsubmitjobs unset -> 0, retired, with its usage kept"]


def test_what_has_usage_is_retired_and_comes_back():
    used = frozenset({("physics", "a")})
    assert [step.command[2] for step in steps(wanted({}), Database(associations=BUILT, used=used))] == ["modify"] * 2
    retired = BUILT | {("physics", "a"): Entry(True, {"comment": RETIRED, "grpsubmitjobs": "0"}, default=True)}
    assert said(wanted(), retired, used=used) == []
    assert said(wanted(a="physics"), retired, used=used) == [
        "a in physics: grpsubmitjobs 0 -> unset, no longer retired"
    ]


def test_a_renamed_account_moves_beneath_its_heir():
    declared = wanted({"astro": PHYSICS["physics"]}, a="astro") | {"renamed": {"physics": "astro"}}
    assert said(declared, used=frozenset({("physics", "a")}))[-1] == "move physics, with its usage, beneath astro"


def test_no_account_moves_while_another_is_beneath_it():
    tree = BUILT | {("optics", ""): Entry(False, parent="physics"), ("lasers", ""): Entry(False, parent="optics")}
    accounts = {"science": {"parent": None, "values": {}}, "physics": PHYSICS["physics"] | {"parent": "science"}}
    parents = {name: entry.parent for (name, user), entry in tree.items() if not user}
    for step in steps(wanted(accounts, a="physics"), Database(associations=tree)):
        if step.command[2] == "modify":
            name, parent = (step.command[at].partition("=")[2] for at in (5, -1))
            assert name not in parents.values()
            parents[name] = parent
    assert parents == {"physics": "science", "optics": "physics", "lasers": "optics"}


def test_on_an_imported_account_only_declared_fields_are_set():
    imported = {("physics", ""): Entry(False, {"share": "9", "grptres": "cpu=5"}, "science")}
    assert said(wanted(), imported) == ["account physics: share 9 -> 3"]


def test_a_limit_that_is_no_longer_declared_is_lifted():
    present = {("physics", ""): Entry(True, {"share": "3", "grptres": "cpu=5,node=2"}, "root")}
    declared = wanted({"physics": PHYSICS["physics"] | {"values": {"share": "3", "grptres": "cpu=5"}}})
    assert [step.command[-1] for step in steps(declared, Database(associations=present))] == ["grptres=cpu=5,node=-1"]


@pytest.mark.parametrize(("group", "changes"), [(None, []), (["a"], []), ([], ["take a out of physics"])])
def test_only_a_group_that_the_directory_gave_removes_anyone(group, changes):
    assert said(with_members(wanted(), {"physics": group}, Database(associations=BUILT))) == changes


def test_core_hours_count_cores_and_fair_share_still_decays(planned):
    pool = {"hardware": {"cores_per_socket": 4, "threads_per_core": 2, "memory": "8G", "gpus": 1}}
    plan = planned(pools={"cpu": pool}, accounts={"x": {"core_hours": 10, "gpu_hours": 1}})
    assert policy(plan)["accounts"]["x"]["values"] == {"grptresmins": "cpu=1200,gres/gpu=60"}
    assert "PriorityDecayHalfLife=14-0" in slurm_conf(plan).split()
    assert "PriorityUsageResetPeriod" not in slurm_conf(plan)


def reserved(present=None, **keys):
    declared = {
        "start": "2030-01-01T08:00:00",
        "minutes": 60,
        "nodes": "n1",
        "users": "root",
        "accounts": "",
        "flags": [],
    }
    return list(reservations.steps({"r": declared | keys}, present or {}, (), datetime(2030, 1, 10)))


def test_a_reservation_that_has_ended_is_not_made_unless_it_recurs():
    assert reserved() == []
    assert "starttime=2030-01-15T08:00:00" in reserved(flags=["WEEKLY"])[0].command


def test_a_reservation_made_by_hand_is_not_taken_over():
    with pytest.raises(SlurmError, match="Tigon did not make"):
        reserved({"r": {"Comment": ""}})
