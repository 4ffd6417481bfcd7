"""What Slurm has given the task that we run in."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tigon.base.problems import BadInput
from tigon.host.cpus import numbers
from tigon.slurm import own_jobs

from .settings import JOBS, Hypervisor
from .shape import Seat


class Allocation(NamedTuple):
    job: int
    cpus: int  # as the kernel counts them
    memory: int
    gpus: list[int]  # Slurm's indexes
    rank: int  # among the step's tasks on this node
    tasks: int

    @property
    def folder(self) -> Path:
        return JOBS / str(self.job)


def environment() -> dict[str, str]:
    """As it was given, before Python added to it."""
    pairs = (os.fsdecode(entry).partition("=") for entry in Path("/proc/self/environ").read_bytes().split(b"\0"))
    return {name: value for name, equals, value in pairs if name and equals}


def _tasks_here(env: Mapping[str, str]) -> int:
    """Slurm writes 2(x3),1 for three nodes with two tasks, and one with one."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env.get("SLURM_STEP_TASKS_PER_NODE", "1"))
    return [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))][int(env.get("SLURM_NODEID", 0))]


def _cgroups(root: Path) -> dict[str, str]:
    """Ours, by controller. With cgroup v2 the only one has no name."""
    return dict(line.split(":", 2)[1:] for line in (root / "proc/self/cgroup").read_text().splitlines())


def _memory_limit(cgroups: Mapping[str, str], root: Path) -> int | None:
    old = "memory" in cgroups
    controller = "memory" if old else ""
    folder = root / "sys/fs/cgroup" / controller / cgroups[controller].lstrip("/")
    files = (each / ("memory.limit_in_bytes" if old else "memory.max") for each in (folder, *folder.parents))
    limits = [file.read_text().strip() for file in files if "/job_" in str(file) and file.exists()]
    return min((int(limit) // 2**20 for limit in limits if limit.isdigit() and int(limit) < 2**60), default=None)


def read(env: Mapping[str, str], node: Hypervisor, root: Path = Path("/")) -> Allocation:
    """The tasks of a step share its cores and memory evenly.

    A job inherits the variables of the one that submitted it. So its step and its memory are read from its cgroup.
    """
    if "SLURMD_NODENAME" not in env or "SLURM_JOB_ID" not in env:
        raise BadInput("A VM runs only inside a job. Put srun before this command, or use sbatch.")
    cgroups = _cgroups(root)
    stepped = any(re.search(r"/step_\d", path) for path in cgroups.values())
    tasks, cpus = _tasks_here(env) if stepped else 1, int(env["SLURM_CPUS_ON_NODE"])
    gpus = numbers(env.get("SLURM_STEP_GPUS" if stepped else "SLURM_JOB_GPUS", ""))
    memory = _memory_limit(cgroups, root) or node.memory * cpus // node.cpus  # where Slurm does not count memory
    rank = int(env.get("SLURM_LOCALID", 0)) if stepped else 0
    share = max(cpus * node.threads_per_cpu // tasks, 1)
    return Allocation(int(env["SLURM_JOB_ID"]), share, min(memory, node.memory) // tasks, gpus, rank, tasks)


def require_whole_node(given: Allocation, node: Hypervisor) -> None:
    if node.whole_node and given.cpus < node.cpus * node.threads_per_cpu and not own_jobs.show(given.job).exclusive:
        raise BadInput(f"A VM takes {node.node} whole, and this job shares it. Use --exclusive.")


def seats(cpus: Iterable[int], system: Path = Path("/sys/devices/system")) -> dict[int, Seat]:
    found = {}
    for cpu in cpus:
        folder = system / f"cpu/cpu{cpu}"
        node = next((int(name[4:]) for name in os.listdir(folder) if re.fullmatch(r"node\d+", name)), 0)  # noqa: PTH208
        found[cpu] = Seat(node, min(numbers((folder / "topology/thread_siblings_list").read_text())))
    return found


def own_seats(allocation: Allocation, allowed: Mapping[int, Seat]) -> dict[int, Seat]:
    """A task that Slurm has not bound to cores of its own takes its part of the step's."""
    order = sorted(allowed, key=lambda cpu: (allowed[cpu], cpu))
    if len(order) <= allocation.cpus:
        return dict(allowed)
    firsts = {seat: cpu for cpu, seat in sorted(allowed.items(), reverse=True)}
    if allocation.tasks == 1 and len(firsts) == allocation.cpus:  # it asked for one thread of each core
        return {cpu: seat for seat, cpu in firsts.items()}
    start = allocation.rank * allocation.cpus % (len(order) - allocation.cpus + 1)
    return {cpu: allowed[cpu] for cpu in order[start : start + allocation.cpus]}
