"""Instances that a cloud has promised and may not list yet. They are kept in a file, to outlast the reconciler."""

import json
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tigon.base.files import write

from .protocol import Cause, CloudError, Order, Server, State

VERSION = 1


class Promise(NamedTuple):
    node: str
    launch: str
    flavour: str
    at: float
    operation: str  # Google's

    def server(self, server_id: str) -> Server:
        return Server(server_id, self.node, self.launch, State.BUILDING, flavour=self.flavour)


class Pending:
    """By the instances' ids. With no path, they are only in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self.promises: Mapping[str, Promise] = {}  # replaced and never changed, so that any thread may read it
        if self._path and self._path.exists():
            stored = json.loads(self._path.read_text() or "{}")  # a power cut may have left it empty
            if stored.get("version", VERSION) != VERSION:
                raise CloudError(Cause.REFUSED, f"{path} has format {stored['version']}. Upgrade Tigon.")
            self.promises = {name: Promise(**each) for name, each in stored.get("promises", {}).items()}

    def add(self, ids: Sequence[str], orders: Sequence[Order], operation: str = "") -> None:
        new = {
            name: Promise(order.node, order.launch, order.flavour, time.time(), operation)
            for name, order in zip(ids, orders, strict=False)
        }
        with self._lock:
            self._keep({**self.promises, **new})

    def drop(self, ids: Iterable[str]) -> None:
        with self._lock:
            if gone := self.promises.keys() & set(ids):
                self._keep({name: each for name, each in self.promises.items() if name not in gone})

    def _keep(self, promises: Mapping[str, Promise]) -> None:
        self.promises = promises
        if self._path:
            stored = {"version": VERSION, "promises": {name: each._asdict() for name, each in promises.items()}}
            write(self._path, json.dumps(stored).encode(), 0o644)
