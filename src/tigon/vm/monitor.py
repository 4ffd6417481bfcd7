"""QEMU's monitor. Debian 13 has no package of qemu.qmp."""

import contextlib
import json
import queue
import socket
import threading
from collections.abc import Callable
from typing import Any

from tigon.base.errors import Failed

_ANSWER_SECONDS = 300


class Monitor:
    def __init__(self, connection: socket.socket, on_event: Callable[[str, dict[str, Any]], None]) -> None:
        self._connection, self._on_event, self._turn = connection, on_event, threading.Lock()
        self._answers: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError), self._connection.makefile("rb") as lines:
            for heard in map(json.loads, lines):
                if "event" in heard:
                    self._on_event(heard["event"], heard.get("data", {}))
                elif "QMP" not in heard:
                    self._answers.put(heard)
        self._answers.put(None)

    def __call__(self, command: str, arguments: dict[str, Any] | None = None) -> Any:
        with self._turn:
            with contextlib.suppress(OSError):
                self._connection.sendall(json.dumps({"execute": command, "arguments": arguments or {}}).encode())
            try:
                answer = self._answers.get(timeout=_ANSWER_SECONDS)
            except queue.Empty:
                raise Failed(f"QEMU did not answer {command}") from None
            if answer is None:
                self._answers.put(None)
                raise Failed("QEMU has stopped")
        if "error" in answer:
            raise Failed(f"QEMU refused {command}: {answer['error']['desc']}")
        return answer["return"]
