"""The real Lua, with a stand-in for the fields that Slurm gives it."""

import shutil

import pytest
from lupa import lua51

from tigon.slurm.config import routing

NO_VAL, NO_VAL16, INFINITE = 0xFFFFFFFE, 0xFFFE, 0xFFFFFFFF
JOB = {"min_nodes": NO_VAL, "max_nodes": NO_VAL, "num_tasks": NO_VAL, "time_limit": NO_VAL, "cpus_per_task": NO_VAL16}
PARTITION = {"state_up": 3, "max_time": INFINITE, "min_nodes": 0, "max_nodes": INFINITE}


@pytest.fixture
def submit(planned, project, tmp_path):
    def machine(cores, memory, **gpus):
        return {"hardware": {"cores_per_socket": cores, "memory": memory, "gpus": gpus}}

    plan = planned(
        groups={"cpu": ["p08", "p09", "p10"], "rc": ["r1", "r2"], "old": ["g1", "g2"], "new": ["h1"]},
        pools={
            "cpu": machine(12, "256G") | {"features": ["ib"], "local_disk": "1T"},
            "rc": machine(8, "64G"),
            "old": machine(24, "128G", p100=4),
            "new": machine(24, "128G", a100=2),
        },
        partitions={
            "physical": {"pools": "cpu"},
            "cloud": {"pools": "rc"},
            "grant": {"pools": "new", "accounts": "lief"},
            "gpu": {"pools": "old"},
        },
        accounts={"lief": {}, "child": {"parent": "lief"}},
        routing=[
            {"gpus": True, "partition": "grant"},
            {"gpus": True, "partition": "gpu"},
            {"max_nodes": 1, "partition": "cloud"},
            {"partition": "physical"},
        ],
    )
    (tmp_path / "routing.lua").write_text(routing.table(plan))
    shutil.copytree(project / "src/tigon/slurm/config/scripts", tmp_path, dirs_exist_ok=True)

    def run(cloud=None, **fields):
        lua, told = lua51.LuaRuntime(), []
        lua.globals().TIGON_FOLDER = str(tmp_path)
        lua.globals().slurm = lua.table(
            NO_VAL=NO_VAL,
            NO_VAL16=NO_VAL16,
            INFINITE=INFINITE,
            SUCCESS=0,
            log_user=lambda text, *a: told.append(text % a),
        )
        lua.execute((project / "src/tigon/slurm/config/scripts/job_submit.lua").read_text())
        job = lua.table(**JOB | {"default_account": "general"} | fields)
        partitions = {name: PARTITION.copy() for name in plan.partitions} | {"cloud": PARTITION | (cloud or {})}
        assert lua.globals().slurm_job_submit(job, lua.table_from(partitions, recursive=True), 2000) == 0
        return job, told

    return run


@pytest.mark.parametrize(
    ("fields", "partition"),
    [
        ({}, "cloud"),
        ({"num_tasks": 8}, "cloud"),
        ({"num_tasks": 9}, "physical"),
        ({"num_tasks": 9, "max_nodes": 1}, "physical"),
        ({"num_tasks": 37}, None),
        ({"num_tasks": 2, "ntasks_per_node": 1}, "physical"),
        ({"cpus_per_task": 13}, None),
        ({"min_mem_per_node": 65_534}, "physical"),
        ({"min_mem_per_cpu": 16_000, "num_tasks": 4}, "physical"),
        ({"pn_min_tmp_disk": 1000}, "physical"),
        ({"pn_min_tmp_disk": 65_535}, "physical"),
        ({"features": "ib&cpu"}, "physical"),
        ({"features": "ib|rc"}, "cloud"),
        ({"features": "(ib|old)&cpu"}, "physical"),
        ({"features": "ib&rc"}, None),
        ({"req_nodes": "p[08,09-10]"}, "physical"),
        ({"req_nodes": "p08,r1"}, None),
        ({"req_nodes": "p[1-99999999999][1-99999]"}, None),
        ({"tres_per_node": "gres/gpu:1"}, "gpu"),
        ({"tres_per_node": "gres/gpu:0"}, "cloud"),
        ({"tres_per_node": "gres/gpumem:4"}, "cloud"),
        ({"tres_per_node": "gres/gpu:1", "account": "Child"}, "grant"),
        ({"tres_per_node": "gres/gpu:3", "account": "lief"}, "gpu"),
        ({"tres_per_node": "gres/gpu:p100", "account": "lief"}, "gpu"),
        ({"tres_per_node": "gres/gpu:a100:1"}, None),
        ({"tres_per_job": "gres/gpu:8"}, "gpu"),
        ({"tres_per_job": "gres/gpu:9"}, None),
        ({"tres_per_task": "cpu=2,gres/gpu=2", "num_tasks": 5}, None),
        ({"tres_per_job": "gres/gpu:1", "mem_per_tres": "gres/gpu:200000"}, None),
    ],
)
def test_a_job_goes_only_where_it_fits_and_is_allowed(submit, fields, partition):
    job, told = submit(**fields)
    assert job.partition == partition
    assert (f"routed to partition {partition}" if partition else "left in the default partition") in told[0]


@pytest.mark.parametrize(
    "cloud",
    [{"state_up": 1}, {"max_time": 60}, {"deny_accounts": "x,general"}, {"allow_qos": "high"}, {"min_nodes": 2}],
)
def test_a_partitions_live_limits_are_heeded(submit, cloud):
    assert submit(cloud, time_limit=61, default_qos="normal")[0].partition == "physical"


def test_a_job_routed_as_one_node_is_kept_to_one(submit):
    assert submit(num_tasks=4)[0].max_nodes == 1


@pytest.mark.parametrize("fields", [{"partition": "gpu"}, {"reservation": "course"}])
def test_a_job_that_says_where_it_goes_is_left_alone(submit, fields):
    job, told = submit(**fields)
    assert (job.partition, told) == (fields.get("partition"), [])
