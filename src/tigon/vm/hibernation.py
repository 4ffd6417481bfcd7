"""A VM saved with its memory, in the user's store, so that any node can go on with it.

The folder has the image as it was when the job began (`image`), so the save outlives a change of that image, and
the newest save in a numbered folder: `record.json`, QEMU's `state`, `disk`, `seed`, and the job's output so far.
"""

import contextlib
import json
import os
import shutil
import stat
import threading
import time
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed

from . import qemu
from .copying import write_through
from .machine import Machine
from .settings import store

VERSION = 1
_LEAST_LEAD = 30


def folder_of(cluster: str, job: int | str) -> Path:
    return store() / "hibernated" / f"{cluster}-{job}"


def _copy(source: Path | str, target: Path) -> None:
    with Path(source).open("rb") as file:
        write_through(file, target)


def _outputs() -> dict[str, int]:
    """The job's output files. Slurm empties them when the job starts again."""
    files = {os.fstat(number).st_ino: number for number in (2, 1) if stat.S_ISREG(os.fstat(number).st_mode)}
    return {f"output{number}": number for number in files.values()}


class Hibernation:
    def __init__(self, folder: Path, rate: int) -> None:
        self.folder, self._rate = folder, rate * 2**20
        self._copying: threading.Thread | None = None

    def newest(self) -> Path | None:
        saves = (record.parent for record in self.folder.glob("[0-9]*/record.json"))
        return max(saves, key=lambda path: int(path.name), default=None)

    def record(self) -> dict[str, Any] | None:
        if not (newest := self.newest()):
            return None
        record: dict[str, Any] = json.loads((newest / "record.json").read_text())
        if record["version"] != VERSION:
            raise Failed(f"{newest} has format {record['version']}, and this Tigon reads {VERSION}.")
        return record

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)  # first, since the job may be killed while it waits
        if self._copying:
            self._copying.join()
            shutil.rmtree(self.folder, ignore_errors=True)

    def tidy(self) -> None:
        """Removes what a save left that was cut short. No job may be using the folder."""
        for folder in {self.folder / ".draft", *self.folder.glob("[0-9]*")} - {self.newest()}:
            shutil.rmtree(str(folder), ignore_errors=True)
        (self.folder / ".image").unlink(missing_ok=True)

    def begin(self, image: qemu.Layer) -> None:
        """The image is copied now, while there is time."""
        self.discard()
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700)

        def copy() -> None:
            with contextlib.suppress(OSError):  # it is tried again at the save, which then says why
                self._keep_image(image)

        self._copying = threading.Thread(target=copy, daemon=True)
        self._copying.start()

    def _keep_image(self, image: qemu.Layer) -> None:
        if not (self.folder / "image").exists():
            _copy(image.path, self.folder / ".image")
            (self.folder / ".image").rename(self.folder / "image")

    def lead(self, machine: Machine, limit: float) -> float:
        """How long before its end a job must begin to save. At least half of its time is left for work."""
        size = sum(machine.design.shape.ram) * 2**20 + Path(machine.backing.disk[0].path).stat().st_size
        return min(_LEAST_LEAD + size / self._rate, limit / 2)

    def save(self, machine: Machine, about: dict[str, Any]) -> None:
        """The guest's agent must be paused. The last save stays until this one is whole."""
        former, draft = self.newest(), self.folder / ".draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        try:
            machine.save(draft / "state")
            sources = {"disk": machine.backing.disk[0].path, "seed": machine.backing.seed}
            for name, source in (sources | {n: f"/proc/{os.getpid()}/fd/{fd}" for n, fd in _outputs().items()}).items():
                _copy(source, draft / name)
            if self._copying:
                self._copying.join()
            self._keep_image(machine.backing.disk[-1])
            record = {
                "version": VERSION,
                "saved": time.time(),
                "design": machine.design,
                "format": machine.backing.disk[-1].format,
                "shares": machine.backing.shares,
                "count": machine.link.count,
            }
            with (draft / "record.json").open("w") as file:
                json.dump(about | record, file)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(self.folder / str(int(former.name) + 1 if former else 1))
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        if former:
            shutil.rmtree(former, ignore_errors=True)

    def backing(self, record: dict[str, Any], own: Path) -> qemu.Backing:
        """Brings the save's disk to the node, and puts back the job's output."""
        newest = self.newest()
        assert newest
        for name in ("disk", "seed"):
            _copy(newest / name, own / name)
        for name, number in _outputs().items():
            if (newest / name).exists() and os.fstat(number).st_size < (newest / name).stat().st_size:
                with (newest / name).open("rb") as kept, open(number, "wb", closefd=False) as output:
                    shutil.copyfileobj(kept, output)
        layers = [qemu.Layer(str(own / "disk")), qemu.Layer(str(self.folder / "image"), record["format"])]
        return qemu.Backing(layers, str(own / "seed"), record["shares"], restores=True)
