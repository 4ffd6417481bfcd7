"""Slurm's partitions, with how many of their nodes and CPUs are in each state."""

from collections import Counter
from dataclasses import dataclass, field

from .commands import rows, run


@dataclass(frozen=True)
class Partition:
    name: str
    default: bool
    state: str  # up, down, drain or inact
    limit: str  # as sinfo shows it
    nodes: Counter[str] = field(default_factory=Counter)  # by sinfo's short states, such as idle~
    cpus: Counter[str] = field(default_factory=Counter)  # allocated, idle and other


def parse(shown: str) -> dict[str, Partition]:
    found: dict[str, Partition] = {}
    for row in rows(shown, ["name", "state", "limit", "node_state", "nodes", "cpus"]):
        name = row["name"].rstrip("*")
        partition = found.setdefault(name, Partition(name, name != row["name"], row["state"], row["limit"]))
        partition.nodes[row["node_state"]] += int(row["nodes"])
        for kind, count in zip(("allocated", "idle", "other"), row["cpus"].split("/"), strict=False):
            partition.cpus[kind] += int(count)
    return found


def read(*options: str, timeout: float = 60) -> dict[str, Partition]:
    """Those that the caller may use, unless sinfo's options choose others."""
    return parse(run(["sinfo", "--noheader", "--format=%P|%a|%l|%t|%D|%C", *options], timeout=timeout))
