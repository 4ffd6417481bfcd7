"""What the module tigon_backup does on a host, where that is more than one function of another module."""

import os
import time
from pathlib import Path
from typing import Any

from . import backup_folder, job_history, restored_jobs, snapshot

_DAY = 86_400


def save(state: bool, path: str) -> None:
    """Slurm's state, or else the accounting."""
    os.umask(0o077)
    with Path(path).open("wb") as file:
        (snapshot.save_state if state else snapshot.save_accounting)(backup_folder.Sparing(file, Path(path).parent))
    os.chown(path, Path(path).parent.stat().st_uid, -1)  # for the user who fetches it


def note() -> None:
    snapshot.note_backup(time.time())


def last_job(cluster: str, since: int) -> int:
    return snapshot.last_job(cluster, since - _DAY)


def history(cluster: str, since: int) -> dict[str, Any]:
    jobs = job_history.history(cluster, since)
    job_history.keep(cluster, since)
    return {"jobs": jobs, "last": last_job(cluster, since)}


def held(since: int) -> list[str]:
    snapshot.await_database()
    return restored_jobs.report(since)


def restore_state(path: str, last: int, history: dict[str, list[str]] | None) -> None:
    snapshot.restore_state(Path(path), last, history)
