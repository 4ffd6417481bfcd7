"""What each policy would have cost, at moments of a log. Keys of the JSON are only ever added."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from tigon.base.problems import BadInput
from tigon.realtime import victims
from tigon.realtime.victims import Integers, Layout, Numbers

from .advice import recommendation
from .history import NO_SIZES, History, Moment, Setting
from .logs.jobs import RUNNING

FIGURES = (
    "drain_wait_hours",
    "drain_idle_node_hours",
    "cancel_lost_node_hours",
    "cancel_youngest_lost_node_hours",
    "pause_free_gib",
)
_QUARTILES = {"p25": 0.25, "median": 0.5, "p75": 0.75}
_UNENDED = "it depends on jobs that were still running when the log was taken"
_NO_NODE = "the log does not show how much memory a node has: give --node-memory"
_UNMEASURED = "too few jobs have MaxRSS, AllocTRES or ReqMem"


@dataclass(frozen=True)
class Question:
    requests: Sequence[int] = ()
    samples: int = 300
    seed: int = 0
    at: Sequence[str] = ()
    node_memory: Setting | None = None  # MiB
    memory: Literal["used", "allocated"] = "used"


def drain(layout: Layout, left: Numbers, idle: int, needs: Integers) -> tuple[Numbers, Numbers]:
    """For each need, the wait and the node-seconds that lie idle in it. `left` has each job's time to its end."""
    free_in = layout.greatest(left)
    order, counts = victims.first(layout.width, free_in, needs)
    wait = np.append(0, free_in[order])[counts]
    nodes, ended = (np.append(0, np.cumsum(each[order]))[counts] for each in (layout.width, layout.width * free_in))
    with np.errstate(invalid="ignore"):
        return wait, np.where(np.isinf(wait), np.inf, (idle + nodes) * wait - ended)


def needs_at(layout: Layout, total: int, requests: Integers) -> tuple[int, Integers]:
    """The nodes that run nothing, and how many more each request needs."""
    idle = max(total - int(layout.width.sum()), 0)
    return idle, np.maximum(requests - idle, 0)


def usual_requests(total: int) -> list[int]:
    return [2**power for power in range(total.bit_length())]


def check_requests(requests: Sequence[int], total: Setting) -> None:
    if total.value and max(requests, default=0) > total.value:
        raise BadInput(
            f"a request of {max(requests):,} nodes is more than the {total.value:,} that there are ({total.source}). "
            "See --total-nodes."
        )


class _Costs:
    def __init__(self, history: History, question: Question) -> None:
        self.history, jobs, self.exact = history, history.jobs, True
        chosen = pl.coalesce("used", "given") if question.memory == "used" else pl.col("given")
        self.footprint = jobs.select(chosen.fill_null(np.inf)).to_series().to_numpy()
        self.cpus = jobs.select((pl.col("cpus") / pl.col("nodes")).fill_null(1).cast(pl.Float32)).to_series().to_numpy()
        # What jobs happen to use says nothing of what a node has.
        most = pl.when(pl.col("given").is_not_null().any()).then(pl.max_horizontal(pl.col("used", "given").max()))
        largest = jobs.select(most).item()
        self.most_busy = 0
        self.node_memory = question.node_memory or Setting(largest, "the most that a job in the log has on one node")

    def at(self, moment: Moment, requests: Integers) -> list[Numbers]:
        (now, rows, layout), history = moment, self.history
        idle, needs = needs_at(layout, int(history.total.value or 0), requests)
        left = np.where(history.end[rows] == RUNNING, np.inf, history.end[rows] - now)
        age = (now - history.start[rows]).astype(np.float64)
        work = layout.nodes(self.cpus[rows].astype(np.float64)) * age
        cheapest, youngest = victims.Cheapest(layout, work), victims.youngest_first(layout, age, work, needs)
        self.exact &= cheapest.exact
        self.most_busy = max(self.most_busy, int(layout.width.sum()))
        costs = (*drain(layout, left, idle, needs), np.minimum(cheapest.costs(needs), youngest), youngest)
        load = victims.lightest(layout, self.footprint[rows].astype(np.float64), needs)[2]
        free = np.where(np.isinf(load), -np.inf, np.maximum((self.node_memory.value or 0) - load, 0) / 1024)
        return [*(each / 3600 for each in costs), free]


