import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.site.overhead import further_tables, overhead
from tigon.site.schema.hardware import Hardware
from tigon.site.sizing import FlavourRequest, Hypervisor, Reserve
from tigon.vm import allocation
from tigon.vm.shape import Seat, place

JOB = {"SLURMD_NODENAME": "hv1", "SLURM_JOB_ID": "7", "SLURM_CPUS_ON_NODE": "4"}


def seat(cpu):
    """Two sockets of eight cores. As on most machines, the second threads come after all the first."""
    return Seat(cpu % 16 // 8, cpu % 16)


def confined(root, step, mib, version=2):
    path = f"slurm/job_7/step_{step}/user/task_0"
    top, name = (
        (root / "sys/fs/cgroup", "memory.max")
        if version == 2
        else (root / "sys/fs/cgroup/memory", "memory.limit_in_bytes")
    )
    (top / path).mkdir(parents=True)
    (top / path / name).write_text("max\n" if version == 2 else "9223372036854771712\n")
    (top / "slurm/job_7" / name).write_text(f"{mib * 2**20}\n")
    (root / "proc/self").mkdir(parents=True)
    (root / "proc/self/cgroup").write_text(f"0::/{path}\n" if version == 2 else f"5:memory:/{path}\n0::/\n")
    return root


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("per_cpu", [8192, 8000])
def test_a_job_has_its_own_memory_whatever_it_inherited(node, tmp_path, per_cpu, version):
    inherited = {"SLURM_MEM_PER_CPU": "100", "SLURM_STEP_TASKS_PER_NODE": "4", "SLURM_STEP_GPUS": "1"}
    given = allocation.read(JOB | inherited, node, confined(tmp_path, "batch", 4 * per_cpu, version))
    assert (given.cpus, given.memory, given.gpus) == (4, 4 * per_cpu, [])


def test_a_job_with_one_thread_of_each_core_has_all_its_cores(node, tmp_path):
    given = allocation.read(JOB, node, confined(tmp_path, "batch", 4000))
    assert sorted(allocation.own_seats(given, {cpu: seat(cpu) for cpu in (0, 1, 2, 3, 16, 17, 18, 19)})) == [0, 1, 2, 3]


def test_the_tasks_of_a_step_share_its_cores_and_memory(node, tmp_path):
    step, root = {"SLURM_STEP_TASKS_PER_NODE": "1(x2),2", "SLURM_NODEID": "2"}, confined(tmp_path, 0, 4000)
    tasks = [allocation.read(JOB | step | {"SLURM_LOCALID": str(rank)}, node, root) for rank in range(2)]
    unbound = {cpu: seat(cpu) for cpu in (0, 1, 16, 17)}
    assert [(task.memory, sorted(allocation.own_seats(task, unbound))) for task in tasks] == [
        (2000, [0, 16]),
        (2000, [1, 17]),
    ]


def test_outside_a_job_there_is_no_vm(node):
    with pytest.raises(BadInput, match="only inside a job"):
        allocation.read({"SLURM_JOB_ID": "7"}, node)  # the shell that salloc gives on a login node


def test_a_job_with_a_flavours_share_gets_its_memory_less_the_page_tables_that_a_cgroup_pays_for():
    host = Hypervisor(Hardware(sockets=2, cores_per_socket=8, threads_per_core=2, memory="256G"), Reserve())
    flavour = host.flavour("four", FlavourRequest(cores=4))
    shape = place({cpu: seat(cpu) for cpu in (0, 1, 2, 3, 16, 17, 18, 19)}, 4 * host.memory_per_core).shape
    assert (shape.vcpus, shape.threads, shape.ram) == (flavour.vcpus, 2, [flavour.ram_mib - 244])


def test_a_cores_threads_are_one_core_in_the_guest_too():
    placed = place({cpu: seat(cpu) for cpu in (1, 2, 3, 9, 17, 18, 19, 25)}, 8433)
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
    assert (
        0
        <= memory - further_tables(memory) - sum(shape.ram) - overhead(len(cpus), sum(shape.ram))
        <= step + step // 512 + 2
    )
    assert all(part > 0 and part % step == 0 for part in shape.ram)
    owners = [node for node, cores in zip(placed.nodes, shape.cores, strict=True) for _ in range(cores * shape.threads)]
    assert owners == [seat(cpu).node for cpu in placed.cpus]
