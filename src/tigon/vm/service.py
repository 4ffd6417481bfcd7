"""Talking to the small services that systemd starts for each connection."""

import json
import os
import re
import socket
import struct
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import say

_LONGEST = 2**18


class Peer(NamedTuple):
    pid: int
    uid: int
    job: int | None


class Line:
    """Messages of JSON, one to a line."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection, self._held = connection, b""
        self.descriptors: list[int] = []

    @classmethod
    def to(cls, path: Path) -> "Line":
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.connect(str(path))
        except OSError as error:
            connection.close()
            raise Failed(f"{path} does not answer: {error.strerror}") from None
        return cls(connection)

    def send(self, descriptors: Sequence[int] = (), **values: Any) -> None:
        data = json.dumps(values).encode() + b"\n"
        sent = socket.send_fds(self.connection, [data[:1]], descriptors) if descriptors else 0
        self.connection.sendall(data[sent:])

    def receive(self) -> dict[str, Any] | None:
        """None once the other end has gone. It reads no further than the line, which a stream may follow."""
        line = b""
        while not line.endswith(b"\n"):
            try:
                ahead = self.connection.recv(_LONGEST, socket.MSG_PEEK)
            except ConnectionError:
                return None
            if not ahead or len(line) > _LONGEST:
                return None
            data, descriptors, _, _ = socket.recv_fds(self.connection, ahead.find(b"\n") + 1 or len(ahead), 8)
            line += data
            self.descriptors += descriptors
        return dict(json.loads(line))

    def ask(self, descriptors: Sequence[int] = (), **values: Any) -> dict[str, Any]:
        self.send(descriptors, **values)
        while (answer := self.receive()) and "say" in answer:
            say(f"tigon: {answer['say']}")
        if answer is None:
            raise Failed("a service on the node ended without an answer. Its journal may say why.")
        if "error" in answer:
            raise (BadInput if answer.get("bad_input") else Failed)(answer["error"])
        return answer

    def peer(self) -> Peer:
        """As the kernel tells it."""
        pid, uid, _ = struct.unpack("iII", self.connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        found = re.search(r"/job_(\d+)/step_", Path(f"/proc/{pid}/cgroup").read_text())
        return Peer(pid, uid, int(found[1]) if found else None)

    def serve(self, handle: Callable[["Line", dict[str, Any]], None]) -> None:
        try:
            self.connection.settimeout(60)
            request = self.receive()
            self.connection.settimeout(None)
            if request is not None:
                handle(self, request)
        except (BadInput, Failed, OSError, ValueError, KeyError, TypeError) as error:
            try:
                self.send(error=str(error), bad_input=isinstance(error, BadInput))
            except OSError:
                print(error, file=sys.stderr)


def accepted() -> Line:
    return Line(socket.socket(fileno=os.dup(0)))
