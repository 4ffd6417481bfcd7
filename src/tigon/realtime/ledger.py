"""The service's records. They lie with Slurm's own state, so both controllers see them and backups hold them.

`open.json` has the episodes that are under way, and `history.jsonl` a line for each that has closed.
"""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.slurm import pair

VERSION = 1
FOLDER = pair.SLURM_STATE / "tigon-realtime"
FATES = ("paused", "hibernated", "requeued", "cancelled", "preempted")


class Ledger:
    def __init__(self, folder: Path = FOLDER) -> None:
        self._open, self._history = folder / "open.json", folder / "history.jsonl"

    def _checked(self, record: dict[str, Any]) -> dict[str, Any]:
        if record["version"] != VERSION:
            raise Failed(f"{self._open.parent} has format {record['version']}, and this Tigon reads {VERSION}.")
        return record

    def read(self) -> dict[str, Any]:
        """`checked` is when accounting was last searched for jobs that the service had missed."""
        stored = json.loads(self._open.read_text()) if self._open.exists() else {}
        return self._checked({"version": VERSION, "episodes": {}, "checked": None} | stored)

    def write(self, stored: dict[str, Any], closed: Sequence[dict[str, Any]]) -> None:
        """The history first. If the other write is lost, an episode closes twice, and is read once."""
        self._open.parent.mkdir(exist_ok=True)
        if closed:
            with self._history.open("a") as file:
                file.writelines(f"\n{json.dumps({'version': VERSION} | episode)}" for episode in closed)
                file.flush()
                os.fsync(file.fileno())
        write(self._open, json.dumps(stored).encode(), 0o644)

    def history(self) -> dict[str, dict[str, Any]]:
        found = {}
        for line in self._history.read_text().splitlines() if self._history.exists() else ():
            with contextlib.suppress(ValueError):  # a crash has cut it short
                episode = self._checked(json.loads(line))
                found[episode["key"]] = episode
        return found

    def report(self, since: float = 0) -> dict[str, Any]:
        episodes = (self.read()["episodes"] | self.history()).values()
        jobs = sorted((_job(episode) for episode in episodes if episode["asked"] >= since), key=lambda j: j["asked"])
        return {"version": VERSION, "totals": totals(jobs), "jobs": jobs}


def _job(episode: dict[str, Any]) -> dict[str, Any]:
    victims = [
        {"job": job, "user": each["user"], "fate": each["fate"]}
        | {"lost_node_hours": each["lost"] / 3600, "paused_node_hours": each["paused"] / 3600}
        for job, each in episode["victims"].items()
    ]
    return {name: episode[name] for name in ("job", "user", "size", "nodes", "policy", "asked", "started", "ended")} | {
        "wait_seconds": episode["started"] and max(episode["started"] - episode["asked"], 0),
        "fallback": episode.get("fallback", False),
        "held": episode.get("held", False),
        "stalled": episode.get("stalled"),
        "idle_node_hours": episode["idle"] / 3600,
        **{name: sum(victim[name] for victim in victims) for name in ("lost_node_hours", "paused_node_hours")},
        "victims": victims,
    }


def totals(jobs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    jobs = list(jobs)
    waits = sorted(job["wait_seconds"] for job in jobs if job["started"])
    fates = Counter(victim["fate"] for job in jobs for victim in job["victims"])
    return {
        "started": len(waits),
        "by_fallback": sum(job["fallback"] for job in jobs),
        "wait_seconds": sum(waits),
        "median_wait_seconds": waits[len(waits) // 2] if waits else None,
        "longest_wait_seconds": max(waits, default=None),
        "victims": {fate: fates[fate] for fate in FATES},
        **{f"{kind}_node_hours": sum(job[f"{kind}_node_hours"] for job in jobs) for kind in ("lost", "paused", "idle")},
    }
