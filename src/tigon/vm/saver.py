"""The service that outlives a job which is killed while it saves. It runs as that job's user.

It finishes an image from the VM's disk, which it was given open. A VM's memory goes with its job, so of a
hibernation it can only clear the remains. Either way it writes to the job's output what has happened.
"""

import contextlib
import json
import os
import pwd
import select
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import say

from . import disks, qemu
from .drafts import Draft
from .hibernation import Hibernation
from .service import Line
from .settings import SOCKETS

_TOUCH_SECONDS, _LONGEST_SECONDS = 5, 86_400


class Watch:
    """The job's end of it. Everything is passed open, since the job has its own view of the file systems."""

    def __init__(self, folder: Path, descriptors: Sequence[int], **request: Any) -> None:
        self._line: Line | None = None
        self.begun = False
        with contextlib.ExitStack() as opened:
            opened.callback(os.close, parent := os.open(folder.parent, os.O_DIRECTORY))
            # Slurm waits for a pipe's last writer.
            output = 2 if stat.S_ISREG(os.fstat(2).st_mode) else opened.enter_context(open(os.devnull, "wb")).fileno()  # noqa: PTH123
            try:
                self._line = Line.to(SOCKETS / "saver")
                self._line.ask([parent, output, *descriptors], folder=folder.name, **request)
                self.begun = True
            except (BadInput, Failed, OSError) as error:
                say(f"tigon: this save is lost if the job ends first: {error}")

    def call_off(self) -> None:
        with contextlib.suppress(OSError):
            if self._line:
                self._line.send(over=True)

    def close(self) -> None:
        if self._line:
            self._line.connection.close()


def serve(line: Line, request: dict[str, Any]) -> None:
    if (peer := line.peer()).job is None:
        raise BadInput("Only a job's saves are watched.")
    user = pwd.getpwuid(peer.uid)
    os.initgroups(user.pw_name, user.pw_gid)
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    watch(line, request)


def watch(line: Line, request: dict[str, Any]) -> None:
    parent, output, *descriptors = line.descriptors
    os.fchdir(parent)

    def tell(words: str) -> None:
        with contextlib.suppress(OSError):
            os.write(output, f"tigon: {words}\n".encode())

    if request["kind"] == "image":
        _image(line, Draft(Path(request["folder"])), descriptors, request["formats"], tell)
    else:
        _hibernation(line, Hibernation(Path(request["folder"]), 1), request["job"], tell)


def _image(
    line: Line, draft: Draft, descriptors: Sequence[int], formats: Sequence[str], tell: Callable[[str], None]
) -> None:
    def wait_for(descriptor: int, seconds: float = float("inf")) -> bool:
        deadline = time.monotonic() + seconds
        while not (ready := select.select([descriptor], [], [], _TOUCH_SECONDS)[0]) and time.monotonic() < deadline:
            draft.touch()
        return bool(ready)

    line.send(begun=True)
    wait_for(line.connection.fileno())
    if line.receive() or not (record := draft.record()) or record.error:
        return
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(f"{record.node} was shut down."))
    tell(f"the VM ended while its disk was being saved. {record.node} finishes that, from the disk as it was left.")
    try:
        machine, *layers = descriptors
        wait_for(machine)
        if draft.disk.exists():
            given = [qemu.Layer(f"/proc/self/fd/{number}", kind) for number, kind in zip(layers, formats, strict=True)]
            source = f"json:{json.dumps(qemu.disk(given, writable=False))}"
            command = [disks.QEMU_IMG, "convert", "-O", "qcow2", source, f"./{draft.disk}"]
            with subprocess.Popen(command, pass_fds=layers, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as copy:
                try:
                    if not wait_for(os.pidfd_open(copy.pid), _LONGEST_SECONDS):
                        raise Failed("it took more than a day.")
                finally:
                    copy.kill()
                if copy.wait():
                    raise Failed(copy.communicate()[1].decode(errors="replace").strip() or "qemu-img was killed.")
        tell(f"the VM's disk is now your image {draft.publish(record)}.")
    except (Failed, OSError, SystemExit) as error:
        draft.fail(record, str(error))
        tell(str(record._replace(error=str(error))))


def _hibernation(line: Line, saved: Hibernation, job: int, tell: Callable[[str], None]) -> None:
    former = saved.newest()
    line.send(begun=True)
    if line.receive():
        return
    if newest := saved.newest():
        saved.tidy()
    else:
        saved.discard()
    if newest == former:
        tell("the job was killed before its VM was saved.")
    if newest:
        tell(f"its last whole save is kept. If Slurm does not requeue the job, run `tigon vm resume {job}`.")
