"""libvirt's hook. Whoever asks for a guest, it starts only in its job, where Slurm confines, pauses and ends it."""

import uuid
from pathlib import Path
from xml.etree import ElementTree

from tigon.base.errors import Failed

from . import records

PIDS = Path("/run/libvirt/qemu")


def hook(name: str, step: str, domain: str) -> None:
    server = str(uuid.UUID(ElementTree.fromstring(domain).findtext("uuid")))
    with records.locked(server, records.EDITING):
        record = records.find(server)
        if not record or not (cgroups := record.cgroups(record.keeper)):
            raise Failed("On this host a guest runs only in a Slurm job, and this one has none. Start it from Nova.")
        if step == "started":
            record.qemu = int((PIDS / f"{name}.pid").read_text())
            for cgroup in cgroups:
                (cgroup / "cgroup.procs").write_text(str(record.qemu))
            record.save()
