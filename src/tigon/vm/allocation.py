"""What Slurm has given the task that we run in."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tigon.host.cpus import numbers
from tigon.site.problems import BadInput

from .settings import JOBS, Hypervisor
from .shape import Seat


class Allocation(NamedTuple):
    job: int
    cpus: int  # as the kernel counts them
    memory: int
    gpus: list[int]  # Slurm's indexes
    rank: int  # among the step's tasks on this node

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


def read(env: Mapping[str, str], node: Hypervisor) -> Allocation:
    """The tasks of a step share its cores and memory evenly."""
    if "SLURMD_NODENAME" not in env or "SLURM_JOB_ID" not in env:
        raise BadInput("A VM runs only inside a job. Put srun before this command, or use sbatch.")
    stepped = "SLURM_STEP_TASKS_PER_NODE" in env
    tasks, cpus = _tasks_here(env) if stepped else 1, int(env["SLURM_CPUS_ON_NODE"])
    gpus = numbers(env.get("SLURM_STEP_GPUS" if stepped else "SLURM_JOB_GPUS", ""))
    if env.get("SLURM_MEM_PER_CPU", "0") != "0":
        memory = int(env["SLURM_MEM_PER_CPU"]) * cpus
    elif "SLURM_MEM_PER_GPU" in env and gpus:
        memory = int(env["SLURM_MEM_PER_GPU"]) * len(gpus)
    elif "SLURM_MEM_PER_NODE" in env:
        memory = int(env["SLURM_MEM_PER_NODE"]) or node.memory
    else:
        memory = node.memory * cpus // node.cpus
    if node.whole_node and cpus < node.cpus:
        raise BadInput(f"A VM takes {node.node} whole, and this task has {cpus} of its CPUs. Use --exclusive.")
    rank = int(env.get("SLURM_LOCALID", 0)) if stepped else 0
    share = max(cpus * node.threads_per_cpu // tasks, 1)
    return Allocation(int(env["SLURM_JOB_ID"]), share, min(memory, node.memory) // tasks, gpus, rank)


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
    start = allocation.rank * allocation.cpus % (len(order) - allocation.cpus + 1)
    return {cpu: allowed[cpu] for cpu in order[start : start + allocation.cpus]}
