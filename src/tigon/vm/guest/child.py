"""One process of the host's, and its input and output."""

import contextlib
import fcntl
import os
import queue
import resource
import select
import struct
import subprocess
import termios
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import wire


def _raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _oom_kills() -> list[str]:
    return [line for line in Path("/proc/vmstat").read_text().splitlines() if line.startswith("oom_kill ")]


class Child:
    def __init__(
        self, number: int, send: Callable[[bytes], None], argv: list[str], env: dict[str, str], **how: Any
    ) -> None:
        self.number, self.send, self.how = number, send, how
        self.dropped: set[int] = set()
        self.input: Any = None
        if how.get("terminal"):
            self.stdin, theirs = os.openpty()
            self.resize(how["terminal"])
            ends, self.outputs = [theirs] * 3, {os.dup(self.stdin): number}
        else:
            theirs, self.stdin = os.pipe()
            pipes = [os.pipe() for _ in range(1 if how.get("merged") else 2)]
            ends = [theirs, pipes[0][1], pipes[-1][1]]
            self.outputs = {pipe[0]: number + index for index, pipe in enumerate(pipes)}
        try:
            self.process: Any = subprocess.Popen(
                list(map(_raw, argv)), env={_raw(name): _raw(value) for name, value in env.items()},
                stdin=ends[0], stdout=ends[1], stderr=ends[2], start_new_session=True, preexec_fn=self._enter,
            )  # fmt: skip
            self.pid = self.process.pid
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            why = getattr(error, "strerror", None) or error
            os.write(ends[2], _raw(f"{argv[0]}: {why} (in the VM)\n"))
            self.process, self.pid = None, 2**22 + 1
            self.status = 127 if isinstance(error, FileNotFoundError) else 126
        for end in set(ends):
            os.close(end)
        if how.get("no_input"):
            os.close(self.stdin)

    def _enter(self) -> None:
        how, score = self.how, os.open("/proc/self/oom_score_adj", os.O_WRONLY)
        os.write(score, b"0")
        for kind, limits in how.get("limits", ()):
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(kind, tuple(limits))
        os.umask(how.get("umask", 0o022))
        uid, gid, groups = how.get("user") or (0, 0, [])
        if how.get("terminal"):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for descriptor in range(3):
            os.fchown(descriptor, uid, -1)  # or /dev/stdout could not be opened
        os.setgroups(groups)
        os.setgid(gid)
        os.setuid(uid)
        try:
            os.chdir(_raw(how.get("cwd", "/")))
        except OSError as error:
            os.write(2, _raw(f"tigon: {how['cwd']}: {error.strerror} in the VM. Going to /tmp instead.\n"))
            os.chdir("/tmp")

    def resize(self, size: list[int]) -> None:
        fcntl.ioctl(self.stdin, termios.TIOCSWINSZ, struct.pack("4H", size[0], size[1], 0, 0))

    def feed(self, data: bytes) -> None:
        if self.input is None:
            self.input = queue.Queue()
            threading.Thread(target=self._feed, daemon=True).start()
        self.input.put(data)

    def _feed(self) -> None:
        """The host sends more only as this takes it, so a process that does not read holds up nothing else."""
        with contextlib.suppress(OSError), open(self.stdin, "wb") as stdin:
            for data in iter(self.input.get, b""):
                stdin.write(data)
                stdin.flush()
                self.send(wire.message(took=self.number))

    def follow(self, forget: Callable[[], object]) -> None:
        threading.Thread(target=self._follow, args=(forget,), daemon=True).start()

    def _follow(self, forget: Callable[[], object]) -> None:
        kills = _oom_kills()
        while self.outputs and self.process and self.process.poll() is None:
            for descriptor in select.select(list(self.outputs), [], [], 0.2)[0]:
                self._pass_on(descriptor)
        status = self.process.wait() if self.process else self.status
        # What it wrote last. A process that it left behind may write for ever.
        for descriptor in list(self.outputs):
            for _ in range(16):
                if descriptor in self.outputs and select.select([descriptor], [], [], 0)[0]:
                    self._pass_on(descriptor)
        self.send(wire.message(ended=self.number, status=status, out_of_memory=_oom_kills() != kills))
        forget()
        for descriptor in self.outputs:
            os.close(descriptor)
        if not self.how.get("no_input"):
            self.feed(b"")

    def _pass_on(self, descriptor: int) -> None:
        try:
            data = os.read(descriptor, wire.CHUNK)
        except OSError:  # a terminal that nothing holds any more
            data = b""
        if data and self.outputs[descriptor] not in self.dropped:
            self.send(wire.frame(self.outputs[descriptor], data))
        else:
            del self.outputs[descriptor]
            os.close(descriptor)
