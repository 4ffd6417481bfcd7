"""Where a pool's next node is bought. Values in, values out."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tigon.clouds.protocol import Purchase

from . import engine
from .engine import Market, Offer, Trend
from .terms import Terms

PRICES_LAST_SECONDS = 900
_LONGEST_BACK_OFF = 16
_REFUSAL_MEMORY = 2 * 3600


class Setback(NamedTuple):
    """A market's latest refusal or eviction."""

    at: float = 0
    recent: float = 0  # how many it has had, the older ones counting for less
    why: str = ""

    def weight(self, now: float) -> float:
        return self.recent * math.exp(min(self.at - now, 0) / _REFUSAL_MEMORY)

    def until(self, retry_seconds: float) -> float:
        return self.at + retry_seconds * min(2 ** round(min(self.recent, 9) - 1), _LONGEST_BACK_OFF)


class Pick(NamedTuple):
    purchase: Purchase
    price: float  # of an hour, with its disk


@dataclass
class Shelf:
    """One pool's markets, as they are just now."""

    terms: Terms
    trends: Mapping[Market, Trend]
    setbacks: Mapping[tuple[Market, bool], Setback]  # by whether it was a spot instance
    running: Counter[Market]  # spot instances
    retry_seconds: float
    now: float

    def _aside(self, market: Market, spot: bool) -> str:
        setback = self.setbacks.get((market, spot))
        return f"it is set aside: {setback.why}" if setback and self.now < setback.until(self.retry_seconds) else ""

    def _offers(self) -> dict[Market, Offer]:
        def offer(market: Market) -> Offer:
            trend, weight = self.trends.get(market), self.setbacks.get((market, True), Setback()).weight(self.now)
            fresh = trend if trend and self.now - trend.at < PRICES_LAST_SECONDS else None
            return Offer(self.terms.kinds[market.type], fresh, self.running[market], weight, self._aside(market, True))

        return {market: offer(market) for market in self.terms.markets if self.terms.buy != "on_demand"}

    def _on_demand(self) -> list[engine.Rank]:
        def rank(market: Market) -> engine.Rank:
            kind = self.terms.kinds[market.type]
            why_not = kind.lack or self._aside(market, False)
            return engine.Rank(market, math.inf if why_not else (kind.on_demand or 0) / kind.work, why_not)

        markets = self.terms.markets if self.terms.buy != "spot" else ()
        return sorted(map(rank, markets), key=lambda each: (each.score, each.market))

    def _unpriced(self) -> bool:
        """Prices that cannot be read are no reason to pay the full one."""
        offers = self._offers()
        return bool(offers) and not any(offer.trend for offer in offers.values())

    def next(self) -> Pick | None:
        terms, offers = self.terms, self._offers()
        if open_markets := sum(not each.why_not for each in engine.rank(terms.policy, offers)):
            fleet = sum(offer.running for offer in offers.values()) + 1
            # The cap gives way where too few markets are open to meet it.
            most = math.ceil(round(max(terms.policy.max_share, 1 / open_markets) * fleet, 6))
            for market in engine.place(
                replace(terms.policy, max_share=(most + 0.5) / fleet), offers, fleet * terms.cpus
            ):
                bid = terms.policy.bid(terms.kinds[market.type])
                return Pick(Purchase(*market, True, bid), self.trends[market].price + terms.disk_price)
        for market, _, why_not in self._on_demand()[:1]:
            if not why_not and not self._unpriced():
                return Pick(Purchase(*market, False), (terms.kinds[market.type].on_demand or 0) + terms.disk_price)
        return None

    def count(self, purchase: Purchase, change: int) -> None:
        self.running[Market(purchase.type, purchase.zone)] += change * purchase.spot

    def why_empty(self) -> str:
        if self._unpriced():
            return "its spot prices cannot be read"
        best = max(self.explained(), key=lambda row: "set aside" in row["why_not"], default=None)
        return (
            f"no market is open ({best['type']} in {best['zone']}: {best['why_not']})" if best else "it has no market"
        )

    def explained(self) -> list[dict[str, Any]]:
        offers, chosen = self._offers(), self.next()
        ranked = [(each, True) for each in engine.rank(self.terms.policy, offers)]
        rows = []
        for (market, score, why_not), spot in [*ranked, *((each, False) for each in self._on_demand())]:
            kind, trend = self.terms.kinds[market.type], offers[market].trend if spot else None
            rows.append(
                market._asdict()
                | {
                    "spot": spot,
                    "price": (trend.price if trend else None) if spot else kind.on_demand,
                    "performance": kind.performance,
                    "evictions": trend.evictions if trend else 0,
                    "refusals": self.setbacks.get((market, spot), Setback()).weight(self.now),
                    "running": self.running[market] if spot else None,
                    "score": None if why_not else score,
                    "why_not": why_not,
                    "next": bool(chosen and chosen.purchase[:3] == (*market, spot)),
                }
            )
        return rows
