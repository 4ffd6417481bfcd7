"""Logins. Each leads to that user's agent, which they control, so no wait on it is endless."""

import asyncio
import contextlib
import json
import secrets
import socket
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput

from .settings import CHANGES, READS, Settings

_MOST_FOR_A_USER, _MOST_AT_ONCE, _LONGEST = 8, 16, 2**22
_READING = ("overview", "choices", "job", "usage")
Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class LoggedOut(Exception):
    pass


def message(**values: Any) -> bytes:
    return json.dumps(values).encode() + b"\n"


@dataclass
class Session:
    user: str
    connection: socket.socket
    csrf: str = field(default_factory=secrets.token_urlsafe)
    streams: set[asyncio.StreamWriter] = field(default_factory=set)

    @contextlib.asynccontextmanager
    async def opened(self, do: str, seconds: float = 150, **values: Any) -> AsyncIterator[tuple[Any, Stream]]:
        """The answer, and the line that it came by."""
        if len(self.streams) >= _MOST_AT_ONCE:
            raise Failed("You have too much open at once. Close a terminal.")
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self.connection, [READS if do in _READING else CHANGES], [theirs.fileno()])
            except OSError:
                ours.close()
                raise LoggedOut from None
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=_LONGEST)
        self.streams.add(writer)
        try:
            writer.write(message(do=do, **values))
            try:
                said = dict(json.loads(await asyncio.wait_for(reader.readline(), seconds)))
            except (OSError, ValueError, TypeError):
                if self._is_over():
                    raise LoggedOut from None
                raise Failed("The cluster did not answer. Try again in a moment.") from None
            if "error" in said:
                raise (BadInput if said.get("bad_input") else Failed)(said["error"])
            yield said.get("answer"), (reader, writer)
        finally:
            self.streams.discard(writer)
            writer.close()

    async def ask(self, do: str, seconds: float = 150, **values: Any) -> Any:
        async with self.opened(do, seconds, **values) as (answer, _):
            return answer

    def _is_over(self) -> bool:
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except OSError as error:
            return not isinstance(error, BlockingIOError)

    def close(self) -> None:
        self.connection.close()
        for writer in self.streams:
            writer.transport.abort()


class Sessions:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.open = settings, dict[str, Session]()

    async def log_in(self, name: str, password: str, address: str) -> str | None:
        """The new session's token, or None if the authenticator says no."""
        loop, connection = asyncio.get_running_loop(), socket.socket(socket.AF_UNIX)
        connection.setblocking(False)
        try:
            async with asyncio.timeout(90):
                await loop.sock_connect(connection, str(self.settings.authenticator))
                await loop.sock_sendall(connection, message(user=name, password=password, address=address))
                said = b""
                while not said.endswith(b"\n"):
                    said += await loop.sock_recv(connection, 1) or b"?\n"
            user = json.loads(said)["user"]
        except (OSError, ValueError):
            connection.close()
            raise Failed("Logins cannot be checked just now.") from None
        if not user:
            connection.close()
            return None
        for token in [token for token, each in self.open.items() if each.user == user][: 1 - _MOST_FOR_A_USER]:
            self.end(token)
        self.open[token := secrets.token_urlsafe()] = Session(user, connection)
        self._loop = loop
        # The authenticator says no more, and hangs up when the login must end.
        loop.add_reader(connection, self.end, token)
        loop.call_later(self.settings.session_time, self.end, token)
        return token

    def end(self, token: str) -> None:
        if session := self.open.pop(token, None):
            self._loop.remove_reader(session.connection)
            session.close()
