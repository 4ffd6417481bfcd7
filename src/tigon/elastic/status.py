"""What `tigon cloud status` shows. Keys of the JSON are only ever added."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tigon.base.files import write
from tigon.base.nodelist import fold
from tigon.slurm.nodes import Node, Power
from tigon.spot.costs import budget_lines

from .ledger import Ledger
from .model import Standing, World
from .table import closure

STALE_SECONDS = 120


def _state(node: Node) -> str:
    if node.held:
        return "held"
    if node.power is Power.ON:
        return "busy" if node.busy else "idle" if node.works else "failing"
    return "withheld" if node.power is Power.OFF and node.shut else node.power.value


def report(world: World, ledger: Ledger) -> dict[str, Any]:
    pools = {}
    for name, pool in world.pools.items():
        states = defaultdict(list)
        for node in pool.nodes:
            states[_state(world.nodes[node]) if node in world.nodes else "unknown"].append(node)
        standing, why = world.standings.get(name, Standing()), closure(world, pool)
        pools[name] = {
            "cloud": pool.cloud,
            "flavour": pool.flavour,
            "state": "stopped" if standing.stopped and why else "set aside" if why else "open",
            "reason": why,
            "refusals": standing.refusals,
            "failed_boots": standing.failed_boots,
            "nodes": {state: fold(names) for state, names in states.items()},
            "counts": {state: len(names) for state, names in states.items()},
        }
    clouds: dict[str, Any] = {
        name: {"answers": True, "servers": len(found), "error": world.partly.get(name, "")}
        for name, found in world.servers.items()
    }
    clouds |= {name: {"answers": False, "servers": None, "error": each.error} for name, each in world.silences.items()}
    return {"version": 1, "at": world.now, "pools": pools, "clouds": clouds, "events": ledger.events(20)}


def save(folder: Path, world: World, ledger: Ledger, market: dict[str, Any] | None = None) -> None:
    write(folder / "status.json", json.dumps(report(world, ledger) | {"market": market}), 0o644, sync=False)


def load(folder: Path, now: float) -> dict[str, Any]:
    path = folder / "status.json"
    saved: dict[str, Any] = (
        json.loads(path.read_text())
        if path.exists()
        else {"version": 1, "at": 0, "pools": {}, "clouds": {}, "events": []}
    )
    return dict(saved, stale=now - saved["at"] > STALE_SECONDS)


def lines(saved: dict[str, Any]) -> Iterator[str]:
    def clock(at: float) -> str:
        return time.strftime("%d %b %H:%M:%S", time.localtime(at))

    if saved["stale"]:
        since = f"since {clock(saved['at'])}" if saved["at"] else "yet"
        yield f"The reconciler has made no pass {since}. On the controller, see: journalctl -u tigon-cloud"
    for name, cloud in saved["clouds"].items():
        if not cloud["answers"]:
            yield f"Cloud {name}: DOES NOT ANSWER: {cloud['error']}"
        else:
            yield f"Cloud {name}: {cloud['servers']} server(s)" + (f", but {cloud['error']}" if cloud["error"] else "")
    yield from budget_lines(saved.get("market") or {})
    for name, pool in saved["pools"].items():
        how = pool["reason"].removeprefix(f"pool {name} is ") or "open"
        yield f"Pool {name} ({pool['flavour']} in {pool['cloud']}): {how}"
        yield from (f"  {state:<9} {pool['counts'][state]:>5}  {nodes}" for state, nodes in pool["nodes"].items())
        if pool["failed_boots"]:
            yield "  To see why a boot failed: tigon cloud console NODE"
        if pool["state"] == "stopped":
            yield f"  To start it again: tigon cloud resume {name}"
    yield from ["Latest events:"] if saved["events"] else []
    yield from (f"  {clock(event['at'])}  {event['node']}: {event['what']}" for event in saved["events"][-10:])
