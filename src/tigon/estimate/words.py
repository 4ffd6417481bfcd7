"""An estimate in words and cells, for the terminal and for the page."""

from collections.abc import Iterator, Mapping
from typing import Any

TITLE = "Median (quartiles)"
_FIGURES = {
    "drain_wait_hours": "Drain: wait, h",
    "drain_idle_node_hours": "Drain: idle, node-h",
    "cancel_lost_node_hours": "Cancel least: lost, node-h",
    "cancel_youngest_lost_node_hours": "Cancel youngest: lost, node-h",
    "pause_free_gib": "Pause: left, GiB",
}
HEADINGS = ["Nodes", *_FIGURES.values()]
_SETTINGS = {"total_nodes": "Nodes", "cores_per_node": "Cores per node", "node_memory_gib": "GiB per node"}


def number(value: float | None) -> str:
    if value is None:
        return "?"
    return (
        f"{value:,.0f}" if value >= 99.5 or value == int(value) else f"{value:.1f}" if value >= 9.95 else f"{value:.2f}"
    )


def table(made: Mapping[str, Any]) -> list[list[object]]:
    def cell(found: Mapping[str, float | None] | None) -> str:
        if not found or len(set(found.values())) == 1:
            return number(found["median"] if found else None)
        return f"{number(found['median'])} ({number(found['p25'])} to {number(found['p75'])})"

    return [[f"{row['nodes']:,}", *(cell(row[name]) for name in _FIGURES)] for row in made["rows"]]


def reading(made: Mapping[str, Any]) -> Iterator[str]:
    others = {"steps": made["steps"], "jobs in other partitions": made["other_partitions"]}
    besides = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    yield f"Read {made['jobs']:,} job{'s' if made['jobs'] > 1 else ''}{besides} ({made['form']})."
    if made["skipped"]:
        yield "Skipped rows: " + ", ".join(f"{count:,} {cause}" for cause, count in made["skipped"].items()) + "."
    for name, source in made["sources"].items():
        yield f"{_SETTINGS[name]}: {number(made[name])} ({source})."


def basis(made: Mapping[str, Any]) -> Iterator[str]:
    yield from reading(made)
    how = "as given" if made["seed"] is None else f"at random with seed {made['seed']}"
    yield f"Times: {made['samples']:,} {how}, from {made['from']} to {made['until']}."


def caveats(made: Mapping[str, Any]) -> Iterator[str]:
    yield from made["notes"]
    unknown: dict[str, dict[str, None]] = {}
    for name, why in (each for row in made["rows"] for each in row["reasons"].items()):
        unknown.setdefault(why, {})[name.partition("_")[0]] = None
    yield from (f"? for {', '.join(policies)}: {why}." for why, policies in unknown.items())
