"""Runs the engine over a history of prices, of which it sees only the past. Keys of the JSON are only ever added.

A fleet runs one job after another on each instance. An evicted job loses all its work, and starts again.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from tigon.base.problems import BadInput

from ..engine import Kind, Market, Offer, Policy, Trend, place
from .price_files import Change

STEP = 300  # between decisions
MOST_DAYS = 3660


@dataclass
class _Batch:
    """Instances that started together in one market."""

    market: Market
    count: int
    start: float
    end: float
    paid: float  # what one instance there would have cost until then


class _Markets:
    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self.kinds, self.trends = kinds, dict[Market, Trend]()
        self._paid: dict[Market, float] = {}

    def paid(self, market: Market, now: float) -> float:
        """The price's integral. It must not have changed since `now`."""
        return self._paid[market] + self.trends[market].price * (now - self.trends[market].at) / 3600

    def trend(self, market: Market, now: float, price: float | None = None) -> Trend:
        before = self.trends[market]
        return before.after(now, price or before.price, self.kinds[market.type].on_demand or 0)

    def change(self, at: float, market: Market, price: float) -> None:
        known = market in self.trends
        self._paid[market] = self.paid(market, at) if known else 0
        self.trends[market] = self.trend(market, at, price) if known else Trend.begun(at, price)

    def cheapest(self) -> float:
        return min(trend.price / self.kinds[market.type].work for market, trend in self.trends.items())


class _Fleet:
    def __init__(self, policy: Policy, markets: _Markets, vcpus: int) -> None:
        self.policy, self.markets, self.vcpus = policy, markets, vcpus
        self.batches: dict[Market, list[_Batch]] = {}
        self.running, self.size = Counter[Market](), 0
        self.usd = self.useful = self.lost = self.vcpu_hours = self.largest_share = 0.0
        self.evictions = 0

    def _close(self, batch: _Batch, at: float, evicted: bool) -> None:
        kind, hours = self.markets.kinds[batch.market.type], (at - batch.start) / 3600 * batch.count
        self.usd += (self.markets.paid(batch.market, at) - batch.paid) * batch.count
        self.vcpu_hours += hours * (kind.vcpus or 0)
        self.useful += 0 if evicted else hours * kind.work
        self.lost += hours * kind.work * evicted
        self.evictions += batch.count * evicted
        self.running[batch.market] -= batch.count
        self.size -= batch.count * (kind.vcpus or 0)

    def finish(self, market: Market, now: float, everything: bool = False) -> None:
        batches = self.batches.get(market)
        while batches and (everything or batches[0].end <= now):
            self._close(batch := batches.pop(0), min(batch.end, now), evicted=False)

    def before_change(self, at: float, market: Market, price: float) -> None:
        self.finish(market, at)
        kind = self.markets.kinds[market.type]
        if price > (self.policy.bid(kind) or kind.on_demand or 0):
            for batch in self.batches.pop(market, ()):
                self._close(batch, at, evicted=True)

    def top_up(self, now: float) -> None:
        markets = self.markets
        for market in self.batches:
            self.finish(market, now)
        if self.size >= self.vcpus:
            return
        offers = {m: Offer(markets.kinds[m.type], markets.trend(m, now), self.running[m]) for m in markets.trends}
        for market, count in place(self.policy, offers, self.vcpus).items():
            kind = offers[market].kind
            end = now + self.policy.job_seconds / (kind.performance or 1)
            self.batches.setdefault(market, []).append(_Batch(market, count, now, end, markets.paid(market, now)))
            self.running[market] += count
            self.size += count * (kind.vcpus or 0)
            self.largest_share = max(self.largest_share, self.running[market] * (kind.vcpus or 0) / self.vcpus)

    def result(self, hours: float) -> dict[str, Any]:
        return {
            "usd_per_useful_vcpu_hour": self.usd / self.useful if self.useful else None,
            "work_lost": self.lost / (self.lost + self.useful) if self.lost else 0,
            "usd": self.usd,
            "evictions": self.evictions,
            "filled": self.vcpu_hours / (self.vcpus * hours),
            "largest_share": self.largest_share,
        }


def _iso(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}"


def replay(
    changes: Sequence[Change],
    kinds: Mapping[str, Kind],
    vcpus: int,
    policy: Policy,
    since: float = -math.inf,
    until: float = math.inf,
) -> dict[str, Any]:
    types = sorted({change.market.type for change in changes})
    left_out = {n: why for n in types if (why := kinds[n].lack if n in kinds else "it is not in the table of types")}
    if not (usable := [change for change in changes if change.market.type not in left_out]):
        raise BadInput(f"No type has both prices and a whole row in the table. For {types[0]}, {left_out[types[0]]}.")
    begin, end = max(since, usable[0].at), min(until, changes[-1].at)
    if not policy.job_seconds <= end - begin <= MOST_DAYS * 86400:
        span = f"The prices run from {_iso(usable[0].at)} to {_iso(changes[-1].at)}"
        raise BadInput(f"{span}. A replay needs from one job's time to {MOST_DAYS} days of that.")

    markets, coming = _Markets(kinds), usable[::-1]
    fleets = {"default": _Fleet(policy, markets, vcpus)}
    fleets["hepcloud"] = _Fleet(replace(policy, name="hepcloud"), markets, vcpus)
    bound, cheapest, last = 0.0, 0.0, begin
    for now in [*(begin + STEP * number for number in range(math.ceil((end - begin) / STEP))), end]:
        while coming and coming[-1].at <= now:
            change = coming.pop()
            for fleet in fleets.values():
                fleet.before_change(*change)
            markets.change(*change)
            bound, last = bound + cheapest * (max(change.at, begin) - last), max(change.at, begin)
            cheapest = markets.cheapest()
        for fleet in fleets.values() if now < end else ():
            fleet.top_up(now)
    for fleet in fleets.values():
        for market in fleet.batches:
            fleet.finish(market, end, everything=True)

    flat = {
        "on_demand": min((kinds[m.type].on_demand or 0) / kinds[m.type].work for m in markets.trends),
        "bound": (bound + cheapest * (end - last)) / (end - begin),
    }
    return {
        "version": 1,
        "from": _iso(begin),
        "until": _iso(end),
        "markets": len(markets.trends),
        "left_out": left_out,
        "policies": {name: fleet.result((end - begin) / 3600) for name, fleet in fleets.items()}
        | {name: {"usd_per_useful_vcpu_hour": price, "work_lost": 0} for name, price in flat.items()},
    }
