"""Calls to clouds that may outlast a pass, so that one which hangs holds up nothing else."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

from tigon.clouds.protocol import CloudError

# What to call, and what then takes its result or its CloudError, on the reconciler's own thread.
Call = tuple[Callable[[], Any], Callable[[Any], None]]

_AT_ONCE = 16
_PATIENCE_SECONDS = 2


class Calls:
    def __init__(self) -> None:
        self.threads = ThreadPoolExecutor(_AT_ONCE)
        self.running: dict[Future[Any], Callable[[Any], None]] = {}

    def make(self, calls: Iterable[Call]) -> None:
        """Takes a call only when it can begin at once. Those that there is no time for are left to the next pass."""
        deadline, waiting, begun = time.monotonic() + _PATIENCE_SECONDS, iter(calls), []
        while (left := deadline - time.monotonic()) > 0:
            if len(self.running) == _AT_ONCE:
                wait(self.running, left, FIRST_COMPLETED)
                self.collect()
            elif call := next(waiting, None):
                begun.append(future := self.threads.submit(call[0]))
                self.running[future] = call[1]
            else:
                wait(begun, left)
                break
        self.collect()

    def collect(self) -> None:
        for future in [future for future in self.running if future.done()]:
            try:
                result = future.result()
            except CloudError as error:
                result = error
            self.running.pop(future)(result)
