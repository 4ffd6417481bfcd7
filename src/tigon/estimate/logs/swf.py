"""The Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl
from polars import col

from . import tables
from .jobs import Batch

_WIDTH = 18
_WHERE = {"id": 0, "submit": 1, "wait": 2, "run": 3, "cpus": 4, "used": 6, "limit": 8, "given": 9, "status": 10}
_WHERE |= {"user": 11, "partition": 15}
_JOB = re.compile(rb"^[ \t]*\d+(?:[ \t,]+-?\d+(?:\.\d+)?){%d}[ \t,]*$" % (_WIDTH - 1), re.MULTILINE)
_BLANKS = bytes.maketrans(b"\t,", b"  ")
_PARTS = [2, 3, 4]  # the statuses of lines that repeat a part of a job that was swapped out


def recognised(head: bytes) -> bool:
    """A table of numbers with a header of its own is something else."""
    found = _JOB.search(head[: 2**20])
    return bool(found) and not re.search(rb"(?im)^[^;#\n]*\bstart.*[,\t].*$", head[: found.start() if found else 0])


def header(head: bytes) -> dict[str, int]:
    found = re.findall(rb"(?im)^\W*(MaxNodes|MaxProcs|UnixStartTime):\s*(\d{1,12})", head[: 2**20])
    return {name.decode().lower(): int(number) for name, number in found if int(number)}


def _squeezed(chunk: bytes) -> bytes:
    """With one blank between fields, and no comments."""
    if b";" in chunk or b"#" in chunk:
        chunk = re.sub(rb"[;#].*", b"", chunk)
    data = np.frombuffer(b"\n" + (chunk.translate(_BLANKS) if b"\t" in chunk or b"," in chunk else chunk), np.uint8)
    return bytes(data[1:][(data[1:] != ord(" ")) | (data[:-1] > ord(" "))].tobytes().replace(b" \n", b"\n"))


def read(chunks: Iterable[bytes], skipped: Counter[str]) -> Iterator[Batch]:
    for text in map(_squeezed, chunks):
        ends, fields = tables.counts(text, " ")
        if (fields != _WIDTH).any():
            lengths = np.diff(ends, prepend=0)
            skipped[tables.MISSHAPEN] += int(((fields != _WIDTH) & (lengths > 1)).sum())
            text = np.frombuffer(text, np.uint8)[np.repeat(fields == _WIDTH, lengths)].tobytes()
        table = tables.parse(text, " ", _WIDTH, _WHERE)
        numbers = col(*(name for name in _WHERE if name not in ("id", "user", "partition")))
        table = table.with_columns(numbers.cast(pl.Float64, strict=False))
        cause = (
            pl.when(~pl.all_horizontal(col("submit", "wait", "run", "cpus").abs() < 2**31).fill_null(False))
            .then(pl.lit("unreadable number"))
            .when(col("status").is_in(_PARTS))
            .then(pl.lit("part of another job"))
            .when((col("wait") < 0) | (col("submit") < 0))
            .then(pl.lit("no wait time"))
            .when(col("run") < 1)
            .then(pl.lit("no run time"))
            .when(col("cpus") < 1)
            .then(pl.lit("no size"))
        )
        table = table.with_columns(cause=cause)
        skipped.update(dict(table["cause"].drop_nulls().value_counts().iter_rows()))
        start = col("submit") + col("wait")
        jobs = table.filter(col("cause").is_null()).with_columns(
            *(pl.when(col(name) > 0).then(col(name) / 1024).alias(name) for name in ("used", "given")),
            *(col(name).replace("-1", None) for name in ("user", "partition")),
            key=col("id").hash(),
            start=start,
            end=start + col("run"),
            seen=start + col("run"),
            limit=pl.when(col("limit").is_between(1, 2**31 - 1)).then("limit"),
            nodes=None,
            nodelist=None,
        )
        yield Batch(jobs)
