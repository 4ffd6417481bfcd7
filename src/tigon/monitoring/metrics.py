"""What Prometheus asks a controller: the cluster's metrics, and where its nodes are."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tigon.base import web
from tigon.host.cluster_settings import Settings
from tigon.kit.boots import Boots
from tigon.realtime import ledger
from tigon.slurm import pair
from tigon.slurm.commands import SlurmError
from tigon.slurm.nodes import Power
from tigon.slurm.nodes import read as read_nodes

from . import survey

_CONDITIONS = ("idle", "busy", "starting", "off", "maintenance", "drained", "sick", "down", "invalid", "failed")
_POOL_STATES = ("open", "set aside", "stopped")


def _gauge(name: str, meaning: str, labels: str, samples: Iterable[tuple[Any, ...]]) -> GaugeMetricFamily:
    """Each sample has its labels' values, and then its own."""
    family = GaugeMetricFamily(f"tigon_{name}", meaning, labels=labels.split())
    for *values, number in samples:
        family.add_metric(values, number)
    return family


def _one(name: str, meaning: str, number: float) -> GaugeMetricFamily:
    return _gauge(name, meaning, "", [(number,)])


def families(seen: Mapping[str, Any]) -> Iterator[Metric]:
    yield _one("controller_running", "Whether slurmctld runs here.", seen["controller"]["running"])
    yield _one("controller_active", "Whether it is in control, and answers.", "nodes" in seen)
    if "nodes" not in seen:
        return
    jobs, partitions, nodes, roll = seen["jobs"], seen["partitions"], seen["nodes"], seen["roll"] or {}
    usual = {"pending": 0, "running": 0}
    counts = ((name, *each) for name in partitions for each in (usual | jobs["counts"].get(name, {})).items())
    yield _gauge("jobs", "Jobs in the queue.", "partition state", counts)
    yield _gauge("vm_jobs", "Jobs that ask for a VM.", "state", (usual | jobs["vms"]).items())
    for key, meaning in (("longest", "of a job that could start"), ("median", "that the running jobs have had")):
        waits = ((name, jobs[f"{key}_wait"].get(name, 0)) for name in partitions)
        yield _gauge(f"{key}_wait_seconds", f"The {key} wait {meaning}.", "partition", waits)
    cpus = ((name, *each) for name, partition in partitions.items() for each in partition["cpus"].items())
    yield _gauge("partition_cpus", "CPUs.", "partition state", cpus)
    yield _gauge("partition_up", "Whether it starts jobs.", "partition", ((n, p["up"]) for n, p in partitions.items()))
    conditions = Counter(node["condition"] for node in nodes.values())
    yield _gauge("nodes", "Nodes.", "condition", ((name, conditions[name]) for name in _CONDITIONS))
    shut = ((name, n["condition"], n["reason"], 1) for name, n in nodes.items() if n["condition"] in _CONDITIONS[5:])
    yield _gauge("node_out_of_service", "A node that takes no jobs.", "node condition reason", shut)
    yield _one("accounting_up", "Whether slurmdbd answers.", seen["database"])
    yield _one("accounting_unsent", "Records that wait for the database.", seen["unsent"])
    yield _one("backup_timestamp_seconds", "When the last backup was taken, or 0.", seen["backed_up"] or 0)
    yield _one("outdated_nodes", "Running nodes that have not their pool's image.", len(seen["outdated"]))
    states = ((state, roll.get("state") == state) for state in ("rolling", "stopped"))
    yield _gauge("roll", "Whether a change of image is in this state.", "state", states)
    if seen["cloud"]:
        yield from _cloud(seen["cloud"])
        yield from _market(seen["cloud"].get("market") or {})
    yield from _realtime(seen.get("realtime"))


def _counter(name: str, meaning: str, label: str, samples: Mapping[str, float]) -> CounterMetricFamily:
    family = CounterMetricFamily(f"tigon_realtime_{name}", meaning, labels=[label])
    for value, number in samples.items():
        family.add_metric([value], number)
    return family


