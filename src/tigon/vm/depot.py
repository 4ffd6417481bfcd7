"""The controller keeps the operator's images, and a hypervisor fetches each when a job first needs it."""

import contextlib
import os
import re
import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from tigon.base.errors import Failed

from .copying import write_through
from .settings import DEPOT_PORT

FOLDER = Path("/var/lib/tigon-images")
CLIENTS = Path("/etc/tigon/vm-clients")
_PATIENCE = 1800


def serve(connection: socket.socket) -> None:
    """The answer is a line with the size or the refusal, and then the file."""
    connection.settimeout(120)
    wanted = connection.makefile("rb").readline(100).decode(errors="replace").strip()
    if connection.getpeername()[0] not in CLIENTS.read_text().split():
        connection.sendall(b"it serves only hypervisors\n")
    elif not re.fullmatch(r"[a-z0-9]+-[0-9a-f]+", wanted) or not (FOLDER / wanted).is_file():
        connection.sendall(b"it has no such image. Run site.yml\n")
    else:
        with (FOLDER / wanted).open("rb") as image:
            connection.sendall(b"%d\n" % os.fstat(image.fileno()).st_size)
            connection.sendfile(image)


def fetch_from_any(controllers: Sequence[str], wanted: str, path: Path, make_room: Callable[[int], None]) -> None:
    for controller in controllers[:-1]:
        with contextlib.suppress(Failed):
            return fetch(controller, wanted, path, make_room)
    return fetch(controllers[-1], wanted, path, make_room)


def fetch(controller: str, wanted: str, path: Path, make_room: Callable[[int], None], port: int = DEPOT_PORT) -> None:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            with socket.create_connection((controller, port), timeout=120) as connection:
                connection.sendall(f"{wanted}\n".encode())
                if _receive(connection, path, make_room):
                    return
        except (ConnectionResetError, BrokenPipeError):
            pass
        except OSError as error:
            raise Failed(f"the image cannot be fetched from the controller: {error}") from None
        if time.monotonic() > deadline:
            raise Failed("the controller stays too busy to send the image")
        time.sleep(1 + os.urandom(1)[0] / 64)  # it serves a few nodes at a time, and hangs up on the others


def _receive(connection: socket.socket, path: Path, make_room: Callable[[int], None]) -> bool:
    with connection.makefile("rb") as stream:
        answer = stream.readline(200).decode(errors="replace").strip()
        if not answer:
            return False
        if not answer.isdigit():
            raise Failed(f"the controller refused the image: {answer}.")
        make_room(int(answer))
        return write_through(stream, path) == int(answer)
