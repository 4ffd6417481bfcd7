import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tigon.site.hardware import Hardware
from tigon.site.overhead import overhead
from tigon.site.problems import BadInput
from tigon.site.sizing import FlavourRequest, Hypervisor, Reserve
from tigon.vm import allocation
from tigon.vm.shape import Seat, place

JOB = {"SLURMD_NODENAME": "hv1", "SLURM_JOB_ID": "7", "SLURM_CPUS_ON_NODE": "4"}


def seat(cpu):
    """Two sockets of eight cores. As on most machines, the second threads come after all the first."""
    return Seat(cpu % 16 // 8, cpu % 16)


@pytest.mark.parametrize(
    ("env", "memory"),
    [
        ({"SLURM_MEM_PER_CPU": "8192"}, 32768),
        ({"SLURM_MEM_PER_CPU": "8000"}, 32000),
        ({"SLURM_MEM_PER_NODE": "5000"}, 5000),
        ({"SLURM_MEM_PER_NODE": "0"}, 256_000),
        ({"SLURM_MEM_PER_GPU": "1000", "SLURM_JOB_GPUS": "0,2"}, 2000),
        ({}, 32000),
    ],
)
def test_a_job_has_its_memory_however_it_asked(node, env, memory):
    assert allocation.read(JOB | env, node).memory == memory


def test_the_tasks_of_a_step_share_its_cores_and_memory(node):
    step = {"SLURM_STEP_TASKS_PER_NODE": "1(x2),2", "SLURM_NODEID": "2", "SLURM_MEM_PER_NODE": "4000"}
    tasks = [allocation.read(JOB | step | {"SLURM_LOCALID": str(rank)}, node) for rank in range(2)]
    unbound = {cpu: seat(cpu) for cpu in (0, 1, 16, 17)}
    assert [(task.memory, sorted(allocation.own_seats(task, unbound))) for task in tasks] == [
        (2000, [0, 16]),
        (2000, [1, 17]),
    ]


def test_outside_a_job_there_is_no_vm(node):
    with pytest.raises(BadInput, match="only inside a job"):
        allocation.read({"SLURM_JOB_ID": "7"}, node)  # the shell that salloc gives on a login node


def test_a_job_with_a_flavours_share_gets_that_flavours_memory():
    host = Hypervisor(Hardware(sockets=2, cores_per_socket=8, threads_per_core=2, memory="256G"), Reserve())
    flavour = host.flavour("four", FlavourRequest(cores=4))
    shape = place({cpu: seat(cpu) for cpu in (0, 1, 2, 3, 16, 17, 18, 19)}, 4 * host.memory_per_core).shape
    assert (shape.vcpus, shape.threads, shape.ram) == (flavour.vcpus, 2, [flavour.ram_mib])


def test_a_cores_threads_are_one_core_in_the_guest_too():
    placed = place({cpu: seat(cpu) for cpu in (1, 2, 3, 9, 17, 18, 19, 25)}, 8400)
    assert (placed.cpus, placed.nodes) == ([1, 17, 2, 18, 3, 19, 9, 25], [0, 1])
    assert placed.shape == ([3, 1], 2, [6144, 2048])


@given(st.sets(st.integers(0, 31), min_size=1), st.integers(400, 300_000), st.sampled_from([None, 2, 1024]))
def test_a_guest_has_all_of_its_jobs_cpus_and_never_more_than_its_memory(cpus, memory, page):
    try:
        placed = place({cpu: seat(cpu) for cpu in cpus}, memory, page=page)
    except BadInput as refusal:
        needed = int(str(refusal).partition("--mem=")[2].partition("M")[0])
        assert needed > memory
        place({cpu: seat(cpu) for cpu in cpus}, needed, page=page)
        assume(False)
    shape, step = placed.shape, page or 2
    assert sorted(placed.cpus) == sorted(cpus)
    assert shape.vcpus == len(cpus)
    assert 0 <= memory - sum(shape.ram) - overhead(len(cpus), sum(shape.ram)) <= step + step // 512 + 2
    assert all(part > 0 and part % step == 0 for part in shape.ram)
    owners = [node for node, cores in zip(placed.nodes, shape.cores, strict=True) for _ in range(cores * shape.threads)]
    assert owners == [seat(cpu).node for cpu in placed.cpus]