def _realtime(seen: Mapping[str, Any] | None) -> Iterator[Metric]:
    """They are there, and zero, on a cluster with no real-time jobs."""
    seen = seen or ledger.totals([]) | {"up": True, "waiting": {}}
    yield _one("realtime_silent", "Whether the service for real-time jobs has stopped making passes.", not seen["up"])
    yield _one("realtime_waiting_seconds", "The longest present wait.", max(seen["waiting"].values(), default=0))
    by = {"tigon": seen["started"] - seen["by_fallback"], "slurm": seen["by_fallback"]}
    yield _counter("jobs", "Real-time jobs that started, by who found their nodes.", "by", by)
    waits = CounterMetricFamily("tigon_realtime_wait_seconds", "What those jobs waited.", seen["wait_seconds"])
    yield from (waits, _counter("victims", "Jobs that made way for them.", "fate", seen["victims"]))
    costs = {kind: seen[f"{kind}_node_hours"] for kind in ("lost", "paused", "idle")}
    yield _counter("node_hours", "What they cost.", "kind", costs)


def _cloud(cloud: Mapping[str, Any]) -> Iterator[GaugeMetricFamily]:
    pools = cloud["pools"].items()
    nodes = ((name, *each) for name, pool in pools for each in pool["counts"].items())
    yield _gauge("cloud_nodes", "Cloud nodes.", "pool state", nodes)
    states = ((name, state, pool["state"] == state) for name, pool in pools for state in _POOL_STATES)
    yield _gauge("cloud_pool", "Whether the pool is in this state.", "pool state", states)
    yield _gauge("cloud_up", "Whether it answers.", "cloud", ((n, c["answers"]) for n, c in cloud["clouds"].items()))
    yield _one("reconciler_up", "Whether the reconciler has lately made a pass.", not cloud["stale"])


def _market(market: Mapping[str, Any]) -> Iterator[Metric]:
    """The cluster's own figures have the empty account."""
    yield _one("cloud_ledger_up", "Whether the cost ledger can be read.", not market.get("error"))
    for name, key, meaning in (
        ("spent_dollars", "spent_usd", "What bought nodes have cost in this month."),
        ("promised_dollars", "promised_usd", "What they may yet cost in it, by their jobs' limits."),
        ("hourly_dollars", "usd_per_hour", "What they cost in an hour."),
        ("monthly_cap_dollars", "per_month", "The cap for a month."),
        ("hourly_cap_dollars", "per_hour", "The cap for an hour."),
    ):
        samples = ((each["account"] or "", each[key]) for each in market.get("budget", ()) if each[key] is not None)
        yield _gauge(f"cloud_{name}", meaning, "account", samples)
    for name, meaning in (
        ("instance_seconds", "The time of bought nodes."),
        ("idle_seconds", "The part of it that no job used."),
        ("lost_core_seconds", "Work that evictions have lost."),
        ("evictions", "Nodes that the cloud took back."),
    ):
        family = CounterMetricFamily(f"tigon_cloud_{name}", meaning, labels=["pool"])
        for pool, totals in market.get("totals", {}).items():
            family.add_metric([pool], totals[name])
        yield family


def text(seen: Mapping[str, Any]) -> bytes:
    class Cluster(Collector):
        def collect(self) -> Iterator[Metric]:
            return families(seen)

    (registry := CollectorRegistry()).register(Cluster())
    return generate_latest(registry)


def answer(given: Settings, boots: Boots, caller: str, path: str) -> web.Answer:
    if path == "/metrics":
        return 200, "text/plain; version=0.0.4", text(survey.survey(given, boots))
    if path != "/nodes":
        return web.refusal(404, "There are /metrics and /nodes.")
    try:
        shown = read_nodes() if pair.running() and pair.is_active() else {}
    except SlurmError as error:
        return web.refusal(503, str(error))
    targets = [
        {"targets": [f"{node.address}:9100"], "labels": {"instance": name}}
        for name, node in shown.items()
        if name not in given.service_hosts and node.power is Power.ON
    ]
    return 200, "application/json", json.dumps(targets).encode()
