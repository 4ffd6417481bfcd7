"""One HTTP request, on the socket that systemd has accepted."""

import contextlib
import os
import socket
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any, cast

# From the caller's address and the path, to the status, the content's type and the content.
Answer = tuple[int, str, bytes | Path]


def serve(connection: socket.socket, answer: Callable[[str, str], Answer]) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 60

        def do_GET(self) -> None:
            status, kind, content = answer(self.client_address[0], self.path.partition("?")[0])
            with contextlib.ExitStack() as files:
                file = files.enter_context(content.open("rb")) if isinstance(content, Path) else None
                size = os.fstat(file.fileno()).st_size if file else len(cast(bytes, content))
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(size))
                self.end_headers()
                connection.sendfile(file) if file else self.wfile.write(cast(bytes, content))

        def log_request(self, code: int | str = "", size: int | str = "") -> None:
            if code != 200:
                super().log_request(code, size)

    with contextlib.suppress(ConnectionError):
        Handler(connection, connection.getpeername(), cast(Any, None))


def refusal(status: int, why: str) -> Answer:
    return status, "text/plain", f"{why}\n".encode()
