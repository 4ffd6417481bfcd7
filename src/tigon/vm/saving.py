"""Keeping a running VM's disk as an image."""

import contextlib
import os
import time
from pathlib import Path

from tigon.programs import Failed

from . import disks, qemu
from .machine import Machine


def save(machine: Machine, path: Path, replace: bool) -> None:
    """The image is the disk as it is now, whole in one file. The guest runs on meanwhile."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    name, monitor = f"save{os.urandom(4).hex()}", machine.monitor
    for remains in path.parent.glob(".*.save*"):  # of a job that was killed while it saved
        with contextlib.suppress(FileNotFoundError):
            if time.time() - remains.stat().st_mtime > 86_400:
                remains.unlink()
    draft = path.with_name(f".{path.stem}.{name}")
    try:
        disks.blank(draft, disks.size(machine.backing.disk[0]))
        draft.chmod(0o600)
        machine.link.run("sync")
        monitor("blockdev-add", qemu.disk([qemu.Layer(str(draft))]) | {"node-name": name})
        try:
            job = {"job-id": name, "device": "disk", "target": name, "sync": "full", "auto-dismiss": False}
            monitor("blockdev-backup", job)
            while (state := next(j for j in monitor("query-jobs") if j["id"] == name))["status"] != "concluded":
                time.sleep(0.1)
            monitor("job-dismiss", {"id": name})
        finally:
            monitor("blockdev-del", {"node-name": name})
        if "error" in state:
            raise Failed(f"the disk could not be saved in {path.parent}: {state['error']}")
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path) if replace else path.hardlink_to(draft)
    finally:
        draft.unlink(missing_ok=True)
