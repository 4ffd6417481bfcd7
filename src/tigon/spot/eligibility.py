"""Which jobs may have nodes that are bought. Values in, values out.

Slurm gives a job its nodes first, and the job then waits in PrologSlurmctld to be let through.
Waiting jobs that would not be are kept off those nodes beforehand, so that Slurm looks elsewhere for them.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from tigon.elastic.model import Pool

from .budget import Lease, Promises
from .choice import Pick, Shelf
from .queue import Demand
from .terms import CLUSTER

# For a job to be killed and its node deleted. The stop at the cap leaves less, so it spares a job that was let through.
ENDING_SECONDS, _STOP_SECONDS = 180, 60


@dataclass
class Verdicts:
    granted: set[str] = field(default_factory=set)  # attempts
    refused: dict[Demand, str] = field(default_factory=dict)
    picks: dict[str, Pick] = field(default_factory=dict)
    denied: dict[str, str] = field(default_factory=dict)  # nodes that are starting, and get no instance
    shut: dict[str, str] = field(default_factory=dict)  # pools
    barred: dict[Demand, str] = field(default_factory=dict)
    lifted: list[Demand] = field(default_factory=list)


class Eligibility:
    def __init__(
        self, pools: Mapping[str, Pool], shelves: Mapping[str, Shelf], promises: Promises, prices: Mapping[str, float]
    ) -> None:
        """`prices` has each node that has an instance, or has been ordered one."""
        self.pools, self.shelves, self.promises, self.prices = pools, shelves, promises, dict(prices)
        self.pool_of = {node: name for name in shelves for node in pools[name].nodes}
        self.now, self.verdicts, self.used = promises.now, Verdicts(), Counter[str]()

    def _lease(self, pool: str, price: float, job_ends: float) -> Lease:
        return Lease(price, job_ends + self.shelves[pool].terms.idle_seconds + ENDING_SECONDS)

    def _ends(self, job: Demand, pools: Iterable[str], booted: bool) -> float:
        boot = 0 if booted else max(self.pools[name].boot_seconds for name in pools)
        return self.now + boot + job.limit

    def _take(self, job: Demand, wanted: Mapping[str, Lease]) -> None:
        self.promises.make(job.account, wanted)
        self.used.update(dict.fromkeys(wanted, math.ceil(job.cpus / job.size)))

    def admit(
        self, jobs: Collection[Demand], granted: Collection[str], up: Collection[str], starting: Iterable[str]
    ) -> None:
        undecided, through = [], []
        for job in sorted(jobs, key=_order):
            if not (nodes := [node for node in job.nodes if node in self.pool_of and job.on_nodes]):
                continue
            if job.state == "CONFIGURING" and (job.attempt not in granted or not self.prices.keys() >= set(nodes)):
                undecided.append((job, nodes))
                continue
            waits = job.state == "CONFIGURING"
            ends = self._ends(job, map(self.pool_of.__getitem__, nodes), False) if waits else job.end
            ends = math.inf if job.state == "SUSPENDED" else max(ends, self.now)
            self._take(job, {n: self._lease(self.pool_of[n], self.prices[n], ends) for n in nodes if n in self.prices})
            through.append((job, nodes))
        for job, nodes in through:
            idle = max(self.shelves[self.pool_of[node]].terms.idle_seconds for node in nodes)
            cap = self.promises.used_up(self.promises.budget.payers(job.account), idle + _STOP_SECONDS)
            if cap and job.state != "COMPLETING":
                self.verdicts.refused[job] = f"{cap} is used up"
            elif job.state == "CONFIGURING":
                self.verdicts.granted.add(job.attempt)
        for name, shelf in self.shelves.items():
            if not (pick := shelf.next()):
                self.verdicts.shut[name] = shelf.why_empty()
            elif cap := self.promises.passed(CLUSTER, {"": self._lease(name, pick.price, self.now)}):
                self.verdicts.shut[name] = f"another node could pass {cap}"
        for job, nodes in undecided:
            self._decide(job, nodes, booted=all(node in up for node in nodes))
        for node in starting:
            if node not in self.prices and node not in self.verdicts.denied:
                self._decide(
                    Demand("", "", account=CLUSTER, limit=0), [node], booted=False
                )  # an operator or a roll wants it

    def _decide(self, job: Demand, nodes: list[str], booted: bool) -> None:
        picks, new, why = dict[str, Pick](), [node for node in nodes if node not in self.prices], ""
        for node in new:
            shelf = self.shelves[pool := self.pool_of[node]]
            if pool in self.verdicts.shut or not (pick := shelf.next()):
                why = self.verdicts.shut.get(pool) or shelf.why_empty()
                break
            picks[node] = pick
            shelf.count(pick.purchase, 1)
        if not why:
            prices = {node: picks[node].price if node in picks else self.prices[node] for node in nodes}
            ends = self._ends(job, map(self.pool_of.__getitem__, nodes), booted)
            wanted = {node: self._lease(self.pool_of[node], prices[node], ends) for node in nodes}
            if not (cap := self.promises.passed(job.account, wanted)):
                self._take(job, wanted)
                self.prices |= prices
                self.verdicts.picks |= picks
                self.verdicts.granted |= {job.attempt} - {""}
                for node in picks:
                    self.verdicts.denied.pop(node, None)
                return
            why = _over(job, cap)
        for node, pick in picks.items():
            self.shelves[self.pool_of[node]].count(pick.purchase, -1)
        self.verdicts.denied |= dict.fromkeys(new, why)
        self.verdicts.refused |= {job: why} if job.id else {}

    def sort_queue(
        self,
        jobs: Iterable[Demand],
        pools_of: Mapping[str, Collection[str]],
        up: Collection[str],
        expected: Collection[str],
        tried: Mapping[str, Demand],
    ) -> None:
        """`expected` are the jobs that were lately let back. `tried` has those that needed more than was thought."""
        free: dict[str, dict[str, int]] = defaultdict(dict)
        for node in (node for node in up if node in self.prices):
            if (left := self.shelves[self.pool_of[node]].terms.cpus - self.used[node]) > 0:
                free[self.pool_of[node]][node] = left
        nexts = {name: pick.price for name, shelf in self.shelves.items() if (pick := shelf.next())}
        waiting = sorted((job for job in jobs if job.state == "PENDING"), key=_order)
        among = {job: {p for name in job.partitions for p in pools_of.get(name, ())} for job in waiting}

        def fit(job: Demand, take: bool) -> str:
            """The cap that it could pass, in whichever of its pools it went."""
            before, cap = tried.get(job.id), ""
            pools = {self.pool_of[n] for n in before.nodes if n in self.pool_of} if before else among[job]
            for pool in sorted(pools & nexts.keys(), key=nexts.__getitem__):
                cpus = self.shelves[pool].terms.cpus
                size = before.size if before else max(job.size, math.ceil(job.cpus / cpus))
                need = cpus if before else math.ceil(job.cpus / size)
                roomy = [node for node, left in free[pool].items() if left >= need][:size]
                prices = {node: self.prices[node] for node in roomy}
                prices |= {f"{job.id}+{number}": nexts[pool] for number in range(size - len(roomy))}
                ends = self._ends(job, [pool], booted=len(roomy) == size)
                wanted = {node: self._lease(pool, price, ends) for node, price in prices.items()}
                if not (cap := self.promises.passed(job.account, wanted)):
                    if take:
                        self.promises.make(job.account, wanted)
                        free[pool] |= {node: free[pool][node] - need for node in roomy}
                    break
            return cap

        for job in (job for job in waiting if not job.barred):
            if cap := fit(job, take=False):
                self.verdicts.barred[job] = _over(job, cap)
        # Only as many are let back as fit together, or Slurm would give nodes to all of them at once.
        for job in (job for job in waiting if job.id in expected and not job.barred):
            fit(job, take=True)
        for job in (job for job in waiting if job.barred):
            if cap := fit(job, take=job.ready):
                self.verdicts.barred[job] = _over(job, cap)
            elif among[job] & nexts.keys() or not among[job]:
                self.verdicts.lifted.append(job)


def _order(job: Demand) -> tuple[int, int]:
    return -job.priority, int(job.attempt.partition(".")[0] or 0)


def _over(job: Demand, cap: str) -> str:
    hint = ", since it has no time limit" if job.limit == math.inf and cap.endswith("month") else ""
    return f"it could pass {cap}{hint}"
