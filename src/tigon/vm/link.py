"""The host's end of the line to a guest's agent. Nothing that comes from a guest is trusted."""

import contextlib
import json
import queue
import socket
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tigon.base.errors import Failed

from .guest import wire

Sink = Callable[[bytes], object]

ROOT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root", "LANG": "C.UTF-8"}
_IN_FLIGHT = 8  # chunks of one process's input
_KEPT = 2**16


def printable(data: bytes | str) -> str:
    """A guest's words, without what would steer a terminal."""
    text = data if isinstance(data, str) else data.decode(errors="replace")
    return "".join(letter for letter in text if letter.isprintable() or letter in "\n\t")


class Process:
    def __init__(self, link: "Link", number: int, sinks: Sequence[Sink], on_end: Callable[[], object]) -> None:
        self.link, self.number, self.sinks, self.on_end = link, number, list(sinks), on_end
        self.room, self.ended = threading.Semaphore(_IN_FLIGHT), threading.Event()
        self.status: int | None = None  # negative for a signal. It stays None if the VM stops first.
        self.out_of_memory = False

    def write(self, data: bytes) -> int:
        for start in range(0, len(data), wire.CHUNK):
            self.room.acquire()
            if self.ended.is_set():
                self.room.release()
                raise BrokenPipeError
            self.link.send(wire.frame(self.number, data[start : start + wire.CHUNK]))
        return len(data)

    def close(self) -> None:
        self.link.send(wire.frame(self.number, b""))

    def feed(self, chunks: Iterable[bytes]) -> None:
        with contextlib.suppress(OSError):
            for chunk in chunks:
                self.write(chunk)
        self.close()

    def signal(self, number: int, group: bool = True) -> None:
        self.link.tell("signal", number=self.number, signal=number, group=group)

    def end(self) -> None:
        self.ended.set()
        self.room.release()
        self.on_end()


class Link:
    def __init__(self, connection: socket.socket) -> None:
        self._connection, self._sending, self._counting = connection, threading.Lock(), threading.Lock()
        self._waiting: dict[int, queue.SimpleQueue[dict[str, Any] | None]] = {0: queue.SimpleQueue()}
        self._processes: dict[int, Process] = {}
        self.count, self.broken = wire.JOB, False
        threading.Thread(target=self._listen, daemon=True).start()

    def _next(self) -> int:
        with self._counting:
            self.count += 2
            return self.count

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
            for channel, data in wire.frames(self._connection.recv, 2**20):
                self._pass_on(channel, data) if channel else self._take(dict(json.loads(data)))
        self.broken = True
        for waiting in list(self._waiting.values()):
            waiting.put(None)
        for process in list(self._processes.values()):
            process.end()

    def _pass_on(self, channel: int, data: bytes) -> None:
        if process := self._processes.get(channel // 2 * 2):
            try:
                process.sinks[channel % 2](data)
            except OSError:  # the process gets SIGPIPE, as it would have here
                process.sinks[channel % 2] = len
                self.tell("drop", channel=channel)

    def _take(self, heard: dict[str, Any]) -> None:
        if (waiting := self._waiting.get(heard.get("id", -1))) and waiting.empty():
            waiting.put(heard)
        elif process := self._processes.get(heard.get("took", -1)):
            process.room.release()
        elif process := self._processes.get(heard.get("ended", -1)):
            process.status, process.out_of_memory = max(-64, min(int(heard["status"]), 255)), heard["out_of_memory"]
            del self._processes[process.number]
            process.end()

    def send(self, data: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):  # the listener finds that out too
            self._connection.sendall(data)

    def tell(self, verb: str, **values: Any) -> None:
        self.send(wire.message(do=verb, id=-2, **values))

    def ask(self, verb: str, seconds: float = 300, **values: Any) -> dict[str, Any]:
        self._waiting[asked := self._next()] = queue.SimpleQueue()
        self.send(wire.message(do=verb, id=asked, **values))
        return self.answer(asked, seconds)

    def answer(self, asked: int, seconds: float) -> dict[str, Any]:
        """The agent's greeting is the answer to 0."""
        try:
            heard = None if self.broken else self._waiting[asked].get(timeout=seconds)
        except queue.Empty:
            raise Failed(f"it did not answer within {seconds:.0f} s") from None
        finally:
            del self._waiting[asked]
        if heard is None or "error" in heard:
            raise Failed(printable(str(heard["error"])) if heard else "it stopped")
        return heard

    def adopt(self, number: int, sinks: Sequence[Sink], on_end: Callable[[], object] = bool) -> Process:
        process = self._processes[number] = Process(self, number, sinks, on_end)
        if self.broken:
            process.end()
        return process

    def spawn(self, argv: Sequence[str], sinks: Sequence[Sink], on_end: Callable[[], object] = bool) -> Process:
        """As the guest's root."""
        process = self.adopt(self._next(), sinks, on_end)
        self.ask("spawn", number=process.number, argv=argv, env=ROOT)
        return process

    def run(self, script: str, *words: str, stdin: bytes = b"", seconds: float = 3600) -> tuple[int, str]:
        """A shell script's status, and the start of all that it wrote."""
        output = bytearray()

        def keep(data: bytes) -> None:
            output.extend(data[: _KEPT - len(output)])

        process = self.spawn(["sh", "-c", script, "sh", *words], [keep, keep])
        process.feed([stdin])
        if not process.ended.wait(seconds):
            process.signal(9)
            raise Failed(f"a command in the VM took more than {seconds:.0f} s")
        if process.status is None:
            raise Failed("the VM stopped")
        return process.status, printable(bytes(output)).strip()
