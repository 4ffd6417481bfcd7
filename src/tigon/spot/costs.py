"""What `tigon cloud costs` and `explain` show. Keys of the JSON are only ever added."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .budget import dollars
from .cost_ledger import AMOUNTS, AMOUNTS_USD

GROUPS = ("day", "account", "pool")


def _figures(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    sums = {name: sum(row[name] for row in rows) for name in (*AMOUNTS, *AMOUNTS_USD)}
    usd, useful = (
        sum(sums[name] for name in AMOUNTS_USD),
        max(sums["core_seconds"] - sums["lost_core_seconds"], 0) / 3600,
    )
    return {
        "usd": usd,
        **{name: sums[name] for name in AMOUNTS_USD},
        "instance_hours": sums["instance_seconds"] / 3600,
        "idle_instance_hours": sums["idle_seconds"] / 3600,
        "useful_core_hours": useful,
        "lost_core_hours": sums["lost_core_seconds"] / 3600,
        "evictions": round(sums["evictions"]),
        "usd_per_useful_core_hour": usd / useful if useful else None,
    }


def report(days: Sequence[Mapping[str, Any]], by: Iterable[str], own_core_hour: float | None) -> dict[str, Any]:
    keys = [key for key in GROUPS if key in set(by)]
    groups = defaultdict(list)
    for row in days:
        groups[tuple(row[key] for key in keys)].append(row)
    return {
        "version": 1,
        "by": keys,
        "rows": [dict(zip(keys, names, strict=True)) | _figures(rows) for names, rows in sorted(groups.items())],
        "total": _figures(days),
        "own_usd_per_core_hour": own_core_hour,
    }


def budget_lines(market: Mapping[str, Any]) -> Iterator[str]:
    if market.get("error"):
        yield f"NOTHING IS BOUGHT: {market['error']}"
    for each in market.get("budget", ()):
        month, hour = (
            f" of {dollars(each[key])}" if each[key] is not None else "" for key in ("per_month", "per_hour")
        )
        yield (
            f"{'Account ' + each['account'] if each['account'] else 'The cluster'}: {dollars(each['spent_usd'])} spent"
            f" and {dollars(each['promised_usd'])} promised{month} this month,"
            f" at {dollars(each['usd_per_hour'])}{hour} an hour"
        )


def reason(pool: Mapping[str, Any], row: Mapping[str, Any]) -> str:
    """Why a market is, or is not, where the next node goes."""
    rows = pool["markets"]
    chosen = next((index for index, each in enumerate(rows) if each["next"]), None)
    if row["why_not"] or row["next"]:
        return str(row["why_not"] or "the next node goes here")
    if not row["spot"] and (chosen is None or rows[chosen]["spot"]):
        return "only when spot prices are known, and no spot instance can be had"
    if chosen is not None and rows.index(row) < chosen:
        return f"it has its {pool['max_share']:.0%} of the pool"
    return "its figure of merit is higher" if pool["policy"] == "hepcloud" and row["spot"] else "useful work costs more"
