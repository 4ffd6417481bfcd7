"""Reads a log of any form and size, a chunk at a time."""

import io
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import polars as pl
from polars import col

from tigon.base.problems import BadInput, no_such

from . import jobs, sacct, sacct_json, stream, swf, tables, values
from .jobs import Batch, Log

T = TypeVar("T")

_FAULTS = ("unreadable time", "unreadable number", tables.MISSHAPEN, "not in line with the columns")


@dataclass(frozen=True)
class Wanted:
    columns: Sequence[str] = ()  # of a log with no header
    partitions: Sequence[str] = ()
    date_order: values.DateOrder | None = None
    history: bool = False  # users, submissions and limits, in place of memory
    cores: int | None = None  # of a node, for sacct's jobs that have only CPUs


def read(file: io.BufferedReader, wanted: Wanted = Wanted(), progress: Callable[[], object] = lambda: None) -> Log:
    log, kept, orphans, partitions = Log("sacct"), [], [], set[str]()
    unique, clock = False, values.Clock(wanted.date_order)
    schema = jobs.COLUMNS | (jobs.HISTORY if wanted.history else jobs.MEMORY)
    try:
        for batch in _ahead(_batches(file, wanted, log, clock)):
            table = batch.jobs
            log.steps, unique = log.steps + batch.steps, batch.unique
            log.last = max(log.last, int(table.select(pl.max_horizontal("start", "seen").max()).item() or 0))
            if batch.used is not None and len(batch.used) and not wanted.history:
                table, left = _with_steps(table, batch.used)
                orphans.append(left)
            if wanted.partitions:
                partitions.update(table["partition"].drop_nulls().unique())
                table = table.filter(col("partition").is_in(wanted.partitions))
                log.elsewhere += len(batch.jobs) - len(table)
            kept.append(_compact(table.select(col(name).cast(kind) for name, kind in schema.items())))
            progress()
    except values.Ambiguous as doubt:
        raise doubt.refusal() from None
    for name in (name for name in wanted.partitions if name not in partitions and log.elsewhere):
        raise BadInput(no_such("partition", name, sorted(partitions)) + ("" if partitions else " It names none."))
    log.jobs = pl.concat(kept, rechunk=False) if kept else pl.DataFrame(schema=schema)
    if sum(map(len, orphans)):  # steps that are far from their jobs
        log.jobs = _with_steps(log.jobs, pl.concat(orphans))[0]
    log.jobs = (_without_repeats(log) if unique else log.jobs).drop("key")
    log.skipped = +log.skipped
    causes = ", ".join(f"{count:,} {cause}" for cause, count in log.skipped.most_common())
    if clock.unread:
        causes += f" (such as {clock.unread!r}, where 2030-01-31T08:00:00 would be read)"
    if not len(log.jobs):
        raise BadInput("it has no job that ran" + (f". Skipped rows: {causes}." if causes else "."))
    if sum(log.skipped[cause] for cause in _FAULTS) > len(log.jobs) + log.steps + log.elsewhere:
        raise BadInput(f"most of its rows cannot be read: {causes}. Are its columns named rightly?")
    return log


def _compact(table: pl.DataFrame) -> pl.DataFrame:
    """A string that was filtered still holds on to all the text that it came from."""
    return table.with_columns(col("nodelist") + "").rechunk()


def _with_steps(table: pl.DataFrame, used: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """And the steps whose jobs are not among these. Those of a job that still runs have yet to give their memory."""
    met = used.with_row_index("step").join(table.select("key").with_row_index("row"), on="key")
    found, left = np.full(len(table), np.nan, np.float32), np.ones(len(used), bool)
    left[met["step"].to_numpy()] = False
    np.fmax.at(found, met["row"].to_numpy(), met["used"].to_numpy())
    most = pl.max_horizontal("used", pl.Series(found, nan_to_null=True))
    return table.with_columns(used=pl.when(col("end") < jobs.RUNNING).then(most)), used.filter(left)


def _without_repeats(log: Log) -> pl.DataFrame:
    """Exports that overlap hold a job twice, perhaps once while it still ran. One that was requeued starts anew."""
    table = log.jobs.with_columns(col("key") ^ col("start").hash(2))
    keys = np.sort(table["key"].drop_nulls().to_numpy())
    if not len(twice := keys[1:][keys[1:] == keys[:-1]]):
        return table
    repeated = col("key").is_in(pl.Series(twice).implode()).fill_null(False)
    once = table.filter(repeated).unique(["key", "end"], keep="first", maintain_order=True)
    once = once.filter((col("end") < jobs.RUNNING) | col("key").is_unique())
    kept = pl.concat([table.filter(~repeated), once], rechunk=False)
    log.skipped["repeated"] += len(table) - len(kept)
    return kept


def _batches(file: io.BufferedReader, wanted: Wanted, log: Log, clock: values.Clock) -> Iterator[Batch]:
    if file.peek(64).lstrip()[:1] == b"{" and file.seekable() and _size(file) > sacct_json.MOST_BYTES:
        raise sacct_json.too_large()
    rest = stream.chunks(file)
    head = next(rest, b"")
    chunks, rows = itertools.chain([head], rest), sacct.Rows(clock, log, wanted.cores)
    if head.lstrip()[:1] in (b"{", b"["):
        log.form = "sacct JSON"
        yield rows.batch(sacct_json.read(chunks))
    elif not wanted.columns and swf.recognised(head):
        log.form, log.header = "SWF", swf.header(head)
        yield from swf.read(chunks, log.skipped)
    else:
        fields = sacct.FIELDS | (sacct.HISTORY_FIELDS if wanted.history else sacct.MEMORY_FIELDS)
        yield from map(rows.batch, filter(len, _ahead(tables.read(chunks, wanted.columns, fields, log.skipped))))


def _ahead(parts: Iterator[T]) -> Iterator[T]:
    """Makes the next part on another core."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part


def _size(file: io.BufferedReader) -> int:
    try:
        return os.fstat(file.fileno()).st_size
    except io.UnsupportedOperation:  # it is in memory
        return 0
