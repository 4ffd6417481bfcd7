"""Runs as the user, for as long as their login lasts. The authenticator hands it a new connection for each request."""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import sys
import termios
import threading
from typing import Any

from tigon.base.errors import Failed
from tigon.slurm.commands import SlurmError
from tigon.vm.service import Line

from . import usage, work

_VERBS: dict[str, Any] = {
    "overview": work.overview,
    "choices": work.choices,
    "job": work.job,
    "request": work.request,
    "end": work.end,
    "save": work.save,
    "usage": usage.recent,
}


def terminal(line: Line, command: list[str]) -> None:
    """From here on, the line brings keys and sizes as messages, and takes the screen's bytes as they are."""
    ours, theirs = os.openpty()
    with os.fdopen(ours, "r+b", buffering=0) as screen:
        with os.fdopen(theirs, "rb", buffering=0):
            shell = subprocess.Popen(
                ["/usr/bin/setsid", "--ctty", *command],
                stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm-256color"},
            )  # fmt: skip
        line.send(answer=True)

        def show() -> None:
            with contextlib.suppress(OSError):
                while data := screen.read(2**16):
                    line.connection.sendall(data)
            with contextlib.suppress(OSError):
                line.connection.shutdown(socket.SHUT_RDWR)

        (showing := threading.Thread(target=show, daemon=True)).start()
        with contextlib.suppress(OSError, ValueError, TypeError, struct.error):
            while (told := line.receive()) is not None:
                if "size" in told:
                    fcntl.ioctl(screen, termios.TIOCSWINSZ, struct.pack("4H", *told["size"], 0, 0))
                keys = str(told.get("keys", "")).encode(errors="replace")
                while keys:
                    keys = keys[screen.write(keys) :]
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, 1)
        shell.wait()
        showing.join(5)


def _handle(line: Line, request: dict[str, Any]) -> None:
    try:
        if (verb := request.pop("do")) == "terminal":
            terminal(line, work.shell(request["number"]))
        else:
            line.send(answer=_VERBS[verb](**request))
    except SlurmError as error:
        raise Failed(f"Slurm did not answer: {error}") from None


def _serve(descriptor: int) -> None:
    with socket.socket(fileno=descriptor) as connection:
        Line(connection).serve(_handle)


def serve(session: socket.socket) -> None:
    session.set_inheritable(False)
    while (handed := socket.recv_fds(session, 1, 1))[0]:
        for descriptor in handed[1]:
            os.set_inheritable(descriptor, False)
            threading.Thread(target=_serve, args=(descriptor,), daemon=True).start()


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
