"""How long a request would wait under draining. Keys of the JSON are only ever added.

The past is cut in three. Run times are learned on the first part and waits on the second. The third, which neither
model has seen, decides whether they are used, and gives the range.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tigon.base.problems import BadInput
from tigon.realtime.victims import Integers, Numbers

from .history import NO_SIZES, History
from .policies import check_requests, drain, needs_at, usual_requests
from .runtimes import METHODS, Runtimes, model

LEAST_JOBS = 200
RANGE = (0.1, 0.9)
STEPS = 4

_MOST_ROWS = 60_000
_MOMENTS = 400
_FLOOR = 60  # seconds, added before a ratio is taken


class _Cases(NamedTuple):
    """One for each moment and request that has to wait."""

    time: Integers
    request: Integers
    waits: dict[str, Numbers]  # from each method's run times
    features: Numbers
    truth: Numbers

    def where(self, kept: Any) -> "_Cases":
        waits = {name: each[kept] for name, each in self.waits.items()}
        return _Cases(self.time[kept], self.request[kept], waits, self.features[kept], self.truth[kept])


def _cases(history: History, runtimes: Runtimes, times: Integers, requests: Integers) -> _Cases:
    total, moments = int(history.total.value or 0), list(history.moments(times))
    rows = np.concatenate([moment.rows for moment in moments])
    ages = np.concatenate([moment.time - history.start[moment.rows] for moment in moments]).astype(np.float64)
    guessed, at, found = runtimes.left(rows, ages), 0, []
    for now, running, layout in moments:
        idle, needs = needs_at(layout, total, requests)
        lefts = [
            *(guessed[name][at : at + len(running)] for name in METHODS),
            (history.end[running] - now).astype(np.float64),
        ]
        at += len(running)
        *waits, truth = (drain(layout, left, idle, needs)[0] for left in lefts)
        same = np.ones(len(needs))
        found.append(
            np.column_stack([now * same, requests, truth, *waits, needs / total, len(running) * same])[needs > 0]
        )
    table = np.concatenate(found)
    by_method = dict(zip(METHODS, table[:, 3:6].T, strict=True))
    ratios = [(by_method[name] + _FLOOR) / (by_method["limits"] + _FLOOR) for name in ("last_two", "model")]
    features = np.column_stack([table[:, 3:], *ratios])
    return _Cases(table[:, 0].astype(np.int64), table[:, 1].astype(np.int64), by_method, features, table[:, 2])


def _train_runtimes(history: History, begin: int, cut: int) -> Runtimes:
    """On jobs as they start, and on jobs as they are met while they run, which are mostly the long ones."""
    runtimes, random = Runtimes(history), np.random.default_rng(0)
    rows = np.flatnonzero((history.start >= begin) & (history.end <= cut))
    if len(rows) < LEAST_JOBS // 4:
        raise BadInput(f"only {len(rows)} jobs ended in the first half of its time, which is too few to learn from.")
    ran = (history.end[rows] - history.start[rows]).astype(np.float64)
    fresh = random.choice(len(rows), min(len(rows), _MOST_ROWS), replace=False)
    met = random.choice(len(rows), len(fresh), p=ran / ran.sum())
    ages = np.concatenate([np.zeros(len(fresh)), random.random(len(met)) * ran[met]])
    runtimes.train(rows[np.concatenate([fresh, met])], ages)
    return runtimes


def _errors(guesses: Mapping[str, Numbers], truth: Numbers) -> dict[str, float | None]:
    return {name: float(np.abs(each - truth).mean() / 3600) if len(truth) else None for name, each in guesses.items()}


def winner(*errors: Mapping[str, float | None]) -> str:
    """The model only if it beats both others on everything that was judged. The last of the errors is the wait's."""
    others = [name for name in METHODS if name != "model"]
    judged = [{name: float(each[name] or 0) for name in METHODS} for each in errors if each["model"] is not None]
    if len(judged) == len(errors) and all(each["model"] < each[name] for each in judged for name in others):
        return "model"
    return min(others, key=lambda name: judged[-1][name] if judged else 0)


