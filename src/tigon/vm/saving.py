"""Keeping a running VM's disk as an image."""

import contextlib
import os
import select
import time
from pathlib import Path

from tigon.base.errors import Failed

from . import disks, qemu, saver
from .drafts import Draft, Record
from .machine import Machine


class Save:
    """From the moment that one is made, the node's service finishes it if the VM or its job ends first."""

    def __init__(self, machine: Machine, draft: Draft, record: Record) -> None:
        self.machine, self.draft, self.record = machine, draft, record
        with contextlib.ExitStack() as opened:
            layers = [opened.enter_context(Path(layer.path).open("rb")).fileno() for layer in machine.backing.disk]
            self._process = os.pidfd_open(machine.pid)
            draft.begin(record)
            formats = [layer.format for layer in machine.backing.disk]
            self._watch = saver.Watch(draft.folder, [self._process, *layers], kind="image", formats=formats)

    def finish(self) -> str:
        """The image is the disk as it is now, whole in one file. The guest runs on meanwhile. Returns its name."""
        try:
            self._copy()
            name = self.draft.publish(self.record)
        except (Failed, OSError) as error:
            if self._watch.begun and select.select([self._process], [], [], 2)[0]:
                raise Failed(f"the VM has stopped. {self.record}") from None
            self.draft.fail(self.record, str(error))
            self._watch.call_off()
            raise Failed(f"the disk could not be saved in {self.draft.folder.parent}: {error}") from None
        else:
            self._watch.call_off()
            return name
        finally:
            self._watch.close()
            os.close(self._process)

    def _copy(self) -> None:
        name, monitor = f"save{os.urandom(4).hex()}", self.machine.monitor
        disks.blank(self.draft.disk, disks.size(self.machine.backing.disk[0]))
        self.machine.link.run("sync")
        monitor("blockdev-add", qemu.disk([qemu.Layer(str(self.draft.disk))]) | {"node-name": name})
        try:
            job = {"job-id": name, "device": "disk", "target": name, "sync": "full", "auto-dismiss": False}
            monitor("blockdev-backup", job)
            while (state := next(j for j in monitor("query-jobs") if j["id"] == name))["status"] != "concluded":
                if not self._watch.begun:
                    self.draft.touch()
                time.sleep(0.1)
            monitor("job-dismiss", {"id": name})
        finally:
            monitor("blockdev-del", {"node-name": name})
        if "error" in state:
            raise Failed(state["error"])
