"""Nodes that are alike become a pool."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tigon.base.nodelist import fold
from tigon.host.cpus import numbers
from tigon.site.schema.hardware import UNTYPED
from tigon.site.schema.site import SERVICE_GROUPS
from tigon.slurm.config.definitions import Definitions, Node

from .notes import Notes

_MOST_WEIGHTS = 3  # like nodes with more are in an order, not in classes
_PASSED = ("corespeccount", "cpuspeclist", "memspeclimit", "cpubind", "restrictedcorespergpu", "tresweights")
_READ = {"boards", "sockets", "socketsperboard", "corespersocket", "threadspercore", "cpus", "realmemory", "gres"}
_READ |= {"features", "weight", "tmpdisk", "nodeaddr", "nodehostname", "state", *_PASSED}


def pools(definitions: Definitions, notes: Notes) -> dict[str, tuple[dict[str, Any], list[str]]]:
    """Each pool's keys, and its nodes."""
    alike: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for name, node in definitions.nodes.items():
        pool = _pool(node, definitions, notes)
        alike.setdefault(repr(pool), (pool, []))[1].append(name)
    groups = [group for pool, names in alike.values() for group in _by_weight(pool, names, definitions, notes)]

    # A pool's name becomes a feature, so it must not be one that other nodes have.
    holders = Counter(feature for node in definitions.nodes.values() for feature in node.features)
    named: dict[str, tuple[dict[str, Any], list[str]]] = {}
    taken = {*SERVICE_GROUPS, "all", "ungrouped", *definitions.nodes, *holders}
    for pool, names in groups:
        own = [f for f in pool.get("features", ()) if holders[f] == len(names) and re.fullmatch(r"[A-Za-z]\w*", f)]
        stem = re.sub(r"\W+", "_", re.split(r"\d", names[0])[0]).strip("_").lower()
        stem = "gpu" if "gpus" in pool["hardware"] else stem if len(stem) > 1 else "cpu"
        choices = [f for f in own if f not in (*SERVICE_GROUPS, "all", "ungrouped", *definitions.nodes)]
        choices += [name for name in (stem, *(f"{stem}_{n}" for n in range(2, len(groups) + 99))) if name not in taken]
        taken.add(name := choices[0])
        features = [feature for feature in pool.get("features", ()) if feature != name]
        named[name] = {key: value for key, value in (pool | {"features": features}).items() if value != []}, names
    return named


def _by_weight(
    pool: dict[str, Any], names: list[str], definitions: Definitions, notes: Notes
) -> Iterator[tuple[dict[str, Any], list[str]]]:
    classes = defaultdict(list)
    for name in names:
        classes[int(definitions.nodes[name].values.get("weight", 1))].append(name)
    if len(classes) > _MOST_WEIGHTS:
        why = f"a pool has one weight, so the {len(classes)} weights of {fold(names)} became the lowest"
        notes.add(definitions.nodes[names[0]].place, "Weight", why)
        classes = defaultdict(list, {min(classes): names})
    for weight, members in classes.items():
        yield pool | ({"weight": weight} if weight != 1 else {}), members


def _pool(node: Node, definitions: Definitions, notes: Notes) -> dict[str, Any]:
    values, (sockets, cores, threads, cpus) = node.values, node.layout
    hardware: dict[str, Any] = {"sockets": sockets, "cores_per_socket": cores}
    if threads > 1:
        hardware["threads_per_core"] = threads
    if cpus != sockets * cores * threads:
        hardware["cpu_is"] = "core" if cpus == sockets * cores else "socket"
    hardware["real_memory"] = max(int(values.get("realmemory", 1)), 1)
    if "realmemory" not in values:
        notes.add(
            node.place, "RealMemory", "it is not given, which to Slurm is 1 MiB. Put the nodes' memory in its place"
        )
    if values.get("state", "unknown").lower() not in ("unknown", "idle"):
        notes.add(node.place, f"State={values['state']}", "these became ordinary hosts, which must be up")
    for key in values.keys() - _READ:
        notes.add(node.place, definitions.spelling.get(key, key), "Tigon's nodes have no such setting")

    gpus, others = Counter[str](), {}
    for item in filter(None, re.sub(r"\(.*?\)", "", values.get("gres", "")).split(",")):
        parts = item.split(":")
        count = parts.pop() if len(parts) > 1 and re.fullmatch(r"\d+[KMGTP]?", parts[-1], re.IGNORECASE) else "1"
        if parts[0].lower() == "gpu" and count.isdigit():
            gpus[parts[1] if parts[1:] else UNTYPED] += int(count)
        else:
            others[":".join(parts)] = int(count) if count.isdigit() else count
    if gpus := +gpus:
        hardware["gpus"] = gpus[UNTYPED] if list(gpus) == [UNTYPED] else dict(gpus)
        hardware |= _devices(node, gpus, notes)
    for line in node.gres:
        if "file" in line.values and any(name.split(":")[0] == line.values["name"] for name in others):
            notes.add(line.place, f"File={line.values['file']}", "a resource that is not a GPU is only counted")

    features = [feature for feature in node.features if re.fullmatch(r"\w[\w.-]*", feature, re.ASCII)]
    for feature in set(node.features) - set(features):
        notes.add(node.place, f"Features={feature}", "a feature has only letters, digits, dots, - and _")
    pool = {
        "hardware": hardware,
        "features": sorted(set(features)),
        "gres": others,
        "local_disk": int(values.get("tmpdisk", 0)),
        "slurm": {definitions.spelling[key]: values[key] for key in _PASSED if values.get(key, "0") != "0"},
    }
    return {key: value for key, value in pool.items() if value}


def _devices(node: Node, gpus: Counter[str], notes: Notes) -> dict[str, Any]:
    """What gres.conf says, where Tigon would not find the same by itself."""
    sockets, cores, *_ = node.layout
    given = [line for line in node.gres if line.values["name"].lower() == "gpu"]
    order = [name.lower() for name in gpus]
    given.sort(key=lambda line: order.index(kind) if (kind := line.values.get("type", "").lower()) in order else 0)
    files: list[str] = []
    near: list[int | None] = []
    for line in given:
        ranges = re.fullmatch(r"(.*)\[(\d{1,3}(?:[-,]\d{1,3})*)\]", line.values.get("file", ""))
        paths = [f"{ranges[1]}{n}" for n in numbers(ranges[2])] if ranges else line.values.get("file", "").split(",")
        listed = line.values.get("cores") or line.values.get("cpus", "")
        at = (
            {n % (sockets * cores) // cores for n in numbers(listed)}
            if re.fullmatch(r"\d{1,5}([-,]\d{1,5})*", listed)
            else ()
        )
        files += filter(None, paths)
        near += [min(at) if len(at) == 1 else None] * len(paths)
        for key in line.values.keys() - {"nodename", "name", "type", "file", "cores", "cpus", "count"}:
            notes.add(
                line.place, key.capitalize(), "Tigon reads a GPU's devices from nvidia-smi, and sets nothing more"
            )
    total = gpus.total()
    if len(files) != total:
        if given:
            why = f"it has {len(files)} devices for {total} GPUs, so nvidia-smi will be asked"
            notes.add(given[0].place, "Name=gpu", why)
        return {}
    devices: dict[str, Any] = {} if files == [f"/dev/nvidia{n}" for n in range(total)] else {"gpu_files": files}
    even = [n * sockets // total for n in range(total)] if total % sockets == 0 else None
    return devices | ({} if None in near or near == even else {"gpu_sockets": near})
