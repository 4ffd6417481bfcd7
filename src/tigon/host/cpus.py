"""The processors as the kernel lays them out."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


def numbers(text: str) -> list[int]:
    """The kernel's lists: 0-3,8."""
    ranges = (part.split("-") for part in text.strip().split(",") if part)
    return [number for ends in ranges for number in range(int(ends[0]), int(ends[-1]) + 1)]


@dataclass(frozen=True)
class Cpus:
    core_of: dict[int, tuple[int, int]]  # for each thread: its socket, and the first thread of its core
    numa_nodes: int

    @classmethod
    def read(cls, system: Path) -> "Cpus":
        core_of = {}
        for thread in numbers((system / "cpu/online").read_text()):
            topology = system / f"cpu/cpu{thread}/topology"
            siblings = numbers((topology / "thread_siblings_list").read_text())
            core_of[thread] = int((topology / "physical_package_id").read_text()), min(siblings)
        return cls(core_of, sum(bool(path.read_text().strip()) for path in system.glob("node/node*/cpulist")))

    def layout(self) -> dict[str, int]:
        """Where sockets or cores are not all alike, the most that is true of each."""
        cores = set(self.core_of.values())
        sockets = {socket for socket, _ in cores}
        width = min(sum(socket == at for at, _ in cores) for socket in sockets)
        return {
            "sockets": len(sockets),
            "cores_per_socket": width,
            "threads_per_core": len(self.core_of) // len(cores),
            "numa_nodes": self.numa_nodes if self.numa_nodes and width * len(sockets) % self.numa_nodes == 0 else 1,
        }

    def cores(self, threads: Iterable[int]) -> list[int]:
        """Slurm numbers cores socket by socket, whatever numbers the kernel gave their threads."""
        index = {core: at for at, core in enumerate(sorted(set(self.core_of.values())))}
        return sorted({index[self.core_of[thread]] for thread in threads if thread in self.core_of})
