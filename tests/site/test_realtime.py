import pytest

from tigon.site.plan import proofs
from tigon.slurm import accounting
from tigon.slurm.config import conf, entitlements

KEYS = {
    "pools": {"cpu": {"hardware": {"cores_per_socket": 4, "memory": "9G", "real_memory": "8G"}}},
    "users": {
        "ana": {"uid": 2001},
        "ben": {"uid": 2002, "accounts": "floods", "qos": "long"},
        "cy": {"uid": 2003},
    },
    "accounts": {"emergency": {}, "floods": {"parent": "emergency"}},
    "qos": {"long": {}},
}
RULE = {"policy": "auto", "users": "ana", "accounts": "emergency"}


def test_one_key_makes_a_partition_that_no_job_falls_into(planned):
    plan = planned(**KEYS, realtime=RULE | {"memory": "2G", "grace_time": "5s"})
    lines = conf.slurm_conf(plan).splitlines()
    assert {"PreemptType=preempt/qos", "KillWait=5"} <= set(lines)
    assert "PartitionName=batch Nodes=n[1-2] Default=YES MaxTime=UNLIMITED DefMemPerCPU=1536" in lines
    assert lines[-1].endswith("Nodes=n[1-2] MaxTime=04:00:00 AllowQos=realtime PriorityTier=65533 DefMemPerNode=2048")
    assert {job["partition"] for job in proofs.jobs(plan)} == {"batch"}
    assert "Preempt" not in conf.slurm_conf(planned(**KEYS, realtime=RULE | {"policy": "drain"}))


def test_only_those_who_are_named_get_the_qos_and_keep_their_own(planned):
    policy = entitlements.policy(planned(**KEYS, realtime=RULE))
    given = {name: each["values"].get("qos") for kind in ("users", "accounts") for name, each in policy[kind].items()}
    assert {name: qos for name, qos in given.items() if qos and "realtime" in qos} == {
        "ana": "+realtime",
        "ben": "long,realtime",
        "emergency": "+realtime",
    }
    assert policy["qos"]["realtime"]["preempt"] == "normal,long"


@pytest.mark.parametrize(
    ("ours", "before", "settings"),
    [
        (True, "", ["qos=+realtime"]),
        (True, "realtime", []),
        (True, "long", ["qos=", "qos=+realtime"]),
        (False, "long", ["qos=+realtime"]),
        (False, "long,realtime", []),
    ],
)
def test_the_qos_is_added_to_whatever_an_account_has(planned, ours, before, settings):
    database = accounting.Database(associations={("emergency", ""): accounting.Entry(ours, {"qos": before}, "root")})
    steps = accounting.steps(entitlements.policy(planned(**KEYS, realtime=RULE)), database)
    assert [step.command[-1] for step in steps if step.says.startswith("account emergency")] == settings


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"realtime": {"policy": "auto"}}, "cluster_realtime: give the users or the accounts"),
        ({"realtime": RULE | {"policy": "kill"}}, "cluster_realtime.policy: should be 'drain', 'cancel'"),
        ({"realtime": RULE | {"users": "anna"}}, 'cluster_realtime.users: no user "anna". Did you mean "ana"?'),
        ({"realtime": RULE | {"pools": "cpus"}}, 'cluster_realtime.pools: no pool "cpus"'),
        ({"realtime": RULE | {"name": "batch"}}, 'cluster_realtime.name: "batch" is taken'),
        ({"realtime": RULE | {"policy": "pause"}}, "cluster_realtime.memory: is required"),
        ({"realtime": RULE | {"memory": "8G"}}, "cluster_realtime.memory: is too much"),
        ({"realtime": RULE | {"max_time": "unlimited"}}, "cluster_realtime.max_time: "),
        ({"realtime": RULE | {"grace_time": "9s"}, "slurm": {"killwait": 5}}, "cluster_slurm.killwait: is what"),
        ({"realtime": RULE, "slurm": {"PreemptMode": "OFF"}}, "cluster_slurm.PreemptMode: must be requeue"),
    ],
)
def test_a_rule_that_could_not_work_is_refused(problems, keys, words):
    (problem,) = problems(**KEYS | keys)
    assert problem.startswith(words)
