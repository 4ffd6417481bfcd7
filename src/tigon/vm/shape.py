"""From a job's cores and memory to the machine that its guest sees."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tigon.base.problems import BadInput
from tigon.site.overhead import COST_OF_EMULATION, RAM_STEP, SMALLEST_RAM, further_tables, least_share, most_ram


class Shape(NamedTuple):
    cores: list[int]  # on each of the guest's NUMA nodes
    threads: int
    ram: list[int]  # MiB on each

    @property
    def vcpus(self) -> int:
        return sum(self.cores) * self.threads


class Seat(NamedTuple):
    """Where one of the host's CPUs is."""

    node: int
    core: int


class Placement(NamedTuple):
    shape: Shape
    cpus: list[int]  # the host's, for each vCPU
    nodes: list[int]  # the host's, for each NUMA node


def place(seats: Mapping[int, Seat], memory: int, emulated: bool = False, page: int | None = None) -> Placement:
    """Each of the host's NUMA nodes that has some of the cores becomes one of the guest's, with their share of RAM."""
    siblings = defaultdict(list)
    for cpu, seat in sorted(seats.items()):
        siblings[seat].append(cpu)
    widths = set(map(len, siblings.values()))
    threads = widths.pop() if len(widths) == 1 else 1
    nodes = sorted({seat.node for seat in siblings})
    cores = [sum(seat.node == node for seat in seats.values()) // threads for node in nodes]

    step, extra = page or RAM_STEP, COST_OF_EMULATION if emulated else 0
    steps = most_ram(len(seats), memory - extra - further_tables(memory), step) // step
    if steps * step < (least := max(-(-SMALLEST_RAM // step), len(nodes)) * step):
        needed = least_share(len(seats), least, emulated)
        raise BadInput(f"A VM with {len(seats)} CPUs needs at least --mem={needed}M, and the job has {memory} MiB.")
    # Every node gets one step, and the rest goes by cores.
    parts = [1 + (steps - len(nodes)) * count // sum(cores) for count in cores]
    for index in range(steps - sum(parts)):
        parts[index] += 1
    order = [cpu for seat in sorted(siblings) for cpu in siblings[seat]]
    return Placement(Shape(cores, threads, [part * step for part in parts]), order, nodes)
