"""What a change would do to the running cluster, as `tigon plan --diff --json` prints it. Keys are only ever added."""

from collections.abc import Iterator, Mapping
from typing import Any

from tigon.base.nodelist import fold

from .transition import Job, Transition


def forecast(change: Transition) -> dict[str, Any]:
    old, new = change.current, change.wanted
    nodes = {name: _differences(old.nodes[name].values, n.values) for name, n in new.nodes.items() if name in old.nodes}
    alike: dict[str, list[str]] = {}
    for name, differences in nodes.items():
        if differences or name in change.reshaped:
            alike.setdefault(", ".join(differences) or "its devices", []).append(name)
    partitions = {}
    for name in (name for name in new.partitions if name in old.partitions):
        before, after = set(old.partitions[name].nodes), set(new.partitions[name].nodes)
        members = [f"{verb} {fold(n)}" for verb, n in (("gains", after - before), ("loses", before - after)) if n]
        if differences := members + _differences(old.partitions[name].values, new.partitions[name].values):
            partitions[name] = ", ".join(differences)
    settings = [{name: value for _, name, value in side.settings} for side in (old, new)]
    return {
        "version": 1,
        "running": change.live is not None,
        "nodes": {
            "added": fold(new.nodes.keys() - old.nodes.keys()),
            "removed": fold(change.leaving),
            "changed": {fold(names): how for how, names in alike.items()},
        },
        "partitions": {
            "added": [name for name in new.partitions if name not in old.partitions],
            "removed": change.closing,
            "changed": partitions,
        },
        "settings": _differences(*settings) if old.settings else [],
        "jobs": [
            {"id": job.id, "user": job.user, "state": job.state, "effect": "; ".join(effects)}
            for job in change.jobs
            if (effects := list(_effects(job, change)))
        ],
        "refusals": list(change.refusals()),
    }


def _differences(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [f"{k} {old.get(k, 'unset')} -> {new.get(k, 'unset')}" for k in {**old, **new} if old.get(k) != new.get(k)]


def _effects(job: Job, change: Transition) -> Iterator[str]:
    waits = job.state == "PENDING"
    if needed := fold(change.needs(job)):
        yield {
            "cancel": f"is cancelled, to free {needed}",
            "requeue": f"no longer requires {needed}" if waits else f"is requeued, to free {needed}",
            None: f"requires {needed}, which stays drained while it waits"
            if waits
            else f"runs on, while {needed} drains",
        }[change.rules.evict]
    for name in (name for name in job.listed if name in change.closing):
        successor = change.rules.successors.get(name)
        if waits and successor:
            yield f"moves from {name} to {successor}"
        else:
            yield (
                f"is in {name}"
                if not successor and name in job.partitions
                else f"runs on, and {name} stays until it ends"
            )
    if waits:
        there = [change.wanted.partitions[name] for name in job.partitions if name in change.wanted.partitions]
        had = any(change.current.partitions[name].nodes for name in job.partitions if name in change.current.partitions)
        if had and len(there) == len(job.partitions) and not any(partition.nodes for partition in there):
            yield "stays queued in a partition with no nodes"


def people_sentences(report: Mapping[str, Any]) -> list[str]:
    signs = (("+", "added"), ("-", "removed"))
    return [
        *(f"{sign} account {name}" for sign, key in signs for name in report["accounts"][key]),
        *(
            f"~ account {old} is now {new}, which takes over its usage"
            for old, new in report["accounts"]["renamed"].items()
        ),
        *(f"{sign} user {name}" for sign, key in signs for name in report["users"][key]),
        *(f"~ {step}" for step in report["policy"]),
    ]


def sentences(report: dict[str, Any]) -> list[str]:
    nodes, partitions = report["nodes"], report["partitions"]
    return [
        *(f"{verb} nodes {nodes[key]}" for verb, key in (("+", "added"), ("-", "removed")) if nodes[key]),
        *(f"~ nodes {names}: {how}" for names, how in nodes["changed"].items()),
        *(f"{verb} partition {name}" for verb, key in (("+", "added"), ("-", "removed")) for name in partitions[key]),
        *(f"~ partition {name}: {how}" for name, how in partitions["changed"].items()),
        *(f"~ {setting}" for setting in report["settings"]),
        *(f"! job {job['id']} ({job['user']}, {job['state'].lower()}) {job['effect']}" for job in report["jobs"]),
    ]
