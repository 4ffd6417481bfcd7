"""Times `tigon realtime estimate` on a generated year of Cori's size, and on a tenth of its jobs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from polars import col

NODES, YEAR_JOBS, YEAR = 12_076, 22_000_000, 365 * 86400
# The machine is cut into lanes of these widths, each of which runs one job after another.
WIDTHS = [1] * 1100 + [2] * 250 + [3] * 60 + [4] * 150 + [8] * 100 + [12] * 40 + [16] * 50 + [32] * 25 + [50] * 10
WIDTHS += [64] * 12 + [128] * 8 + [256] * 4 + [512] * 2 + [1024] * 2 + [428]
_PART = 220_000


def jobs(count: int) -> Iterator[pl.DataFrame]:
    """At the same rate however many they are, and with about 8% of the machine idle."""
    random, width = np.random.default_rng(1), np.array(WIDTHS)
    assert width.sum() == NODES
    first, clock = np.cumsum(width) - width, np.full(len(width), 1_514_764_800.0)
    step = _PART * YEAR / YEAR_JOBS
    for part in range(count // _PART):
        lane = np.sort(np.append(np.arange(len(width)), random.integers(0, len(width), _PART - len(width))))
        weight = random.lognormal(0, 1.3, _PART)
        slot = weight / np.bincount(lane, weight)[lane] * step
        start = clock[lane] + (np.cumsum(slot) - slot - lane * step)
        clock += step
        columns = {"start": start.astype(int), "run": np.maximum(slot * 0.92, 1).astype(int), "nodes": width[lane]}
        columns |= {"first": first[lane], "rss": random.integers(10**4, 10**6, _PART), "user": lane % 700}
        yield pl.DataFrame(columns).sort("start").with_row_index("id", part * _PART + 1)


def as_sacct(table: pl.DataFrame) -> pl.DataFrame:
    """Each job, and after it a step that gives its memory."""

    def when(seconds: pl.Expr) -> pl.Expr:
        return pl.from_epoch(seconds).dt.strftime("%Y-%m-%dT%H:%M:%S")

    low, high = ((col("first") + more).cast(pl.String).str.zfill(5) for more in (0, col("nodes") - 1))
    job = table.select(
        "id",
        JobID=col("id").cast(pl.String),
        User=pl.format("u{}", "user"),
        Partition=pl.lit("regular"),
        State=pl.lit("COMPLETED"),
        Start=when(col("start")),
        End=when(col("start") + col("run")),
        NNodes="nodes",
        NTasks=pl.lit(None, pl.Int64),
        NodeList=pl.when(col("nodes") == 1).then("nid" + low).otherwise(pl.format("nid[{}-{}]", low, high)),
        MaxRSS=pl.lit(None, pl.String),
    )
    blank = dict.fromkeys(("User", "Partition"), pl.lit(None, pl.String))
    rss = table["rss"].cast(pl.String) + "K"
    step = job.with_columns(JobID=col("JobID") + ".0", NTasks=col("NNodes") * 64, MaxRSS=rss, **blank)
    return pl.concat([job, step]).sort("id", maintain_order=True).drop("id")


def as_swf(table: pl.DataFrame) -> pl.DataFrame:
    fields: list[pl.Expr | int] = [
        col("id"),
        col("start"),
        0,
        col("run"),
        col("nodes"),
        -1,
        col("rss") * 64,
        *[-1] * 3,
        1,
        col("user"),
    ]
    fields += [-1] * 6
    return table.select(**{f"field{number}": field for number, field in enumerate(fields)})


def measure(path: Path, form: str, count: int) -> dict[str, float]:
    with path.open("wb") as file:
        for number, table in enumerate(jobs(count)):
            if form == "sacct":
                as_sacct(table).write_csv(file, separator="|", include_header=not number)
            else:
                as_swf(table).write_csv(file, separator=" ", include_header=False)
    command = [sys.executable, "-m", "tigon", "realtime", "estimate", str(path), "--samples=1000", "--json"]
    began = time.monotonic()
    with subprocess.Popen([*command, f"--total-nodes={NODES}", "--node-memory=96G"], stdout=subprocess.PIPE) as run:
        assert run.stdout
        made, usage = json.load(run.stdout), os.wait4(run.pid, 0)[2]
    assert made["jobs"] == count, made
    sizes = {"file_gib": path.stat().st_size / 2**30, "peak_gib": usage.ru_maxrss / 2**20}
    return {"jobs": count, "seconds": time.monotonic() - began, "cpu_seconds": usage.ru_utime + usage.ru_stime} | sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--form", choices=["sacct", "swf"], default="sacct")
    parser.add_argument("--jobs", type=int, default=YEAR_JOBS, help=f"a multiple of {10 * _PART}")
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tenth, whole = (measure(Path(folder, "jobs"), asked.form, count) for count in (asked.jobs // 10, asked.jobs))
    print(json.dumps({"tenth": tenth, "whole": whole, "ratio": whole["seconds"] / tenth["seconds"]}, indent=2))


if __name__ == "__main__":
    main()
