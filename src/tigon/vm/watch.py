"""The job's side of the audit."""

import contextlib
import os
import threading
from typing import Any

from tigon.base.errors import Failed

from . import aide
from .machine import Machine
from .service import Line
from .settings import SOCKETS


class Watch:
    def __init__(self, machine: Machine, about: dict[str, Any], interval: int) -> None:
        """The service gets the disk's files open, so it has them however the job ends."""
        self._machine, self._accounts, self._turn = machine, about["accounts"], threading.Lock()
        self._closed, self._told = threading.Event(), ""
        layers = machine.backing.disk
        descriptors = [os.open(layer.path, os.O_RDONLY) for layer in layers]
        try:
            self._line = Line.to(SOCKETS / "audit")
            self._line.ask(descriptors, image=about["image"], formats=[layer.format for layer in layers])
        except Failed as error:
            raise Failed(f"this cluster audits VMs, and the audit did not begin: {error}") from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        threading.Thread(target=self._repeat, args=(interval,), daemon=True).start()

    def _repeat(self, interval: int) -> None:
        while not self._closed.wait(interval):
            self._check()

    def _check(self) -> None:
        with self._turn, contextlib.suppress(Failed, OSError):  # the VM has ended, and its disk is scanned
            if (finding := aide.check(self._machine.link, self._accounts)) and finding != self._told:
                self._line.send(finding=finding[:8000])
            self._told = finding or ""

    def check_once_more(self) -> None:
        self._check()
        with contextlib.suppress(Failed):
            self._machine.link.run("sync")

    def close(self) -> None:
        self._closed.set()
        self._line.connection.close()
