"""Which running jobs make way. The estimator and the live service both choose with this. Values in, values out."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Numbers = NDArray[np.float64]

# Where jobs of several nodes share them, the problem is NP-hard. Up to this many in one knot, every set is tried.
EXACT_UP_TO = 10


@dataclass(frozen=True)
class Layout:
    """Which job is in which place. A place is one or more nodes that have the very same jobs."""

    job: Integers  # with `place`, one pair for each place of each job
    place: Integers
    width: Integers  # the nodes in each place
    jobs: int

    @classmethod
    def of(cls, jobs: int, job: Integers, node: Integers, unnamed: Integers | None = None) -> "Layout":
        """From a pair for each named node of each job. `unnamed` has each job's count of other nodes."""
        _, index, crowd = np.unique(node, return_inverse=True, return_counts=True)
        shared = crowd[index] > 1
        alone = np.bincount(job[~shared], minlength=jobs) + (0 if unnamed is None else unnamed)
        owners = np.flatnonzero(alone)
        numbers = len(owners) + np.cumsum(crowd > 1) - 1
        return cls(
            np.concatenate([owners, job[shared]]),
            np.concatenate([np.arange(len(owners)), numbers[index[shared]]]),
            np.concatenate([alone[owners], np.ones(np.count_nonzero(crowd > 1), np.int64)]),
            jobs,
        )

    def total(self, of_jobs: Numbers) -> Numbers:
        """For each place."""
        return np.bincount(self.place, of_jobs[self.job], len(self.width)).astype(np.float64)

    def greatest(self, of_jobs: Numbers) -> Numbers:
        found = np.full(len(self.width), -np.inf)
        np.maximum.at(found, self.place, of_jobs[self.job])
        return found

    def nodes(self, cpus_per_node: Numbers) -> Numbers:
        """Each job's nodes. One that is shared counts once, divided by the CPUs that its jobs have."""
        shares = cpus_per_node[self.job] / self.total(cpus_per_node)[self.place] * self.width[self.place]
        return np.bincount(self.job, shares, self.jobs).astype(np.float64)

    def jobs_in(self, places: Integers) -> Integers:
        return np.unique(self.job[np.isin(self.place, places)])


def first(width: Integers, rank: Numbers, needs: Integers) -> tuple[Integers, Integers]:
    """The places from the lowest rank up, and for each need how many of them it takes."""
    order = np.argsort(rank, kind="stable")
    return order, np.searchsorted(np.cumsum(np.append(0, width[order])), needs)


def lightest(layout: Layout, footprint: Numbers, needs: Integers) -> tuple[Integers, Integers, Numbers]:
    """The places to pause, as `first` gives them, and for each need the most memory that stays in use on a node."""
    load = layout.total(footprint)
    order, counts = first(layout.width, load, needs)
    return order, counts, np.append(0, load[order])[counts]


def youngest_first(layout: Layout, age: Numbers, cost: Numbers, needs: Integers) -> Numbers:
    order = np.argsort(age, kind="stable")
    freed_by = layout.greatest(np.argsort(order).astype(np.float64) + 1)
    places, counts = first(layout.width, freed_by, needs)
    return np.append(0, np.cumsum(cost[order]))[np.append(0, freed_by[places])[counts].astype(np.int64)]


@dataclass(frozen=True)
class _Knot:
    """Places that jobs tie together. Each row is an order to clear some of them in, with the sums so far."""

    places: Integers  # -1 where a row passes one over
    gain: Integers
    cost: Numbers

    def options(self, most: int) -> list[tuple[int, float]]:
        least = np.full(most + 2, np.inf)
        np.minimum.at(least, np.minimum(self.gain, most).ravel(), self.cost.ravel())
        least = np.minimum.accumulate(least[::-1])[::-1]
        return [(int(gain), float(least[gain])) for gain in np.flatnonzero(least[:-1] < least[1:]) if gain]

    def clear(self, gain: int) -> list[int]:
        row, last = divmod(int(np.argmin(np.where(self.gain >= gain, self.cost, np.inf))), self.cost.shape[1])
        return [int(place) for place in self.places[row, : last + 1] if place >= 0]


