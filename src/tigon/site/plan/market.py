"""What follows from a pool's `market` and from the budget."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from ..cluster import Cluster
from ..schema.clouds import Offered, Survey
from ..schema.market import InstanceType, Market
from ..schema.site import Pool

_HOURS_IN_A_MONTH = 730


def node_size(market: Market, offered: Mapping[str, Offered]) -> Offered | None:
    """Slurm must know a node's size before its type is chosen, so it is what every type has."""
    if not (sizes := [offered[name] for name in market.types if name in offered]):
        return None
    vcpus, ram = min(size.vcpus for size in sizes), min(size.ram_mib for size in sizes)
    # A node is replaced when its flavour changes, and so it is when its data set does.
    data = market.data and market.data.source and f"{market.data.source} {market.data.path}"
    name = f"{vcpus}cpu-{ram}m" + (f"-{hashlib.sha256(data.encode()).hexdigest()[:6]}" if data else "")
    threads = math.gcd(vcpus, *(size.threads_per_core for size in sizes))
    return Offered(id=name, vcpus=vcpus, ram_mib=ram, threads_per_core=threads, gpus=sizes[0].gpus)


def weight(cluster: Cluster, pool: Pool) -> int | None:
    """The site's own nodes first, then a community cloud's, then those that are bought."""
    pools = cluster.site.pools.values()
    if pool.weight is not None or not pool.cloud or not any(each.market for each in pools):
        return pool.weight
    before = (each for each in pools if not each.cloud or (pool.market and not each.market))
    return 1 + max((weight(cluster, each) or 1 for each in before), default=1)


def _lack(kind: str, market: Market, values: InstanceType) -> str:
    needed = ["performance", "on_demand", *(["spot"] if kind == "gce" and market.buy == "spot" else [])]
    return " or ".join(key for key in needed if not getattr(values, key))


def warnings(cluster: Cluster) -> Iterator[str]:
    site = cluster.site
    markets = {name: (site.clouds[p.cloud].kind, p.market) for name, p in site.pools.items() if p.cloud and p.market}
    if markets and site.budget.per_hour is None and site.budget.per_month is None:
        yield "Nothing caps what the cluster spends: set cluster_budget.per_month or per_hour."
    for name, (kind, market) in markets.items():
        for each, values in market.types.items():
            if lack := _lack(kind, market, values):
                yield f"cluster_pools.{name}.market.types.{each} has no {lack}, so it is never bought."


def terms(cluster: Cluster, pool: Pool, survey: Survey) -> dict[str, Any]:
    """What the reconciler buys by."""
    assert pool.cloud
    assert pool.market
    cloud, market, size = cluster.site.clouds[pool.cloud], pool.market, node_size(pool.market, survey.flavours)
    assert size
    return market.model_dump(include={"types", "buy", "policy", "max_share", "job_time"}) | {
        "cpus": size.vcpus,
        "markets": [
            [name, zone]
            for name in market.types
            for zone in survey.zones[name]
            if zone in market.zones or not market.zones
        ],
        "idle_seconds": pool.idle_time,
        "orphan_seconds": cloud.orphan_time,
        "disk_price": math.ceil(cloud.disk / 1024) * cloud.rates.disk / _HOURS_IN_A_MONTH,
        "gib_price": cloud.rates.transfer,
        "zone_gib_price": cloud.rates.zone_transfer,
        "data": market.data and market.data.model_dump() | {"cloud": market.data.cloud or pool.cloud},
    }


def budget(cluster: Cluster) -> dict[str, Any]:
    """The cluster's caps have the empty name."""
    given, keys = cluster.site.budget, {"per_hour", "per_month"}
    above = {name: [each for each in cluster.lineage(name) if each in given.accounts] for name in cluster.accounts}
    return {
        "caps": {name: caps.model_dump(include=keys) for name, caps in {"": given, **given.accounts}.items()},
        "above": {name: capped for name, capped in above.items() if capped},
        "own_core_hour": given.own_core_hour,
    }
