"""What the inventory says of a pool that is bought, and of the budget."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .engine import Kind, Market, Policy

CLUSTER = ""  # the name of its caps, beside the accounts'


@dataclass(frozen=True)
class Terms:
    cpus: int
    kinds: Mapping[str, Kind]
    markets: tuple[Market, ...]
    policy: Policy = field(default_factory=Policy)
    buy: str = "spot"
    stated: Mapping[str, float] = field(default_factory=dict)  # spot prices that the cloud does not publish
    idle_seconds: float = 300
    orphan_seconds: float = 1800
    disk_price: float = 0  # for an hour
    gib_price: float = 0
    zone_gib_price: float = 0
    data: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Terms":
        """A node has the pool's vCPUs, however many its type has."""
        types = given["types"].items()
        return cls(
            kinds={name: Kind(given["cpus"], each["on_demand"], each["performance"]) for name, each in types},
            markets=tuple(Market(*each) for each in given["markets"]),
            policy=Policy(given["policy"], given["job_time"], given["max_share"]),
            stated={name: each["spot"] for name, each in types if each["spot"]},
            **{key: given[key] for key in ("cpus", "buy", "idle_seconds", "orphan_seconds", "disk_price", "gib_price")},
            zone_gib_price=given.get("zone_gib_price", 0.01),  # a rollback may put back a plan without it
            data=given["data"],
        )


@dataclass(frozen=True)
class Budget:
    caps: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    above: Mapping[str, list[str]] = field(default_factory=dict)  # for an account, those with caps that it counts for
    own_core_hour: float | None = None

    def payers(self, account: str) -> list[str]:
        return [CLUSTER, *self.above.get(account, ())]

    def cap(self, payer: str, period: str) -> float | None:
        return self.caps.get(payer, {}).get(period)