class Cheapest:
    """The places that free enough nodes for the least cost of their jobs: a knapsack, by dynamic programming."""

    def __init__(self, layout: Layout, cost: Numbers) -> None:
        self._layout, self._cost = layout, cost
        spans = np.bincount(layout.job, minlength=layout.jobs)
        self._own = layout.total(np.where(spans == 1, cost, 0))  # of the jobs that are nowhere else
        self._tying = spans[layout.job] > 1
        loose = np.ones(len(layout.width), bool)
        loose[layout.place[self._tying]] = False
        by_cost = np.argsort(self._own, kind="stable")
        self._singles = by_cost[(loose & (layout.width == 1))[by_cost]]
        self._wide = by_cost[(loose & (layout.width > 1))[by_cost]]
        self.exact = True
        self._knots = [self._knot(pairs) for pairs in self._tied_pairs()]

    def _tied_pairs(self) -> Iterator[Integers]:
        if not len(pairs := np.flatnonzero(self._tying)):
            return
        job, place = self._layout.job[pairs], self._layout.place[pairs]
        label = np.arange(self._layout.jobs)
        while True:
            lowest = np.full(len(self._layout.width), self._layout.jobs)
            np.minimum.at(lowest, place, label[job])
            if np.array_equal(lowest[place], label[job]):
                break
            np.minimum.at(label, job, lowest[place])
            label = label[label]
        order = np.argsort(label[job], kind="stable")
        yield from np.split(pairs[order], np.flatnonzero(np.diff(label[job][order])) + 1)

    def _knot(self, pairs: Integers) -> _Knot:
        jobs, job = np.unique(self._layout.job[pairs], return_inverse=True)
        places, place = np.unique(self._layout.place[pairs], return_inverse=True)
        cost, own, width = self._cost[jobs], self._own[places], self._layout.width[places]
        if len(jobs) <= EXACT_UP_TO:
            order, sets = np.argsort(own, kind="stable"), np.arange(1, 2 ** len(jobs))[:, None]
            cleared = (np.bincount(place, 2.0**job).astype(np.int64)[order] & ~sets) == 0
            base = ((sets >> np.arange(len(jobs))) & 1) @ cost
            return _Knot(
                np.where(cleared, places[order], -1),
                np.cumsum(cleared * width[order], axis=1),
                base[:, None] + np.cumsum(cleared * own[order], axis=1),
            )
        # Three orders: by what a place costs alone, by its part of its jobs' cost, and by its dearest such part.
        self.exact, parts, dearest = False, (cost / np.bincount(job, width[place]))[job], own.copy()
        np.maximum.at(dearest, place, parts)
        alone = (own + np.bincount(place, cost[job])) / width
        orders = np.argsort([alone, own + np.bincount(place, parts), dearest], axis=1, kind="stable")
        costs = own[orders]
        for row, order in zip(costs, orders, strict=True):
            met = np.full(len(jobs), len(places))
            np.minimum.at(met, job, np.argsort(order)[place])
            row += np.bincount(met, cost, len(places))
        return _Knot(places[orders], np.cumsum(width[orders], axis=1), np.cumsum(costs, axis=1))

    def _groups(self, most: int) -> Iterator[tuple[int | _Knot, list[tuple[int, float]]]]:
        """Of each group's gains and costs, at most one is taken."""
        seen: dict[int, int] = {}
        wide = self._wide[np.argsort(self._layout.width[self._wide], kind="stable")].tolist()
        for place, width, cost in zip(wide, self._layout.width[wide].tolist(), self._own[wide].tolist(), strict=True):
            if (before := seen.get(width, 0)) < most:  # or cheaper ones of its width are enough
                seen[width] = before + width
                yield place, [(min(width, most), cost)]
        yield from ((knot, knot.options(most)) for knot in self._knots if most)

    def _table(self, most: int, trail: list[tuple[int | _Knot, NDArray[np.int32]]] | None = None) -> Numbers:
        """The least cost of at least each number of nodes, without the single ones."""
        table, spare, reach = np.append(0, np.full(most, np.inf)), np.empty(most + 1), 0
        for group, options in self._groups(most):
            reach = min(reach + options[-1][0], most)  # beyond which all is still infinite
            least, other = table[: reach + 1], spare[: reach + 1]
            before, taken = least.copy() if options[1:] else least, np.zeros(most + 1 if trail is not None else 0, "i4")
            for gain, cost in options:
                other[:gain] = cost
                np.add(before[: reach + 1 - gain], cost, out=other[gain:])
                if trail is not None:
                    taken[: reach + 1][other < least] = gain
                np.minimum(least, other, out=least)
            if trail is not None:
                trail.append((group, taken))
        return table

    @cached_property
    def _singles_cost(self) -> Numbers:
        return np.append(0, np.cumsum(self._own[self._singles]))

    def _with_singles(self, table: Numbers, need: int) -> Numbers:
        """The cost with each number of single nodes."""
        singles = self._singles_cost[: need + 1]
        return singles + table[need::-1][: len(singles)]

    def costs(self, needs: Integers) -> Numbers:
        """Infinite where all the places are too few."""
        table = self._table(int(needs.max()))
        return np.array([self._with_singles(table, need).min() for need in needs.tolist()])

    def places(self, need: int) -> Integers | None:
        trail: list[tuple[int | _Knot, NDArray[np.int32]]] = []
        totals = self._with_singles(self._table(need, trail), need)
        if np.isinf(totals.min()):
            return None
        chosen = self._singles[: int(totals.argmin())].tolist()
        need -= len(chosen)
        for group, taken in reversed(trail):
            if gain := int(taken[need]):
                chosen += group.clear(gain) if isinstance(group, _Knot) else [group]
                need = max(need - gain, 0)
        return np.array(chosen, np.int64)
