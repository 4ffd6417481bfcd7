"""A user's core-hours and VM-hours for each day, from Slurm's accounting."""

import re
import time
from datetime import date, datetime, timedelta
from typing import Any

from tigon.slurm.commands import run

DAYS = 30
_APART = "\x1f"  # a constraint may hold a bar
_FIELDS = "Start,End,ElapsedRaw,AllocCPUS,Constraints,SubmitLine"


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


def by_day(shown: str, days: list[date], now: float) -> list[dict[str, Any]]:
    """Time that a job was paused is taken evenly from all of its days."""
    edges = [_midnight(day) for day in (*days, days[-1] + timedelta(1))]
    cores, vms = [0.0] * len(days), [0.0] * len(days)
    for fields in (line.split(_APART, 5) for line in shown.split("\n")):
        if len(fields) < 6 or not all(fields[index].isdigit() for index in (0, 2, 3)):
            continue
        start, end = int(fields[0]), int(fields[1]) if fields[1].isdigit() else now
        several = re.search(r'--comment=tigon-cluster \{.*?"vms": (\d{1,3})', fields[5])
        count = int(several[1]) if several else int("tigon-vm" in fields[4])
        for index in range(len(days)) if end > start else ():
            hours = (
                max(min(end, edges[index + 1]) - max(start, edges[index]), 0) / 3600 * int(fields[2]) / (end - start)
            )
            cores[index] += hours * int(fields[3])
            vms[index] += hours * count
    return [{"day": str(day), "core_hours": c, "vm_hours": v} for day, c, v in zip(days, cores, vms, strict=True)]


def recent() -> list[dict[str, Any]]:
    days = [date.today() - timedelta(back) for back in reversed(range(DAYS))]
    options = ["--allocations", "--duplicates", "--noheader", "--parsable2", f"--delimiter={_APART}"]
    options += [f"--starttime={days[0]}", f"--format={_FIELDS}"]
    return by_day(run(["/usr/bin/env", "SLURM_TIME_FORMAT=%s", "/usr/bin/sacct", *options]), days, time.time())
