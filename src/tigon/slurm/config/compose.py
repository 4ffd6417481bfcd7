"""The files that the controller gets: the planned ones, with what jobs still need of the present ones."""

import hashlib
from collections.abc import Iterator, Mapping

from tigon.base.nodelist import expand, fold
from tigon.site.slurm_settings import POWER_OWNED

from .syntax import Line, lines, pairs
from .transition import Transition

NAMES = "tigon-names.conf"
_KEPT = "# Kept as they were, until a later run finds that no job needs them."


def compose(planned: Mapping[str, str], change: Transition) -> dict[str, str]:
    files = dict(planned)
    files["gres.conf"] = "\n".join([*_gres_lines(planned["gres.conf"], change), ""])
    others = hashlib.sha256(repr(sorted(item for item in files.items() if item[0] != "slurm.conf")).encode())
    # An included file is sent to the nodes. The digest lets a node's slurm.conf stand for all that it was sent.
    ending = [f"Include {NAMES}", f"# The other files: {others.hexdigest()[:16]}", ""]
    files["slurm.conf"] = "\n".join([*_slurm_lines(planned["slurm.conf"], change), *ending])
    return files


def _parsed(text: str) -> Iterator[tuple[str, Line | None]]:
    """Tigon writes no continuations, so each line stands alone."""
    for raw in text.splitlines():
        yield raw, next(lines("", raw, []), None)


def _without(line: Line, kept: set[str]) -> Iterator[str]:
    values = dict(line.pairs)
    names = expand(values["NodeName"])
    addresses = dict(zip(names, values.get("NodeAddr", "").split(","), strict=False))
    if rest := fold(name for name in names if name not in kept):
        values["NodeName"] = rest
        if "NodeAddr" in values:
            values["NodeAddr"] = ",".join(addresses[name] for name in expand(rest))
        yield " ".join(pairs(values))


def _gres_lines(text: str, change: Transition) -> Iterator[str]:
    for raw, line in _parsed(text):
        yield from (
            _without(line, change.kept_nodes) if line and line.kind == "nodename" and change.kept_nodes else [raw]
        )
    for name in sorted(change.kept_nodes):
        for line in change.current.nodes[name].gres:
            yield " ".join(pairs({"NodeName": name} | {k: v for k, v in line.pairs if k.lower() != "nodename"}))


def _slurm_lines(text: str, change: Transition) -> Iterator[str]:
    current, kept = change.current, change.kept_nodes
    present = kept | change.wanted.nodes.keys()

    def spelled(values: Mapping[str, str]) -> dict[str, str]:
        return {current.spelling.get(key, key): value for key, value in values.items()}

    for raw, line in _parsed(text):
        if line and line.kind == "nodename" and kept:
            yield from _without(line, kept)
        elif line and line.kind == "grestypes":
            theirs = (
                item.split(":")[0] for name in kept for item in current.nodes[name].values.get("gres", "").split(",")
            )
            yield "GresTypes=" + ",".join(dict.fromkeys([*line.pairs[0][1].split(","), *sorted(filter(None, theirs))]))
        elif line and line.kind == "partitionname":
            values = dict(line.pairs)
            before = current.partitions[name].nodes if (name := values["PartitionName"]) in current.partitions else []
            staying = [n for n in before if not change.rules.may_shrink or (n in kept and n not in change.wanted.nodes)]
            values["Nodes"] = fold([*change.wanted.partitions[name].nodes, *staying]) if staying else values["Nodes"]
            if not current.settings and values.get("QOS") in change.rules.qos:
                del values["QOS"]  # it can be made only once the controller has started
            yield " ".join(pairs(values))
        else:
            yield raw
    if kept or change.kept_partitions:
        yield _KEPT
    if change.keeps_cloud_nodes and not any(name == "ResumeProgram" for _, name, _ in change.wanted.settings):
        yield from (f"{name}={value}" for _, name, value in current.settings if name in POWER_OWNED)
    for name in sorted(kept):
        yield " ".join(pairs({"NodeName": name} | spelled(current.nodes[name].values)))
    for name in change.kept_partitions:
        old = current.partitions[name]
        values = {key: value for key, value in old.values.items() if key != "default"}
        values |= {} if change.frozen else {"state": "DRAIN"}
        yield " ".join(pairs({"PartitionName": name, "Nodes": fold(present.intersection(old.nodes))} | spelled(values)))
