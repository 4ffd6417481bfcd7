"""An estimate as one page that needs no other file."""

import base64
import io
from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from . import words

_CHARTS = [
    ("Draining: the wait", "hours", {"drain_wait_hours": ""}),
    ("Draining: nodes left idle", "node-hours", {"drain_idle_node_hours": ""}),
    (
        "Cancelling: work lost",
        "node-hours",
        {"cancel_lost_node_hours": "least loss", "cancel_youngest_lost_node_hours": "youngest first"},
    ),
    ("Pausing: memory left on a node", "GiB", {"pause_free_gib": ""}),
]
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem }
.advice { font-size: 1.2rem; border-left: 4px solid #0072b2; padding-left: 1rem }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 1.5rem }
figure { margin: 0 } figcaption { font-weight: 600 } img { width: 100% } .table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #ddd } td { white-space: nowrap }
"""


def _chart(made: Mapping[str, Any], title: str, unit: str, series: Mapping[str, str]) -> str:
    rows = made["rows"]
    if not any(row[name] for row in rows for name in series):
        return f"<p>Not known: {escape(rows[0]['reasons'][next(iter(series))])}.</p>"
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes, nodes = figure.subplots(), [row["nodes"] for row in rows]
    for (name, label), colour, form in zip(series.items(), ("#0072b2", "#d55e00"), ("o-", "s--"), strict=False):
        low, median, high = (
            np.array([row[name] and row[name][key] for row in rows], float) for key in ("p25", "median", "p75")
        )
        spread = np.nan_to_num([median - low, high - median]).clip(0)
        axes.errorbar(nodes, median, spread, fmt=form, color=colour, label=label, capsize=3, markersize=4)
    axes.set_xscale("log", base=2)
    shown = nodes[:: len(nodes) // 9 + 1]
    axes.set_xticks(shown, [f"{count:,}" for count in shown])
    axes.minorticks_off()
    axes.set(xlabel="nodes requested", ylabel=unit, ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    if len(series) > 1:
        axes.legend(frameon=False)
    figure.savefig(drawn := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    source = base64.b64encode(drawn.getvalue()).decode()
    return f'<img alt="{title}, by the size of the request" src="data:image/svg+xml;base64,{source}">'


def page(made: Mapping[str, Any], name: str) -> str:
    def each(tag: str, texts: Any) -> str:
        return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)

    charts = (f"<figure><figcaption>{chart[0]}</figcaption>{_chart(made, *chart)}</figure>" for chart in _CHARTS)
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>The cost of real-time jobs: {escape(name)}</title><style>{_STYLE}</style>
<h1>The cost of real-time jobs: {escape(name)}</h1>
<p class="advice">{escape(made["recommendation"].replace("`", ""))}</p>
<p>Each point is the median over the sampled times, and its bar spans the quartiles.</p>
<div class="charts">{"".join(charts)}</div>
<h2>{words.TITLE}</h2>
<div class="table"><table><tr>{each("th", words.HEADINGS)}</tr>
{"".join(f"<tr>{each('td', row)}</tr>" for row in words.table(made))}</table></div>
<h2>What was read</h2>
<ul>{each("li", [*words.basis(made), *words.caveats(made)])}</ul>
</html>
"""
