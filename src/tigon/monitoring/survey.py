"""How the cluster is just now, as one controller sees it. `tigon status` and the metrics are both made from this."""

import contextlib
import json
import socket
import time
import urllib.request
from collections import Counter
from typing import Any

from tigon.base.programs import attempt
from tigon.elastic import places, status
from tigon.failover import fencing
from tigon.host.cluster_settings import Settings
from tigon.kit.boots import Boots
from tigon.netboot import admission
from tigon.realtime import model as realtime
from tigon.realtime.ledger import Ledger
from tigon.site.slurm_settings import POWER_PARTITION
from tigon.slurm import backup_timer, jobs, pair, partitions, snapshot
from tigon.slurm.commands import SlurmError
from tigon.slurm.nodes import HEALTH, Node, Power
from tigon.slurm.nodes import read as read_nodes

_SECONDS = 20


def condition(node: Node) -> str:
    """One word. Those from `sick` on mean that it ought to take jobs and does not."""
    if node.reason.startswith(HEALTH) and node.shut:
        return "sick"
    if "INVALID_REG" in node.flags:
        return "invalid"
    if node.held:
        return "drained"
    if node.power is not Power.ON:
        return "starting" if node.power is Power.STARTING else "off"
    if node.flags & {"NOT_RESPONDING", "DOWN", "UNKNOWN"}:
        return "down"
    if node.shut:
        return "drained" if "CLOUD" in node.flags else "failed"
    return "busy" if node.busy else "maintenance" if "MAINTENANCE" in node.flags else "idle"


def controller() -> dict[str, Any]:
    held = fencing.HELD_BACK.read_text() if fencing.HELD_BACK.exists() else ""
    runs = pair.running()
    return {"name": socket.gethostname(), "running": runs, "active": runs and pair.is_active(), "held_back": held}


def survey(given: Settings, boots: Boots) -> dict[str, Any]:
    """Only the active controller says more than how it is itself."""
    seen: dict[str, Any] = {"at": time.time(), "controller": controller()}
    if not seen["controller"]["active"]:
        return seen
    try:
        nodes = read_nodes()
        seen |= {"partitions": _partitions(), "jobs": _jobs(seen["at"])}
    except SlurmError as error:
        return seen | {"error": str(error)}
    stored, noted = boots.read(), pair.kept("backup.json")
    images = {name: stored["pools"].get(name, pool)["image"] for name, pool in given.pools.items()}
    last = {name: boots.last(name) for name in given.pool_of if name in nodes and nodes[name].power is Power.ON}
    return seen | {
        "nodes": {name: {"condition": condition(node), "reason": node.reason} for name, node in nodes.items()},
        "database": attempt(["sacctmgr", "ping"], timeout=5)[0],
        "unsent": snapshot.unsent() or 0,
        "cloud": status.load(places.RUN, seen["at"]) if any(p["cloud"] for p in given.pools.values()) else None,
        "realtime": _realtime(seen["at"]) if realtime.FILE.exists() else None,
        "roll": stored["roll"],
        "new_image": [name for name, pool in given.pools.items() if pool["image"] != images[name]],
        "outdated": [name for name, boot in last.items() if boot.at and boot.image != images[given.pool_of[name]]],
        "admission": admission.survey(given, admission.Records(boots.folder), [n for n in last if last[n].kit]),
        "unjoined": {name: boot.error for name, boot in last.items() if boot.error},
        "backed_up": json.loads(noted.read_text())["at"] if noted.exists() else None,
        "backup_timer": backup_timer.standing(),
    }


def _realtime(now: float) -> dict[str, Any]:
    report, silent = Ledger().report(), now - (realtime.ALIVE.stat().st_mtime if realtime.ALIVE.exists() else 0)
    return {
        **report["totals"],
        "up": silent < 2 * realtime.Rule.read().fallback_after,
        "waiting": {
            j["job"]: now - j["asked"] for j in report["jobs"] if not (j["started"] or j["ended"] or j["held"])
        },
    }


def _partitions() -> dict[str, dict[str, Any]]:
    return {
        name: {"up": each.state == "up", "state": each.state, "cpus": dict(each.cpus)}
        for name, each in partitions.read("--all", timeout=_SECONDS).items()
        if not name.startswith(POWER_PARTITION)
    }


def _jobs(now: float) -> dict[str, Any]:
    """A job that names several partitions waits in each."""
    totals, counts, vms = Counter[str](), dict[str, Counter[str]](), Counter[str]()
    waiting, waited = dict[str, list[float]](), dict[str, list[float]]()
    for job in jobs.read("--array", timeout=_SECONDS):
        state = job.state.lower()
        totals[state] += 1
        if "tigon-vm" in job.features:
            vms[state] += 1
        for partition in job.partitions:
            counts.setdefault(partition, Counter())[state] += 1
            if state == "pending" and 0 < job.eligible < now and not job.reason.startswith("JobHeld"):
                waiting.setdefault(partition, []).append(now - job.eligible)
            elif state == "running" and job.start:
                waited.setdefault(partition, []).append(max(job.start - (job.eligible or now), 0))
    return {
        "totals": totals,
        "counts": counts,
        "vms": vms,
        "longest_wait": {name: max(waits) for name, waits in waiting.items()},
        "median_wait": {name: sorted(waits)[len(waits) // 2] for name, waits in waited.items()},
    }


def alerts(given: Settings) -> list[dict[str, Any]] | None:
    """Those that fire, or None if no Prometheus answers."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for address in given.monitors:
        with (
            contextlib.suppress(OSError, ValueError),
            direct.open(f"http://{address}/api/v1/alerts", None, 5) as answer,
        ):
            return [alert for alert in json.load(answer)["data"]["alerts"] if alert["state"] == "firing"]
    return None if given.monitors else []
