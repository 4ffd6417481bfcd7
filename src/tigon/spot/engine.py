"""Ranks markets, and places new nodes in them. Values in, values out: no clock and no network."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

HEPCLOUD_BID, HEPCLOUD_MARKETS = 0.25, 10

_PRICE_MEMORY, _EVICTION_MEMORY = 2 * 3600, 3 * 86400  # in which the past's weight falls to 1/e
_REFUSAL_COST = 0.1  # a market that has lately been full is likely to be so again


class Market(NamedTuple):
    type: str
    zone: str


class Kind(NamedTuple):
    """An instance type. Prices are for one instance and one hour."""

    vcpus: int | None
    on_demand: float | None
    performance: float | None = 1  # of one vCPU

    @property
    def lack(self) -> str:
        missing = {"number of vCPUs": self.vcpus, "on-demand price": self.on_demand, "benchmark": self.performance}
        return next((f"it has no {name}" for name, value in missing.items() if not value), "")

    @property
    def work(self) -> float:
        return (self.vcpus or 0) * (self.performance or 0)


class Trend(NamedTuple):
    """What is remembered of a market."""

    at: float
    price: float
    mean: float
    evictions: float = 0  # recent times that it took its instances back, the older ones counting for less

    @classmethod
    def begun(cls, at: float, price: float) -> "Trend":
        return cls(at, price, price)

    def after(self, now: float, price: float, ceiling: float) -> "Trend":
        """A price above the on-demand one evicts all who are there, so it counts even if we were not."""
        weight = math.exp((self.at - now) / _PRICE_MEMORY)
        mean = self.mean * weight + min(self.price, ceiling) * (1 - weight)
        evictions = self.evictions * math.exp((self.at - now) / _EVICTION_MEMORY) + (self.price <= ceiling < price)
        return Trend(now, price, mean, evictions)


@dataclass(frozen=True)
class Policy:
    name: Literal["default", "hepcloud"] = "default"
    job_seconds: float = 4 * 3600
    max_share: float = 0.5  # of the fleet's vCPUs, in one market. HEPCloud's rule has none.

    def bid(self, kind: Kind) -> float | None:
        """None is no maximum, which a cloud takes for the on-demand price."""
        return HEPCLOUD_BID * (kind.on_demand or 0) if self.name == "hepcloud" else None


class Offer(NamedTuple):
    kind: Kind
    trend: Trend | None  # None where no price is known
    running: int = 0  # our instances
    refusals: float = 0  # recent ones, the older counting for less
    aside: str = ""  # why it is not to be asked just now


class Rank(NamedTuple):
    market: Market
    score: float  # lower is better, and infinite is never
    why_not: str = ""


def _rank(policy: Policy, market: Market, offer: Offer) -> Rank:
    kind, trend, running, refusals, aside = offer
    if kind.lack or aside or not trend or trend.price <= 0:
        return Rank(market, math.inf, kind.lack or aside or "it has no spot price")
    if (bid := policy.bid(kind)) is not None:
        # The slide multiplies by the margin, which would prefer the market that is nearest to an eviction.
        if (margin := bid - trend.price - 0.001) <= 0:
            return Rank(market, math.inf, "its price is above the bid")
        return Rank(market, (running + 1) / (100 * margin) * trend.price / kind.work)
    if trend.price > (kind.on_demand or 0):
        return Rank(market, math.inf, "its price is above the on-demand one")
    # With x evictions in a job's time, a job that starts again after each takes (e^x - 1) / x times as long.
    expected = min(trend.evictions / _EVICTION_MEMORY * policy.job_seconds / (kind.performance or 1), 50)
    waste = math.expm1(expected) / expected if expected else 1
    return Rank(market, (trend.price + trend.mean) / 2 * waste * (1 + _REFUSAL_COST * refusals) / kind.work)


def rank(policy: Policy, offers: Mapping[Market, Offer]) -> list[Rank]:
    """The best first. For the default policy, a score is the expected price of a useful vCPU-hour."""
    return sorted((_rank(policy, *each) for each in offers.items()), key=lambda each: (each.score, each.market))


def place(policy: Policy, offers: Mapping[Market, Offer], vcpus: int) -> Counter[Market]:
    """The new instances that bring the fleet to this many vCPUs, or as near as the markets allow."""
    lacking = vcpus - sum(offer.running * (offer.kind.vcpus or 0) for offer in offers.values())
    ranked = [each for each in rank(policy, offers) if not each.why_not]
    if policy.name == "hepcloud":
        return _spread(policy, offers, ranked[:HEPCLOUD_MARKETS], lacking)
    placed = Counter[Market]()
    for market, _, _ in ranked:
        size = offers[market].kind.vcpus or 1
        # A fleet too small to be divided may still have one instance in each.
        room = max(int(policy.max_share * vcpus // size), 1) - offers[market].running
        if (count := min(room, -(-lacking // size))) > 0:
            placed[market], lacking = count, lacking - count * size
    return placed


def _spread(policy: Policy, offers: Mapping[Market, Offer], ranked: Sequence[Rank], lacking: int) -> Counter[Market]:
    """Each instance raises its market's score."""
    placed, heap = Counter[Market](), [(each.score, each.market) for each in ranked]
    while heap and lacking > 0:
        offer = offers[market := heap[0][1]]
        placed[market] += 1
        lacking -= offer.kind.vcpus or 1
        fuller = offer._replace(running=offer.running + placed[market])
        heapq.heapreplace(heap, (_rank(policy, market, fuller).score, market))
    return placed