def _quartiles(samples: Numbers) -> dict[str, float | None]:
    """An unknown wait is longer than any known one, and unknown memory less. A quartile that touches one is null."""
    ordered, found = np.sort(samples), dict[str, float | None]()
    for name, share in _QUARTILES.items():
        at = share * (len(ordered) - 1)
        low, high = ordered[int(at)], ordered[int(np.ceil(at))]
        found[name] = float(low + (high - low) * (at % 1)) if np.isfinite([low, high]).all() else None
    return found


def _row(nodes: int, samples: Numbers | None, no_memory: str) -> dict[str, Any]:
    row: dict[str, Any] = {"nodes": nodes}
    reasons = {}
    for index, name in enumerate(FIGURES):
        memory = name == "pause_free_gib"
        found = None if samples is None or (memory and no_memory) else _quartiles(samples[:, index])
        row[name] = found if found and any(value is not None for value in found.values()) else None
        if not found or None in found.values():
            reasons[name] = NO_SIZES if samples is None else (no_memory or _UNMEASURED) if memory else _UNENDED
    return row | {"reasons": reasons}


def estimate(history: History, question: Question, progress: Callable[[], object] = lambda: None) -> dict[str, Any]:
    log, total, costs = history.log, history.total, _Costs(history, question)
    check_requests(question.requests, total)
    requests = np.array(sorted(set(question.requests)) or usual_requests(int(total.value or 1)))
    at = np.sort(np.array([history.time_of(text) for text in question.at], np.int64))
    times, found = at if len(at) else history.sample(question.samples, question.seed), []
    for moment in history.moments(times) if history.sized else ():
        found.append(costs.at(moment, requests))
        progress()
    no_memory = _UNMEASURED if not np.isfinite(costs.footprint).any() else "" if costs.node_memory.value else _NO_NODE
    samples = np.array(found)
    rows = [_row(int(n), samples[:, :, index] if found else None, no_memory) for index, n in enumerate(requests)]
    gib = Setting(costs.node_memory.value and costs.node_memory.value / 1024, costs.node_memory.source)
    settings = {"total_nodes": total, "cores_per_node": history.cores, "node_memory_gib": gib}
    return {
        "version": 1,
        **history.summary(),
        **{name: setting.value for name, setting in settings.items()},
        "sources": {name: setting.source for name, setting in settings.items() if setting.value},
        "samples": len(times),
        "seed": None if len(at) else question.seed,
        "from": log.show(int(times[0])),
        "until": log.show(int(times[-1])),
        "exact": costs.exact,
        "notes": _notes(history, question, costs),
        "rows": rows,
        "recommendation": recommendation(rows, total.value, gib.value),
    }


def _notes(history: History, question: Question, costs: _Costs) -> list[str]:
    jobs, notes = history.jobs, sorted(history.log.notes)
    if costs.most_busy > (history.total.value or 0):
        notes.append(
            f"Up to {costs.most_busy:,} nodes are in use, more than there are. See --total-nodes and --cores-per-node."
        )
    if history.unfinished:
        notes.append(f"Jobs that were still running when the log was taken: {history.unfinished:,}.")
    if history.sized and history.log.form != "SWF" and (unnamed := jobs["nodelist"].null_count()):
        notes.append(f"Jobs with no whole NodeList, which count as having their nodes to themselves: {unnamed:,}.")
    unmeasured = jobs.select((pl.col("used").is_null() & pl.col("given").is_not_null()).sum()).item()
    if unmeasured and question.memory == "used":
        notes.append(f"Jobs whose use of memory is not recorded, which count with all they had: {unmeasured:,}.")
    if not costs.exact:
        notes.append("Many jobs of several nodes share them, so the least loss may be lower than shown.")
    return notes
