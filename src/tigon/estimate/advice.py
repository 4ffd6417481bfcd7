"""One sentence on which policy to turn on."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

SHORT_WAIT_HOURS = 5 / 60
ENOUGH_MEMORY = 0.25  # of a node's


def _quartile(row: Mapping[str, Any], figure: str, name: str) -> float | None:
    found: float | None = row[figure] and row[figure][name]
    return found


def recommendation(rows: Sequence[Mapping[str, Any]], total: float | None, node_gib: float | None) -> str:
    """It judges the largest request that is at most half the machine, by what holds three times in four."""
    if not (known := [row for row in rows if row["cancel_lost_node_hours"]]):
        return f"No policy can be judged, since {rows[0]['reasons']['cancel_lost_node_hours']}."
    row = [known[0], *(row for row in known if row["nodes"] <= (total or 0) / 2)][-1]
    wait, free = _quartile(row, "drain_wait_hours", "p75"), _quartile(row, "pause_free_gib", "p25")
    lost = f"{row['cancel_lost_node_hours']['p75']:,.1f} node-hours"
    instead = "" if wait is None else f", where draining takes up to {wait:,.1f} h"
    if wait is not None and wait <= SHORT_WAIT_HOURS:
        waits = f"waits at most {math.ceil(wait * 60)} min" if wait else "finds its nodes free"
        policy, why = "drain", f"such a job {waits}, and no other is disturbed"
    elif free is not None and node_gib and free >= ENOUGH_MEMORY * node_gib:
        policy = "auto"
        why = f"pausing leaves {free:,.1f} GiB a node or more and cancelling loses at most {lost}{instead}"
    else:
        policy, why = "cancel", f"it loses at most {lost}{instead}"
        why += "" if free is None else f", and pausing may leave only {free:,.1f} GiB a node"
    size = f"{row['nodes']:,} node{'s' if row['nodes'] > 1 else ''}"
    return f"For up to {size}, use `policy: {policy}`, since three times in four {why}."
