"""How long the slow steps took. With TIGON_TIMES set, each is also added to that file, as a line of JSON."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def timed(kind: str, what: str) -> Iterator[None]:
    began = time.time()
    try:
        yield
    finally:
        note(kind, what, began, time.time())


def note(kind: str, what: str, began: float, ended: float) -> None:
    if path := os.environ.get("TIGON_TIMES"):
        with Path(path).open("a") as file:
            file.write(json.dumps({"kind": kind, "what": what, "began": began, "ended": ended}) + "\n")
