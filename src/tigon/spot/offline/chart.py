"""A chart of what each day cost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from matplotlib import dates
from matplotlib.figure import Figure

from .. import costs

_MOST_NAMES = 9


def draw(days: Sequence[Mapping[str, Any]], by: str, own_core_hour: float | None, path: Path) -> None:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    spend, unit = figure.subplots(2, 1, sharex=True, height_ratios=[2, 1])
    largest = sorted(costs.report(days, [by], None)["rows"], key=lambda row: -row["usd"])[:_MOST_NAMES]
    names = {row[by]: row[by] or "(no job)" for row in largest}
    merged = [{**row, by: names.get(row[by], "(others)")} for row in days]
    stacked, series = defaultdict[str, float](float), defaultdict(list)
    for row in costs.report(merged, ["day", by], None)["rows"]:
        series[row[by]].append((date.fromisoformat(row["day"]), row["usd"], stacked[row["day"]]))
        stacked[row["day"]] += row["usd"]
    bars = [spend.bar(*list(zip(*each, strict=True))[:2], bottom=[e[2] for e in each]) for each in series.values()]
    spend.legend(bars, list(series), title=by.capitalize(), loc="upper left", bbox_to_anchor=(1, 1))
    spend.set(ylabel="US dollars", title="What the bought nodes cost each day")
    daily = [row for row in costs.report(days, ["day"], None)["rows"] if row["usd_per_useful_core_hour"]]
    cents = [100 * row["usd_per_useful_core_hour"] for row in daily]
    unit.plot([date.fromisoformat(row["day"]) for row in daily], cents, "o-", color="black", label="Bought")
    if own_core_hour:
        unit.axhline(100 * own_core_hour, linestyle="--", color="grey", label="The site's own")
    unit.legend(loc="upper left", bbox_to_anchor=(1, 1))
    unit.set(ylabel="US cents per\nuseful core-hour", ylim=(0, 1.15 * max([*cents, 100 * (own_core_hour or 0.001)])))
    span = (date.fromisoformat(max(stacked)) - date.fromisoformat(min(stacked))).days
    unit.xaxis.set_major_locator(dates.DayLocator(interval=span // 8 + 1))  # type: ignore[no-untyped-call]
    unit.xaxis.set_major_formatter(dates.DateFormatter("%Y-%m-%d"))  # type: ignore[no-untyped-call]
    figure.savefig(path)