def _bounds(guess: Numbers, past_guess: Numbers, past_truth: Numbers) -> Numbers:
    """From how far the truth lay from those earlier guesses that were nearest in size."""
    ratios, sizes = (past_truth + _FLOOR) / (past_guess + _FLOOR), np.log(past_guess + _FLOOR)
    near = max(len(ratios) // 4, min(len(ratios), 30))
    found = [np.quantile(ratios[np.argsort(abs(sizes - size))[:near]], RANGE) for size in np.log(guess + _FLOOR)]
    low, high = (np.reshape(found, (-1, 2)) * (guess + _FLOOR)[:, None] - _FLOOR).T
    return np.column_stack([np.clip(low, 0, guess), np.maximum(high, guess)])


def predict(
    history: History, requests: Sequence[int], at: str | None, progress: Callable[[], object] = lambda: None
) -> dict[str, Any]:
    if not history.sized:
        raise BadInput(f"{NO_SIZES}.")
    log, total = history.log, int(history.total.value or 0)
    check_requests(requests, history.total)
    # An archive's last jobs ran on after it had stopped taking new ones.
    last_submission = history.jobs.select(pl.coalesce("submit", "start").max()).item()
    now = history.time_of(at) if at else log.last if history.unfinished or log.live else int(last_submission)
    if len(starts := history.start[history.end <= now]) < LEAST_JOBS:
        raise BadInput(f"only {len(starts)} jobs had ended by {log.show(now)}, and it takes {LEAST_JOBS} to learn.")
    begin, first_cut, second_cut = (int(each) for each in np.quantile(starts, [0, 0.5, 0.75]))
    sizes = np.array(sorted({*usual_requests(total), *(max(total * tenth // 10, 1) for tenth in (3, 5, 7, 9))}))
    asked, random = np.array(sorted(set(requests)) or usual_requests(total)), np.random.default_rng(0)

    def between(low: int, high: int) -> _Cases:
        cases = _cases(history, runtimes, np.sort(random.integers(low, max(high, low + 1), _MOMENTS)), sizes)
        progress()
        return cases.where(cases.time + cases.truth <= high)  # whose answer was known by then

    runtimes = _train_runtimes(history, begin, first_cut)
    progress()
    taught, waits = between(first_cut, second_cut), model(0.5)
    if learns := len(taught.truth) >= LEAST_JOBS:
        scale = taught.waits["limits"] + _FLOOR
        waits.fit(taught.features, taught.truth / scale, sample_weight=scale / scale.mean())

    def answers(cases: _Cases) -> dict[str, Numbers]:
        if not (learns and len(cases.truth)):
            return cases.waits
        learned = np.maximum(waits.predict(cases.features), 0) * (cases.waits["limits"] + _FLOOR)
        return cases.waits | {"model": (learned + cases.waits["model"]) / 2}

    later = np.flatnonzero((history.start >= second_cut) & (history.end <= now))
    later = later[:: len(later) // _MOST_ROWS + 1]
    ran = (history.end[later] - history.start[later]).astype(np.float64)
    run_errors = _errors(runtimes.left(later, np.zeros(len(later))), ran)
    judged = between(second_cut, now)
    wait_errors = _errors(guesses := answers(judged), judged.truth)
    method = winner(run_errors, wait_errors)
    if history.jobs["limit"].null_count() == len(history.jobs):  # then the last two jobs have stood in for them
        run_errors["limits"] = wait_errors["limits"] = None
        method = "last_two" if method == "limits" else method

    present = _cases(history, runtimes, np.array([now]), asked)
    guess = np.maximum.accumulate(answers(present)[method])  # a larger request never waits less
    ranged = len(judged.truth) >= 20
    bounds = _bounds(guess, guesses[method], judged.truth) if ranged else np.full((len(guess), 2), np.nan)
    found = dict(
        zip(present.request.tolist(), np.column_stack([bounds[:, 0], guess, bounds[:, 1]]) / 3600, strict=True)
    )
    progress()
    return {
        "version": 1,
        **history.summary(),
        "total_nodes": total,
        "sources": {"total_nodes": history.total.source},
        "at": log.show(now),
        "method": method,
        "judged": {
            "from": log.show(second_cut),
            "jobs": len(later),
            "requests": len(judged.truth),
            "run_time_error_hours": run_errors,
            "wait_error_hours": wait_errors,
            "range_held": _held(judged, guesses[method]),
        },
        "rows": [
            {"nodes": count, "wait_hours": {key: None if np.isnan(each) else float(each) for key, each in values}}
            for count in asked.tolist()
            for values in [zip(("low", "likely", "high"), found.get(count, np.zeros(3)), strict=True)]
        ],
    }


def _held(judged: _Cases, guess: Numbers) -> float | None:
    """How often a range from the earlier half of the judged waits held in the later half."""
    early = judged.time <= np.median(judged.time) if len(judged.time) else judged.time > 0
    if min(early.sum(), (~early).sum()) < 20:
        return None
    low, high = _bounds(guess[~early], guess[early], judged.truth[early]).T
    return float(((low <= judged.truth[~early]) & (judged.truth[~early] <= high)).mean())
