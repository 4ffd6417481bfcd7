"""The real Lua, with a stand-in for the fields that Slurm gives it."""

import shutil

import pytest
from lupa import lua51

from tigon.slurm.config import conf, routing

NO_VAL, NO_VAL16, INFINITE = 0xFFFFFFFE, 0xFFFE, 0xFFFFFFFF
JOB = {"min_nodes": NO_VAL, "max_nodes": NO_VAL, "num_tasks": NO_VAL, "time_limit": NO_VAL, "script": "#!/bin/sh"}
PARTITION = {"state_up": 3, "max_time": INFINITE, "min_nodes": 0, "max_nodes": INFINITE}


@pytest.fixture
def plan(planned):
    def pool(cores, gpus=0, **vm):
        return {"hardware": {"cores_per_socket": cores, "memory": "64G", "gpus": gpus}, "hypervisor": True, "vm": vm}

    return planned(
        groups={name: [f"{name}1"] for name in ("small", "large", "gpu", "kept")},
        pools={
            "cpu": {"hardware": {"cores_per_socket": 64, "memory": "64G"}},
            "large": pool(32, whole_node=True),
            "small": pool(8),
            "gpu": pool(8, 2, passthrough=True, sriov={name: {"count": 2, "vlan": 9} for name in ("eth2", "eth3")}),
            "kept": pool(8, 2),
        },
        partitions={
            "batch": {"pools": "cpu"},
            "kept": {"pools": "kept"},
            "gpu": {"pools": "gpu"},
            "mixed": {"pools": "cpu,large,small"},
        },
    )


@pytest.fixture
def submit(plan, project, tmp_path):
    (tmp_path / "routing.lua").write_text(routing.table(plan))
    shutil.copytree(project / "src/tigon/slurm/config/scripts", tmp_path, dirs_exist_ok=True)

    def run(*options, **fields):
        lua, told = lua51.LuaRuntime(), []
        lua.globals().TIGON_FOLDER = str(tmp_path)
        numbers = {"NO_VAL": NO_VAL, "NO_VAL16": NO_VAL16, "INFINITE": INFINITE, "SUCCESS": 0}
        lua.globals().slurm = lua.table(**numbers, log_user=lambda text, *values: told.append(text % values))
        lua.execute((tmp_path / "job_submit.lua").read_text())
        job = lua.table(**JOB | fields)
        job.spank_job_env = lua.table(*(f"_SLURM_SPANK_OPTION_tigon_vm_{name}=x" for name in ("image", *options)))
        partitions = lua.table_from({name: PARTITION.copy() for name in plan.partitions}, recursive=True)
        return told[0] if lua.globals().slurm_job_submit(job, partitions, 2000) else job

    return run


def test_a_vm_shares_a_node_where_it_can_and_otherwise_takes_one_whole(submit):
    small, large = submit(features="a|small"), submit(cpus_per_task=16)
    assert (small.partition, small.features, small.shared, small.max_nodes) == (
        "mixed",
        "a|small&tigon-vm-shared",
        None,
        1,
    )
    assert (large.partition, large.features, large.shared) == ("mixed", "tigon-vm", 0)


def test_gpus_go_only_where_they_are_passed_through_and_one_vm_at_a_time(submit):
    job = submit(tres_per_node="gres/gpu:2")
    assert (job.partition, job.tres_per_node) == ("gpu", "gres/gpu:2,gres/vfio:1")
    assert "kept: its hypervisors do not give GPUs to VMs" in submit(partition="kept", tres_per_job="gres/gpu:1")
    assert submit(tres_per_node="gres/vf:1").partition == "gpu"


def test_a_job_that_may_hibernate_keeps_to_one_pool_and_has_no_device(submit):
    job = submit("hibernate", partition="batch,mixed,kept")
    assert (job.partition, job.features, job.requeue) == ("mixed", "small&tigon-vm", 1)
    for devices in ("gres/gpu:1", "gres/vf:1"):
        assert "cannot hibernate" in submit("hibernate", tres_per_node=devices)


def test_too_little_memory_is_refused_with_what_would_do(submit):
    assert "2 CPU(s) needs at least --mem=403M" in submit(partition="gpu", cpus_per_task=2, min_mem_per_cpu=200)
    assert submit(partition="gpu", cpus_per_task=2, min_mem_per_node=403).partition == "gpu"


def test_slurm_knows_the_hypervisors_and_their_functions(plan):
    (line,) = (line for line in conf.slurm_conf(plan).splitlines() if line.startswith("NodeName=gpu1"))
    assert "Gres=gpu:2,vf:4,vfio:1" in line
    assert "Features=gpu,tigon-vm,tigon-vm-shared" in line


def test_a_virtual_cluster_may_span_nodes_and_goes_where_all_of_its_vms_fit(submit):
    def cluster(vms, **fields):
        return submit(comment="tigon-cluster {}", num_tasks=vms, **fields)

    assert (cluster(8).partition, cluster(8).features, cluster(8).max_nodes) == ("mixed", "tigon-vm-shared", NO_VAL)
    assert cluster(2, cpus_per_task=16).features == "tigon-vm"
    assert "cannot hold so many VMs" in cluster(41)
    assert "1 CPU(s) needs at least" in cluster(8, min_mem_per_cpu=100)
