"""A log as a machine over time: its size, and what ran on it at a given moment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from polars import col

from tigon.base.problems import BadInput
from tigon.realtime.victims import Integers, Layout

from .logs import nodes as node_lists
from .logs import values
from .logs.jobs import RUNNING, Log

MOST_NODES = 2**20
NO_SIZES = "the log has no NNodes, NodeList or AllocTRES, and no CPUs with --cores-per-node"

_LISTS_SEARCHED = 50_000
_NODES_AT_ONCE = 1_000_000


class Setting(NamedTuple):
    value: float | None
    source: str


class Moment(NamedTuple):
    time: int
    rows: Integers  # of the jobs that run
    layout: Layout


@dataclass
class History:
    log: Log
    given_total: Setting | None = None
    given_cores: Setting | None = None

    @cached_property
    def cores(self) -> Setting:
        header = self.log.header
        if self.given_cores or self.log.form != "SWF":
            return self.given_cores or Setting(None, "not needed")
        if "maxprocs" in header and "maxnodes" in header:
            return Setting(max(header["maxprocs"] // header["maxnodes"], 1), "the log's header")
        return Setting(1, "SWF counts processors")

    @cached_property
    def jobs(self) -> pl.DataFrame:
        """Each with its nodes, and with its memory for one node."""
        table = self.log.jobs
        if self.log.form == "SWF":
            table = table.with_columns(nodes=(col("cpus") / self.cores.value).ceil().cast(pl.Int32))
        if self.log.form == "SWF" and "used" in table.columns:
            table = table.with_columns((col("used", "given") * col("cpus") / col("nodes")).cast(pl.Float32))
        sized = col("nodes") <= MOST_NODES
        if 0 < (count := table.select(sized.sum()).item()) < len(table):
            self.log.skipped["no size"] += len(table) - count
            return table.filter(sized)
        return table if count else table.with_columns(nodes=pl.lit(None, pl.Int32))

    @property
    def sized(self) -> bool:
        return not self.jobs["nodes"].null_count()

    @cached_property
    def start(self) -> Integers:
        return self.jobs["start"].to_numpy()

    @cached_property
    def end(self) -> Integers:
        return self.jobs["end"].to_numpy()

    @cached_property
    def nodes(self) -> Integers:
        return self.jobs["nodes"].fill_null(1).to_numpy()

    @cached_property
    def named(self) -> bool:
        return self.jobs["nodelist"].null_count() < len(self.jobs)

    @cached_property
    def total(self) -> Setting:
        header = self.log.header
        if self.given_total or not self.sized:
            return self.given_total or Setting(None, NO_SIZES)
        if not self.log.elsewhere and ("maxprocs" in header or "maxnodes" in header):
            count = header["maxprocs"] // (self.cores.value or 1) if "maxprocs" in header else header["maxnodes"]
            found = Setting(max(int(count), 1), "the log's header")
        elif self.jobs["nodelist"].null_count() < len(self.jobs) / 2:
            lists = self.jobs["nodelist"].gather_every(len(self.jobs) // _LISTS_SEARCHED + 1)
            seen = node_lists.expand(lists.unique())["node"].n_unique()
            found = Setting(max(seen, int(self.nodes.max())), "the nodes that the log names")
        else:
            found = Setting(self._peak(), "the most that the log has in use at once")
        if (found.value or 0) > MOST_NODES:
            raise BadInput(f"it shows more than {MOST_NODES:,} nodes. Give --total-nodes or --cores-per-node.")
        return found

    def _peak(self) -> int:
        """Each event is one number, its time and then its change, so that one sort orders them all."""
        events, count = np.empty(2 * len(self.start), np.int64), len(self.start)
        np.left_shift(self.start, 22, out=events[:count])
        np.left_shift(self.end, 22, out=events[count:])
        events += 2**21
        events[:count] += self.nodes
        events[count:] -= self.nodes
        events.sort()
        events &= 2**22 - 1
        events -= 2**21
        return int(np.cumsum(events, out=events).max())

    def _spans(self, times: Integers) -> tuple[Integers, Integers, Integers]:
        """The jobs that run at any of these sorted times, the first at which each does, and the one after its last."""
        found = []
        for at in range(0, len(self.start), 2**20):
            low, high = (np.searchsorted(times, each[at : at + 2**20]) for each in (self.start, self.end))
            rows = np.flatnonzero(high > low)
            found.append(np.stack([rows + at, low[rows], high[rows]]))
        rows, low, high = np.concatenate(found, axis=1)
        return rows, low, high

    @cached_property
    def window(self) -> tuple[int, int]:
        """A log is thin at its edges, since it lacks the jobs that began before it and those submitted after it."""
        low, high = (int(each) for each in np.quantile(self.start[:: len(self.start) // 10**6 + 1], [0.05, 0.95]))
        if high - low < 2:
            return low, max(min(int(np.median(self.end)), self.log.last) - 1, low)
        grid = np.linspace(low, high, 500).astype(np.int64)
        rows, first, after = self._spans(grid)
        busy = np.cumsum(np.bincount(first, self.nodes[rows], 501) - np.bincount(after, self.nodes[rows], 501))[:500]
        full = grid[busy >= np.median(busy) * 0.75]
        return int(full[0]), int(full[-1])

    def sample(self, count: int, seed: int) -> Integers:
        return np.sort(np.random.default_rng(seed).integers(*self.window, count, endpoint=True))

    def time_of(self, text: str) -> int:
        text, origin = text.strip(), self.log.header.get("unixstarttime")
        if text.isascii() and text.isdigit():
            moment: int | None = int(text[:18])
        else:
            try:
                moment = values.Clock().moment(text) if origin or self.log.form != "SWF" else None
            except values.Ambiguous:
                moment = None
            moment = moment and moment - (origin or 0)
        first = int(self.start.min())
        if moment is None:
            raise BadInput(f"--at {text[:40]!r} is not a time of this log. Write it as {self.log.show(first)}.")
        if not (0 if self.log.form == "SWF" else first) <= moment <= self.log.last:
            shown = " to ".join(map(self.log.show, (first, self.log.last)))
            raise BadInput(f"--at {text[:40]} is outside the log, which runs from {shown}.")
        return moment

    def moments(self, times: Integers) -> Iterator[Moment]:
        """The times must be sorted."""
        rows, low, high = self._spans(times)
        lists = self.jobs["nodelist"].gather(rows) if self.named else None
        step = max(_NODES_AT_ONCE // int(self.total.value or 1), 1)
        for begin in range(0, len(times), step):
            near = np.flatnonzero((low < begin + step) & (high > begin))
            pairs = node_lists.expand(lists.gather(near) if lists is not None else pl.Series(dtype=pl.String))
            pairs = pairs.sort("row")
            named = np.bincount(pairs["row"].to_numpy(), minlength=len(near))
            first, node = np.cumsum(named) - named, pairs["node"].to_numpy().view(np.int64)
            for index in range(begin, min(begin + step, len(times))):
                here = np.flatnonzero((low[near] <= index) & (high[near] > index))
                counts, running = named[here], rows[near[here]]
                job = np.repeat(np.arange(len(here)), counts)
                at = np.repeat(first[here] - np.cumsum(counts) + counts, counts) + np.arange(len(job))
                unnamed = np.where(counts, 0, self.nodes[running])
                yield Moment(int(times[index]), running, Layout.of(len(here), job, node[at], unnamed))

    def summary(self) -> dict[str, Any]:
        return {
            "form": self.log.form,
            "jobs": len(self.jobs),
            "steps": self.log.steps,
            "other_partitions": self.log.elsewhere,
            "skipped": dict(self.log.skipped.most_common()),
        }

    @property
    def unfinished(self) -> int:
        return int(np.count_nonzero(self.end == RUNNING))
