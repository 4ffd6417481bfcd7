"""The real Lua, with a stand-in for the fields that Slurm gives it."""

import shutil
import time

import pytest
from lupa import lua51

from tigon.slurm.config import routing

NO_VAL, INFINITE = 0xFFFFFFFE, 0xFFFFFFFF
JOB = dict.fromkeys(("min_nodes", "max_nodes", "num_tasks", "time_limit", "het_job_offset"), NO_VAL)
JOB |= {"partition": "realtime", "user_id": 2001, "default_account": "general"}
PARTITION = {"state_up": 3, "max_time": INFINITE, "min_nodes": 0, "max_nodes": INFINITE}


@pytest.fixture
def slurm(planned, project, tmp_path):
    plan = planned(
        groups={"cpu": ["n1", "n2", "n3"], "big": ["b1"]},
        pools={
            "cpu": {"hardware": {"cores_per_socket": 4, "memory": "16G"}},
            "big": {"hardware": {"cores_per_socket": 16, "memory": "64G", "gpus": 1}},
        },
        users={"ana": {"uid": 2001}, "ben": {"uid": 2002, "accounts": "floods"}},
        accounts={"emergency": {}, "floods": {"parent": "emergency"}},
        realtime={"policy": "auto", "users": "ana", "accounts": "emergency", "memory": "2G", "max_nodes": 3},
    )
    (tmp_path / "routing.lua").write_text(routing.table(plan))
    shutil.copytree(project / "src/tigon/slurm/config/scripts", tmp_path, dirs_exist_ok=True)

    def call(record=None, **fields):
        lua, told = lua51.LuaRuntime(), []
        lua.globals().TIGON_FOLDER, lua.globals().TIGON_WAKE = str(tmp_path), str(tmp_path / "wake")
        constants = {"NO_VAL": NO_VAL, "NO_VAL16": 0xFFFE, "INFINITE": INFINITE, "SUCCESS": 0}
        lua.globals().slurm = lua.table(**constants, log_user=lambda text, *values: told.append(text % values))
        lua.execute((tmp_path / "job_submit.lua").read_text())
        job = lua.table(**JOB | fields)
        partitions = lua.table_from({name: PARTITION.copy() for name in plan.partitions}, recursive=True)
        hook = lua.globals().slurm_job_modify if record else lua.globals().slurm_job_submit
        refused = hook(job, *[lua.table(partition=record)] * bool(record), partitions, job.user_id)
        return told[-1] if refused else job

    return call


@pytest.mark.parametrize(
    ("fields", "needs"),
    [
        ({}, "1 of n[1-3],b1 with 2048M"),
        ({"partition": None, "qos": "RealTime", "user_id": 2002, "account": "floods"}, "1 of n[1-3],b1 with 2048M"),
        ({"num_tasks": 8}, "1 of b1 with 2048M"),
        ({"num_tasks": 8, "features": "cpu", "min_mem_per_cpu": 100}, "2 of n[1-3] with 400M"),
        ({"tres_per_node": "gres/gpu:1", "min_mem_per_node": 0}, "1 of b1 with all memory"),
        ({"req_nodes": "n[2-3]", "min_mem_per_node": 50}, "2 of n[2-3] with 50M"),
    ],
)
def test_a_job_is_deferred_with_word_of_what_it_needs(slurm, tmp_path, fields, needs):
    job = slurm(**fields)
    assert (job.partition, job.qos, job.shared) == ("realtime", "realtime", 0)
    assert job.admin_comment == f"realtime: needs {needs}"
    assert job.begin_time == pytest.approx(time.time() + 30, abs=20)
    assert (tmp_path / "wake").exists()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"user_id": 2002}, "you may not"),
        ({"user_id": 2002, "partition": "batch", "qos": "realtime"}, "you may not"),
        ({"partition": "batch", "qos": "realtime"}, "no partition but realtime"),
        ({"partition": "batch,realtime"}, "no partition but realtime"),
        ({"min_nodes": 4}, "may have 3"),
        ({"min_nodes": 2, "req_nodes": "n1"}, "must name all"),
        ({"begin_time": 2**32}, "--begin"),
        ({"het_job_offset": 0}, "further components"),
    ],
)
def test_a_job_that_may_not_or_could_not_is_refused(slurm, tmp_path, fields, words):
    assert words in slurm(**fields)
    assert not (tmp_path / "wake").exists()


def test_only_the_service_changes_what_a_job_asks_for(slurm):
    assert "cannot become" in slurm("batch", partition=None, qos="realtime")
    assert "cannot be changed" in slurm("realtime", partition=None, begin_time=1)
    assert slurm("realtime", partition=None, begin_time=1, user_id=64030).begin_time == 1
    assert slurm("realtime", partition=None, time_limit=5).time_limit == 5
