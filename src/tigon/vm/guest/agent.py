"""Does what the host asks."""

import contextlib
import json
import os
import threading
import time
from pathlib import Path
from typing import Any

from . import identity, wire
from .child import Child


class Agent:
    def __init__(self, port: int) -> None:
        self.port, self.sending = port, threading.Lock()
        self.children: dict[int, Child] = {}

    def send(self, data: bytes) -> None:
        with self.sending:
            self._write(data)

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self.port, rest) :]

    def _read(self, most: int) -> bytes:
        while True:
            data = os.read(self.port, most)
            if data:
                return data
            time.sleep(0.01)  # the host is away, between a save and a restore

    def serve(self) -> None:
        for channel, data in wire.frames(self._read, 2**27):
            if channel:
                child = self.children.get(channel)
                if child:
                    child.feed(data)
                continue
            request = json.loads(data.decode())
            asked, verb = request.pop("id"), request.pop("do")
            try:
                answer = getattr(self, "do_" + verb)(**request) or {}
            except Exception as error:
                answer = {"error": str(error)}
            # A pause keeps the lock, so that the guest is saved between two frames.
            (self._write if verb == "pause" else self.send)(wire.message(id=asked, **answer))

    def do_become(self, **values: Any) -> dict[str, Any]:
        return identity.become(**values)

    def do_spawn(self, number: int, **values: Any) -> None:
        child = self.children[number] = Child(number, self.send, **values)
        child.follow(lambda: self.children.pop(number))

    def do_signal(self, number: int, signal: int, group: bool) -> None:
        with contextlib.suppress(KeyError, ProcessLookupError):
            (os.killpg if group else os.kill)(self.children[number].pid, signal)

    def do_resize(self, number: int, size: list[int]) -> None:
        self.children[number].resize(size)

    def do_drop(self, channel: int) -> None:
        self.children[channel // 2 * 2].dropped.add(channel)

    def do_pause(self) -> None:
        self.sending.acquire()

    def do_resume(self, now: float, alone: bool) -> None:
        self.sending.release()
        time.clock_settime(time.CLOCK_REALTIME, now)
        for number in list(self.children):
            if alone and number != wire.JOB:
                self.do_signal(number, 9, True)


def main() -> None:
    Path("/proc/self/oom_score_adj").write_text("-1000")
    abilities = identity.prepare()
    names = Path("/sys/class/virtio-ports").glob("*/name")
    device = next(name.parent.name for name in names if name.read_text().strip() == wire.PORT)
    agent = Agent(os.open("/dev/" + device, os.O_RDWR))
    agent.send(wire.message(id=0, **abilities))
    agent.serve()
