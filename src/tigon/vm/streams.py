"""The job's input, output and signals, joined to its process in the guest."""

import contextlib
import os
import resource
import signal
import stat
import subprocess
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from .guest import wire
from .link import Process, Sink

_PASSED = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "XCPU", "CONT", "URG")
_LIMITS = (resource.RLIMIT_STACK, resource.RLIMIT_NOFILE, resource.RLIMIT_CORE, resource.RLIMIT_MEMLOCK)


def _sink(descriptor: int) -> Sink:
    def write(data: bytes) -> None:
        while data:
            data = data[os.write(descriptor, data) :]

    return write


SINKS = [_sink(1), _sink(2)]


def manner() -> dict[str, Any]:
    """What a process would inherit from us on bare metal."""
    os.umask(umask := os.umask(0o077))
    terminal = os.isatty(0) and os.isatty(1)
    return {
        "umask": umask,
        "limits": [(kind, resource.getrlimit(kind)) for kind in _LIMITS],
        "terminal": _size() if terminal else None,
        "merged": os.path.sameopenfile(1, 2),  # as one stream, the two keep their order
        "no_input": stat.S_ISCHR(os.fstat(0).st_mode) and not os.isatty(0),
    }


def _size() -> list[int]:
    return list(reversed(os.get_terminal_size(1)))


@contextlib.contextmanager
def feeding(process: Process, how: dict[str, Any]) -> Iterator[None]:
    if not how["no_input"]:
        chunks = iter(lambda: os.read(0, wire.CHUNK), b"")
        threading.Thread(target=process.feed, args=(chunks,), daemon=True).start()
    before = termios.tcgetattr(0) if how["terminal"] else None
    if before:
        tty.setraw(0, termios.TCSANOW)
    try:
        yield
    finally:
        if before:
            termios.tcsetattr(0, termios.TCSADRAIN, before)


class Signals:
    """Slurm sends some signals to a job's script alone, and some to all its processes. A bystander tells which."""

    def __init__(self, heard: Callable[[int], object]) -> None:
        self._bystander = self._stand_by()
        for name in (*_PASSED, "WINCH"):
            signal.signal(signal.Signals[f"SIG{name}"], lambda number, _: heard(number))

    @staticmethod
    def _stand_by() -> "subprocess.Popen[bytes]":
        quiet: Any = subprocess.DEVNULL
        return subprocess.Popen(["/usr/bin/cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={})

    def pass_on(self, number: int, process: Process) -> None:
        if number == signal.SIGWINCH:
            if os.isatty(1):
                process.link.tell("resize", number=process.number, size=_size())
            return
        for_all = number == signal.SIGCONT
        if not for_all:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._bystander.wait(0.2)
                for_all, self._bystander = True, self._stand_by()
        process.signal(number, for_all)


def leave(status: int) -> NoReturn:
    """Ends as the guest's process did, by its status or by its signal."""
    if status < 0 and -status not in (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError, ValueError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)
