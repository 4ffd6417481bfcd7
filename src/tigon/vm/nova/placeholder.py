"""What a server's job runs, as its owner."""

import contextlib
import signal
import time

from tigon.base.errors import Failed

from ..service import Line
from .settings import SOCKET


def keep(server: str) -> None:
    line: Line | None = None

    def shut_down(*_: object) -> None:
        with contextlib.suppress(OSError):
            if line:
                line.send(shutdown=True)

    signal.signal(signal.SIGUSR1, shut_down)
    while True:  # the service may be restarted, and the server must outlive that
        with contextlib.suppress(Failed, OSError):
            line = Line.to(SOCKET)
            with line.connection:
                line.ask(verb="keep", id=server)
            return
        time.sleep(1)
