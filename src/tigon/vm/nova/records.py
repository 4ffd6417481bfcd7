"""Which job each server has. Only root reads these, and a reboot ends them together with the jobs."""

import contextlib
import fcntl
import functools
import json
import os
import uuid
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from tigon.base.files import write

FOLDER = Path("/run/tigon-nova/servers")
PROCESSES, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")

# A server's two locks. While Nova holds the second, the job goes on even with no QEMU in it, as during a reboot.
EDITING, HELD = 0, 1


@dataclass
class Record:
    server: str
    job: int
    uid: int
    size: list[int]
    keeper: int | None = None  # the job's own process, once it has started
    qemu: int | None = None

    def cgroups(self, pid: int | None) -> list[Path]:
        """Those of the job's that a process is in: none, if it has ended or is another's."""
        try:
            lines = (PROCESSES / str(pid) / "cgroup").read_text().splitlines()
        except OSError:
            return []
        places = (line.split(":", 2) for line in lines)
        return [CGROUPS / kind / path[1:] for _, kind, path in places if f"/job_{self.job}/step_" in path]

    @property
    def runs(self) -> bool:
        return bool(self.cgroups(self.keeper))

    def save(self) -> None:
        write(FOLDER / self.server, json.dumps(asdict(self)), sync=False)

    def remove(self) -> None:
        if (stored := find(self.server)) and stored.job == self.job:
            (FOLDER / self.server).unlink()


def find(server: str) -> Record | None:
    try:
        return Record(**json.loads((FOLDER / server).read_text()))
    except FileNotFoundError:
        return None


@functools.cache
def _locks() -> int:
    FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
    return os.open(FOLDER / "locks", os.O_RDWR | os.O_CREAT, 0o600)


@contextlib.contextmanager
def locked(server: str, which: int, how: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Each lock is one byte of one file, so that a server leaves no file behind."""
    place = uuid.UUID(server).int % 2**60 * 2 + which
    fcntl.lockf(_locks(), how, 1, place)
    try:
        yield
    finally:
        fcntl.lockf(_locks(), fcntl.LOCK_UN, 1, place)
