"""What every form of log becomes."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl

RUNNING = 2**40  # the end of a job that had none when the log was taken

# Times are seconds. `used` and `given` are MiB on each node, or in SWF for each processor.
COLUMNS: dict[str, Any] = {"key": pl.UInt64, "start": pl.Int64, "end": pl.Int64, "nodes": pl.Int32, "cpus": pl.Int32}
COLUMNS |= {"nodelist": pl.String}
MEMORY: dict[str, Any] = {"used": pl.Float32, "given": pl.Float32}
HISTORY: dict[str, Any] = {"user": pl.Categorical, "submit": pl.Int64, "limit": pl.Int32}


@dataclass(frozen=True)
class Batch:
    jobs: pl.DataFrame  # with `partition`, and `seen`: the last moment that is known of each
    used: pl.DataFrame | None = None  # each step's memory, by its job's key
    steps: int = 0
    unique: bool = True  # whether no two jobs have one id


@dataclass
class Log:
    form: str
    jobs: pl.DataFrame = field(default_factory=pl.DataFrame)
    steps: int = 0
    elsewhere: int = 0  # jobs in other partitions than those asked for
    skipped: Counter[str] = field(default_factory=Counter)
    header: dict[str, int] = field(default_factory=dict)  # of SWF
    notes: set[str] = field(default_factory=set)
    last: int = 0
    live: bool = False  # it has just come from the cluster

    def show(self, moment: int) -> str:
        """In the form that `--at` takes."""
        return str(moment) if self.form == "SWF" else f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%S}"
