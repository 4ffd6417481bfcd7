"""From what the files define to an inventory's groups and variables."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from tigon.base.nodelist import fold, short_name
from tigon.base.problems import Problem
from tigon.base.units import UNLIMITED, format_duration, parse_duration
from tigon.site.cluster import Inventory
from tigon.slurm.config.definitions import Definitions, Partition, expanded
from tigon.slurm.config.syntax import Line

from .notes import Notes
from .pools import pools
from .settings import carried

_HOOKS = {"prolog": "prolog", "epilog": "epilog", "taskprolog": "task_prolog"}
_DERIVED = {"clustername", "controlmachine", "controladdr", "grestypes", "topologyplugin"}
_PARTITION_PASSED = """AllowGroups Alternate CpuBind DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DenyAccounts
    DenyQos DisableRootJobs ExclusiveUser ExclusiveTopo GraceTime Hidden LLN MaxCPUsPerNode MaxCPUsPerSocket
    MaxMemPerCPU MaxMemPerNode OverSubscribe OverTimeLimit PreemptMode PriorityJobFactor PriorityTier RootOnly ReqResv
    SelectTypeParameters State TRESBillingWeights"""


@dataclass(frozen=True)
class Converted:
    inventory: Inventory
    scripts: dict[str, str]  # by their path in the inventory


def convert(
    found: Definitions,
    topology: Iterable[Line],
    script: Callable[[str], str | None],
    notes: Notes,
    problems: list[Problem],
) -> Converted:
    """`script` gives the text of a script that a setting names, if it is there."""
    first = {name.lower(): (place, value) for place, name, value in reversed(found.settings)}
    name = first.get("clustername", ("", "cluster"))[1].lower()
    controller, addresses = _controller(first, name, notes)
    for node, definition in found.nodes.items():
        address = definition.values.get("nodeaddr") or definition.values.get("nodehostname") or node
        if re.fullmatch(r"localhost|127\..*", address):
            notes.add(definition.place, f"the address {address}", "each node must be a host of its own")
        elif address != node:
            addresses[node] = address
        if "." in node:
            notes.add(definition.place, "a dot in a node's name", "its name in Slurm ends at the first dot")

    hooks: dict[str, list[str]] = {}
    scripts, rest = {}, []
    for place, key, value in found.settings:
        lua = key.lower() == "jobsubmitplugins" and value.lower() == "lua"
        kind, path = ("submit", "job_submit.lua") if lua else (_HOOKS.get(key.lower()), value)
        if kind and (text := script(path)):
            scripts[copy := f"files/{kind}-{len(hooks.get(kind, ())) + 1}-{path.rpartition('/')[2]}"] = text
            hooks.setdefault(kind, []).append(copy)
        elif key.lower() not in _DERIVED and (place, value) != first.get("slurmctldhost"):
            rest.append((place, key, value))

    pooled = pools(found, notes)
    members = {pool: names for pool, (_, names) in pooled.items()}
    defaults = [
        n for n, each in found.partitions.items() if each.values.get("default", "").lower() in ("yes", "1", "true")
    ]
    for other in defaults[:-1]:
        notes.add(found.partitions[other].place, "Default=YES", f"Slurm takes the last default, {defaults[-1]}")
    if found.partitions and not defaults:
        notes.add("", "having no default partition", "the first open partition with nodes became it")
    variables = {
        "cluster_name": name,
        "cluster_pools": {pool: keys for pool, (keys, _) in pooled.items()},
        "cluster_partitions": {
            key: _partition(each, members, found, notes, problems)
            | ({"default": True} if [key] == defaults[-1:] else {})
            for key, each in found.partitions.items()
        },
    }
    more = {"switches": _switches(topology, found, notes, problems), "hooks": hooks, "slurm": carried(rest, notes)}
    variables |= {f"cluster_{key}": value for key, value in more.items() if value}
    return Converted(Inventory(variables, {"controller": [controller], **members}, addresses), scripts)


def _controller(first: dict[str, tuple[str, str]], cluster: str, notes: Notes) -> tuple[str, dict[str, str]]:
    place, value = first.get("slurmctldhost") or first.get("controlmachine") or ("", "localhost")
    host, _, address = value.split(",")[0].rstrip(")").partition("(")
    address = address or first.get("controladdr", ("", host))[1]
    if host == "localhost":
        notes.add(place, "the controller localhost", f"it needs a name of its own, and got {cluster}-controller")
        return f"{cluster}-controller", {}
    return host, {host: address} if address not in (host, "localhost") else {}


def _partition(
    partition: Partition, members: dict[str, list[str]], found: Definitions, notes: Notes, problems: list[Problem]
) -> dict[str, Any]:
    values, inside = dict(partition.values), set(partition.nodes)
    whole = [pool for pool, names in members.items() if inside.issuperset(names)]
    keys: dict[str, Any] = {
        "pools": whole,
        "nodes": fold(map(short_name, inside.difference(*map(members.__getitem__, whole)))),
    }
    for ours, theirs in (("max_time", "maxtime"), ("default_time", "defaulttime")):
        try:
            text = values.pop(theirs, "none").lower()
            minutes = UNLIMITED if text in ("none", "-1", "0") else parse_duration(text)
        except ValueError:
            problems.append(Problem(partition.place, f"{theirs} is not a time: {partition.values[theirs][:40]!r}"))
            continue
        units = [f"{minutes // size}{unit}" for size, unit in ((1440, "d"), (60, "h"), (1, "m")) if minutes % size == 0]
        keys[ours] = minutes != UNLIMITED and (
            units[0] if minutes < 1440 or minutes % 60 == 0 else format_duration(minutes)
        )
    for ours, theirs in (("min_nodes", "minnodes"), ("max_nodes", "maxnodes")):
        if (text := values.pop(theirs, "0")).isdigit():
            keys[ours] = int(text)
        elif text.lower() not in ("unlimited", "infinite"):
            problems.append(Problem(partition.place, f"{theirs} is not a number: {text[:40]!r}"))
    for ours, theirs in (("accounts", "allowaccounts"), ("qos", "allowqos")):
        keys[ours] = [name for name in values.pop(theirs, "").lower().split(",") if name not in ("", "all")]
    keys["limits_from"] = values.pop("qos", "").lower().replace("n/a", "")
    if priority := values.pop("priority", None):
        values = {"priorityjobfactor": priority, "prioritytier": priority} | values
    values.pop("default", None)
    if values.get("state", "").upper() == "UP":
        del values["state"]
    keys["slurm"] = {name: values.pop(name.lower()) for name in _PARTITION_PASSED.split() if values.get(name.lower())}
    for key in values:
        why = (
            "every login and compute node may submit"
            if key == "allocnodes"
            else "Tigon's partitions have no such setting"
        )
        notes.add(partition.place, found.spelling.get(key, key), why)
    return {key: value for key, value in keys.items() if value}


def _switches(topology: Iterable[Line], found: Definitions, notes: Notes, problems: list[Problem]) -> dict[str, Any]:
    switches = {}
    for line in topology:
        if line.kind != "switchname":
            notes.add(line.place, line.pairs[0][0], "Tigon's topology is a tree of switches")
            continue
        nodes = expanded(line.place, line.values.get("nodes", ""), problems)
        if unknown := [name for name in nodes if name not in found.nodes]:
            notes.add(line.place, fold(unknown), "no NodeName line defines them")
        below = expanded(line.place, line.values.get("switches", ""), problems)
        known = fold(short_name(name) for name in nodes if name in found.nodes)
        switches[line.pairs[0][1]] = {"switches": below} if below else {"nodes": known}
    return switches
