"""One run at a time. The run that holds the lease touches its file, so one that has died holds nobody up for long."""

import fcntl
import json
import time
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import write

from .work import Entry

FILE = Path("/run/tigon-run.json")
SECONDS = 90


def holder() -> Entry | None:
    try:
        held: Entry = json.loads(FILE.read_text())
        return held if time.time() - FILE.stat().st_mtime < SECONDS else None
    except FileNotFoundError:
        return None


def take(run: Entry, ended: str | None) -> Entry | None:
    """None if the run now has it, or else the run that does. `ended` is the token of one that is known to be over."""
    with FILE.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (other := holder()) and other["token"] not in (run["token"], ended):
            return other
        write(FILE, json.dumps(run).encode())
    return None


def require(token: str) -> None:
    if (other := holder()) and other["token"] != token:
        raise Failed(f"This run lost touch with the controller, and {other['who']} has begun another.")
