"""A user's core-hours and VM-hours for each day, from Slurm's accounting."""

import re
import time
from collections.abc import Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

from tigon.slurm import history

DAYS = 30
_FIELDS = ("Start", "End", "ElapsedRaw", "AllocCPUS", "Constraints", "SubmitLine")


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


def by_day(jobs: Iterable[Mapping[str, str]], days: list[date], now: float) -> list[dict[str, Any]]:
    """Time that a job was paused is taken evenly from all of its days."""
    edges = [_midnight(day) for day in (*days, days[-1] + timedelta(1))]
    cores, vms = [0.0] * len(days), [0.0] * len(days)
    for job in jobs:
        if not all(job[field].isdigit() for field in ("Start", "ElapsedRaw", "AllocCPUS")):
            continue
        start, end = int(job["Start"]), int(job["End"]) if job["End"].isdigit() else now
        several = re.search(r'--comment=tigon-cluster \{.*?"vms": (\d{1,3})', job["SubmitLine"])
        count = int(several[1]) if several else int("tigon-vm" in job["Constraints"])
        for index in range(len(days)) if end > start else ():
            share = max(min(end, edges[index + 1]) - max(start, edges[index]), 0) / (end - start)
            hours = share * int(job["ElapsedRaw"]) / 3600
            cores[index] += hours * int(job["AllocCPUS"])
            vms[index] += hours * count
    return [{"day": str(day), "core_hours": c, "vm_hours": v} for day, c, v in zip(days, cores, vms, strict=True)]


def recent() -> list[dict[str, Any]]:
    days = [date.today() - timedelta(back) for back in reversed(range(DAYS))]
    return by_day(history.read(_FIELDS, f"--starttime={days[0]}"), days, time.time())
