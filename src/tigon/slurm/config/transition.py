"""From the running cluster to the planned one, without losing a job. Values in, values out.

A reconfigure fails the jobs on a node that leaves or changes shape, those that require a node that leaves, and
those that name a partition that leaves. So each of these is first closed to new work, and then kept as it was
for as long as a job needs it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from tigon.base.nodelist import expand, fold
from tigon.base.problems import some
from tigon.site.slurm_settings import POWER_PARTITION
from tigon.slurm.nodes import CLOUDS, HEALTH

from .definitions import Definitions, Node

OURS = "tigon: "  # begins the reason of each drain that is ours to undo
_SHUT: Mapping[str, Any] = {"flags": ["DRAIN"], "reason": "", "partitions": []}
_CLOSED = ("DRAIN", "INACTIVE")


@cache
def _names(expression: str) -> frozenset[str]:
    return frozenset(expand(expression))


@dataclass(frozen=True)
class Job:
    id: str
    user: str
    state: str
    partitions: list[str]  # where it waits or runs
    listed: list[str]  # all that it named
    nodes: frozenset[str]
    required: frozenset[str]

    @classmethod
    def of(cls, row: Mapping[str, str]) -> "Job":
        partitions = row["partitions"].split(",")
        listed = list(dict.fromkeys([*partitions, *filter(None, row["listed"].split(","))]))
        return cls(
            row["id"], row["user"], row["state"], partitions, listed, _names(row["nodes"]), _names(row["required"])
        )


@dataclass(frozen=True)
class Step:
    says: str
    command: list[str]
    alters: bool = False  # the daemon then differs from its files, until a reconfigure
    may_fail: bool = False


@dataclass(frozen=True)
class Rules:
    staying: Collection[str]  # the nodes that the inventory has, whether or not they could be planned
    may_shrink: bool = True
    successors: Mapping[str, str] = field(default_factory=dict)
    evict: str | None = None
    qos: Collection[str] = ()  # the declared QOS that partitions name
    held: Collection[str] = ()  # nodes that an earlier step of this run decided to keep


def _shape(node: Node) -> object:
    lines = [{key: value for key, value in line.values.items() if key != "nodename"} for line in node.gres]
    return node.layout, node.values.get("gres", ""), lines


@dataclass(frozen=True)
class Transition:
    current: Definitions
    wanted: Definitions
    live: Mapping[str, Any] | None  # None while slurmctld is not running
    rules: Rules

    @cached_property
    def jobs(self) -> list[Job]:
        return [Job.of(row) for row in self.live["jobs"]] if self.live else []

    @property
    def frozen(self) -> bool:
        """Whether nothing may be taken away: the run is limited, or the jobs cannot be seen."""
        return not self.rules.may_shrink or self.live is None

    @cached_property
    def absent(self) -> list[str]:
        return [name for name in self.current.nodes if name not in self.wanted.nodes]

    @cached_property
    def leaving(self) -> set[str]:
        return set(self.absent).difference(self.rules.staying)

    @cached_property
    def reshaped(self) -> set[str]:
        old = self.current.nodes
        return {name for name, node in self.wanted.nodes.items() if name in old and _shape(old[name]) != _shape(node)}

    @cached_property
    def closing(self) -> list[str]:
        return [name for name in self.current.partitions if name not in self.wanted.partitions]

    def needs(self, job: Job) -> set[str]:
        """The changing nodes that the job would not outlive."""
        return set((job.nodes | job.required) & self.leaving | job.nodes & self.reshaped)

    @cached_property
    def busy(self) -> dict[str, list[str]]:
        """For each such node, its jobs."""
        found: dict[str, list[str]] = {}
        for job in self.jobs:
            for node in self.needs(job):
                found.setdefault(node, []).append(job.id)
        return found

    def naming(self, partition: str) -> list[Job]:
        return [job for job in self.jobs if partition in job.listed or "*" in job.listed]

    def _state(self, node: str) -> Mapping[str, Any]:
        # One that only the files know has no jobs, and takes none.
        return (self.live or {}).get("nodes", {}).get(node) or _SHUT

    def _shut(self, node: str) -> bool:
        """Whether it takes no new job: by our drain, or by a person's, which is left as it is."""
        flags, reason = self._state(node)["flags"], self._state(node)["reason"]
        if reason.startswith((CLOUDS, HEALTH, "ResumeTimeout")):
            return False  # the reconciler, or its own check, would open it again
        return "DRAIN" in flags or ("DOWN" in flags and not reason.startswith(("Not responding", "Node unexpectedly")))

    def _boots_for_a_job(self, node: str) -> bool:
        """To drain it now would end the job."""
        flags = set(self._state(node)["flags"])
        return bool(flags & {"POWERED_DOWN", "POWERING_UP"} and flags & {"ALLOCATED", "MIXED"})

    def _open(self, partition: str) -> bool:
        return self.live is not None and self.live["partitions"].get(partition, "DRAIN") not in _CLOSED

    @cached_property
    def kept_nodes(self) -> set[str]:
        """Those that keep their present definition."""
        changing = self.leaving | self.reshaped
        unready = {n for n in changing if self.frozen or n in self.busy or n in self.rules.held or not self._shut(n)}
        return unready | (set(self.absent) - self.leaving) | {n for n in self.leaving if self._state(n)["partitions"]}

    @cached_property
    def kept_partitions(self) -> list[str]:
        return [
            name for name in self.closing if self.frozen or self.naming(name) or self._open(name) or self._powers(name)
        ]

    @cached_property
    def keeps_cloud_nodes(self) -> bool:
        return any(self.current.nodes[name].values.get("state") == "CLOUD" for name in self.kept_nodes)

    def _powers(self, partition: str) -> bool:
        return partition.startswith(POWER_PARTITION) and self.keeps_cloud_nodes

    def refusals(self) -> Iterator[str]:
        known = self.live and self.live["qos"]
        for name, partition in self.wanted.partitions.items():
            if known and (qos := partition.values.get("qos")) and qos not in (*known, *self.rules.qos):
                yield f'cluster_partitions.{name}.limits_from: no QOS "{qos}" is declared, or in the database.'
        for name in self.closing:
            held = [job.id for job in self.jobs if name in job.partitions]
            if held and name not in self.rules.successors and not self.frozen:
                yield (
                    f"The partition {name} cannot be removed: it holds the jobs {some(held, 50)}. "
                    f"Say where they go, with `replaces: [{name}]` in another partition, or wait for them."
                )

    def preparations(self) -> Iterator[Step]:
        """What closes nodes and partitions to new work."""
        if self.frozen:
            return
        for nodes, why in ((self.leaving, "leaving the cluster"), (self.reshaped, "its hardware is changing")):
            if names := fold(node for node in nodes if not self._shut(node) and not self._boots_for_a_job(node)):
                yield Step(
                    f"drain {names}", ["scontrol", "update", f"node={names}", "state=drain", f"reason={OURS}{why}"]
                )
        for name in self.closing:
            # One with a successor stays open until the new configuration redirects its submissions.
            if self._open(name) and name not in self.rules.successors:
                yield Step(f"close {name}", ["scontrol", "update", f"partitionname={name}", "state=drain"], alters=True)
        for job in filter(self.needs, self.jobs if self.rules.evict else ()):
            if job.state == "COMPLETING":
                continue
            if self.rules.evict == "cancel":
                yield Step(f"cancel job {job.id}", ["scancel", job.id], may_fail=True)
            elif job.state == "PENDING":
                command = ["scontrol", "update", f"jobid={job.id}", "reqnodelist="]
                yield Step(f"let job {job.id} run on any node", command, may_fail=True)
            else:
                # Without `incomplete`, one that has just finished would run again.
                yield Step(f"requeue job {job.id}", ["scontrol", "requeue", "incomplete", job.id], may_fail=True)

    def completions(self) -> Iterator[Step]:
        """What goes just before a new configuration, or follows from one."""
        if not self.live:
            return
        if self.live["qos"] is not None and (missing := ",".join(sorted(set(self.rules.qos) - set(self.live["qos"])))):
            yield Step(
                f"add the QOS {missing}", ["sacctmgr", "-i", "add", "qos", missing, "description=tigon"], alters=True
            )
        if self.frozen:
            return
        # Out of every partition, a node can no longer be asked for by name.
        free = [
            node for node in self.leaving if self._shut(node) and node not in self.busy and node not in self.rules.held
        ]
        for partition in sorted({partition for node in free for partition in self._state(node)["partitions"]}):
            names = fold(node for node in free if partition in self._state(node)["partitions"])
            command = ["scontrol", "update", f"partitionname={partition}", f"nodes-={names}"]
            yield Step(f"take {names} out of {partition}", command, alters=True)
        ready = {
            old: new
            for old, new in self.rules.successors.items()
            if old in self.closing and new in self.live["partitions"]
        }
        for job in self.jobs:
            if job.state == "PENDING" and ready.keys() & job.partitions:
                moved = ",".join(dict.fromkeys(ready.get(name, name) for name in job.partitions))
                command = ["scontrol", "update", f"jobid={job.id}", f"partition={moved}"]
                yield Step(f"move job {job.id} to {moved}", command, may_fail=True)
        for node, state in self.live["nodes"].items():
            if state["reason"].startswith(OURS) and node in self.wanted.nodes and node not in self.reshaped:
                yield Step(f"resume {node}", ["scontrol", "update", f"node={node}", "state=resume"], may_fail=True)

    def reversals(self, intact: Collection[str]) -> Iterator[Step]:
        """Undoes our drains once Slurm has refused the change. Of the nodes that leave, only `intact` ones can work."""
        drained = (
            node
            for node in self.reshaped | (self.leaving & set(intact))
            if self._state(node)["reason"].startswith(OURS)
        )
        if names := fold(drained):
            yield Step(f"resume {names}", ["scontrol", "update", f"node={names}", "state=resume"], may_fail=True)

    def foreseen(self) -> "Transition":
        """For check mode: the cluster as it would be once the steps were taken."""
        if not self.live or self.frozen:
            return self
        live, moving = dict(self.live), self.rules.successors.keys()
        live["nodes"] = live["nodes"] | dict.fromkeys(self.leaving | self.reshaped, _SHUT)
        live["partitions"] = live["partitions"] | dict.fromkeys(self.closing, "DRAIN")
        live["jobs"] = [
            j for j in live["jobs"] if not (j["state"] == "PENDING" and moving & j["partitions"].split(","))
        ]
        return Transition(self.current, self.wanted, live, self.rules)

    def unfinished(self) -> Iterator[str]:
        """What a later run has to finish."""
        if self.frozen:
            if waiting := [*filter(None, [fold(self.leaving | self.reshaped)]), *self.closing]:
                why = "slurmctld was not running" if self.rules.may_shrink else "the run is limited"
                yield f"{', '.join(waiting)}: left as before, since {why}. A later run takes them away or changes them."
            return
        for node in sorted(self.kept_nodes & (self.leaving | self.reshaped)):
            jobs = f"for the jobs {some(self.busy[node], 20)}" if node in self.busy else "and its jobs have just ended"
            yield f"{node} is still draining, {jobs}. A later run finishes the change."
        for name in (name for name in self.kept_partitions if not self._powers(name)):
            jobs = some((job.id for job in self.naming(name)), 20)
            yield f"The partition {name} is closed, and stays for the jobs {jobs}. A later run removes it."
