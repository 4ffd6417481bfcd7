"""Which nodes a real-time job gets under each policy, and what becomes of their jobs. Values in, values out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tigon.base.nodelist import natural

from . import victims
from .model import Job, Node, Request, Rule

_NEARLY_FREE = 1e-3  # of a node-second. To hibernate loses no work, and the fewer VMs do, the better.


@dataclass(frozen=True)
class Choice:
    nodes: list[str]
    fates: dict[str, str]  # of jobs: paused, hibernated, requeued or cancelled


class Occupancy:
    def __init__(self, rule: Rule, jobs: Iterable[Job], nodes: Mapping[str, Node]) -> None:
        self.rule, self.nodes, self.pausing = rule, dict(nodes), set[str]()
        self.jobs = {job.id: job for job in jobs}
        self.on: dict[str, list[Job]] = defaultdict(list)
        for job in self.jobs.values():
            for node in job.nodes:
                self.on[node].append(job)

    @cached_property
    def size(self) -> dict[str, float]:
        """Each job's nodes, with those that it shares counted in part."""
        layout, _ = self._layout([node for node, jobs in self.on.items() if jobs])
        weights = np.array([job.cpus / len(job.nodes) for job in self.jobs.values()])
        return dict(zip(self.jobs, layout.nodes(weights).tolist(), strict=True))

    def _layout(self, nodes: Iterable[str]) -> tuple[victims.Layout, list[list[str]]]:
        """And the nodes of each place."""
        index, places = {name: number for number, name in enumerate(self.jobs)}, defaultdict(list)
        for node in nodes:
            # Shared nodes stay apart, as the search expects.
            places[tuple(index[job.id] for job in self.on[node]), node if self.on[node][1:] else ""].append(node)
        pairs = np.array([(job, place) for place, (jobs, _) in enumerate(places) for job in jobs], np.int64)
        job, place = pairs.reshape(-1, 2).T
        width = np.array([len(each) for each in places.values()], np.int64)
        return victims.Layout(job, place, width, len(index)), list(places.values())

    def _may_pause(self, name: str, request: Request) -> bool:
        """Slurm goes by the memory that jobs were given, and not by what they use."""
        node = self.nodes[name]
        able = all(not job.devices and (job.state == "RUNNING" or job.paused_for) for job in self.on[name])
        return self.rule.policy in ("pause", "auto") and able and node.memory - node.allocated >= request.memory

    def _eviction(self, job: Job) -> str | None:
        """A job that a person has suspended is theirs to deal with."""
        if self.rule.policy not in ("cancel", "auto") or (job.state == "SUSPENDED" and not job.paused_for):
            return None
        if self.rule.policy == "auto" and job.hibernates and job.state == "RUNNING":
            return "hibernated"
        if self.rule.max_age is not None and job.age > self.rule.max_age:
            return None
        return "requeued" if job.requeue else "cancelled"

    def choose(self, request: Request, candidates: Iterable[str]) -> Choice | None:
        """None if the job must wait for others to end."""
        names = sorted(candidates, key=lambda name: (not self.nodes[name].on, self.nodes[name].leaving, natural(name)))
        # A node that is already cleared disturbs nobody.
        quiet = [n for n in names if all(map(self._still, self.on[n])) and self._fits(n, request)]
        quiet.sort(key=lambda name: bool(self.on[name]))
        busy = sorted(set(names) - set(quiet), key=natural)
        pausable = self._lightest([name for name in busy if self._may_pause(name, request)])
        rest = set(busy) - set(pausable)
        evictable = [name for name in busy if name in rest and all(map(self._eviction, self.on[name]))]
        cleared = self._cheapest(evictable, request.count - len(quiet) - len(pausable))
        if cleared is None:
            return None
        fates = {job.id: fate for name in cleared for job in self.on[name] if (fate := self._eviction(job))}
        # Whatever those jobs leave comes free too, and need not be paused.
        pausable.sort(key=lambda name: any(job.id not in fates for job in self.on[name]))
        nodes = [*quiet, *cleared, *pausable][: request.count]
        paused = {job.id: "paused" for name in nodes for job in self.on[name]}
        return Choice(sorted(nodes, key=natural), {job: fates.get(job, fate) for job, fate in paused.items()})

    def vacant(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if not self.on[name] and self.nodes[name].on and not self.nodes[name].leaving}

    def take(self, fates: Mapping[str, str]) -> None:
        """So that the next choice pays for none of these jobs again."""
        self.pausing.update(name for name, fate in fates.items() if fate == "paused")
        for job in (self.jobs[name] for name, fate in fates.items() if fate != "paused"):
            for node in self.nodes.keys() & job.nodes:
                self.on[node].remove(job)
                self.nodes[node] = replace(self.nodes[node], leaving=True)

    def _still(self, job: Job) -> bool:
        return bool(job.paused_for) or job.id in self.pausing

    def _fits(self, name: str, request: Request) -> bool:
        return not self.on[name] or self._may_pause(name, request)

    def _lightest(self, nodes: Sequence[str]) -> list[str]:
        if not nodes:
            return []
        # Where the memory is alike, the fewer nodes stand still, the better.
        layout, places = self._layout(sorted(nodes, key=lambda node: sum(len(job.nodes) for job in self.on[node])))
        # A node's memory is known only in sum, so its jobs get equal parts of it.
        parts = {job.id: self.nodes[n].allocated / len(self.on[n]) for n in nodes for job in self.on[n]}
        footprint = np.array([parts.get(job, 0.0) for job in self.jobs])
        order, _, _ = victims.lightest(layout, footprint, np.array([len(nodes)]))
        return [node for place in order for node in places[place]]

    def _cheapest(self, nodes: Sequence[str], need: int) -> list[str] | None:
        if need <= 0 or need > len(nodes):
            return [] if need <= 0 else None
        layout, places = self._layout(nodes)
        cost = [
            _NEARLY_FREE + (0 if self._eviction(job) == "hibernated" else self.size[job.id] * job.age)
            for job in self.jobs.values()
        ]
        chosen = victims.Cheapest(layout, np.array(cost)).places(need)
        return None if chosen is None else [node for place in chosen for node in places[place]]
