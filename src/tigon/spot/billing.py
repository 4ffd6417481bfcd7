"""Brings the cost ledger up to what the clouds, Slurm and the nodes say. The cloud's own times are the truth."""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from tigon.base.nodelist import expand
from tigon.clouds.protocol import Cause, Purchase, Server, State
from tigon.elastic.model import Launch, World
from tigon.slurm.nodes import Node, Power

from .cost_ledger import CostLedger, Instance
from .eligibility import ENDING_SECONDS
from .queue import Demand
from .terms import Terms

LEAST_SECONDS = 60  # that either cloud charges for
_NEVER_CAME_SECONDS = 600
_NO_ROOM = (Cause.CAPACITY.value, Cause.QUOTA.value)


def day(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%d}"


def _by_day(begin: float, end: float) -> Iterator[tuple[float, float]]:
    while begin < end:
        yield begin, (begin := min(end, (begin // 86400 + 1) * 86400))


def report_of(comment: str, launch: Launch | None) -> dict[str, Any]:
    """What a node has written about itself. A former instance's words stay in Slurm, so they name its key."""
    try:
        said = json.loads(comment)
    except ValueError:
        return {}
    fits = isinstance(said, dict) and launch and launch.host_key and said.get("key") == launch.host_key[-16:]
    return dict(said) if fits else {}


class Billing:
    def __init__(self, costs: CostLedger, world: World, jobs: Iterable[Demand], shown: Mapping[str, Node]) -> None:
        self.costs, self.world, self.shown, self.now = costs, world, shown, world.now
        self.terms = {name: pool.market for name, pool in world.pools.items() if pool.market}
        self.pool_of = {node: name for name in self.terms for node in world.pools[name].nodes}
        self.jobs: dict[str, list[Demand]] = defaultdict(list)
        for job in (job for job in jobs if job.state != "PENDING"):
            for node in job.nodes:
                self.jobs[node].append(job)
        self.events: list[tuple[str, str]] = []
        self.requeued: list[str] = []

    def cloud(self, name: str, servers: Collection[Server], gone: Mapping[str, Server | None]) -> None:
        """`gone` has those that the cloud says are, each with what it remembers of it."""
        trends, rows, seen = self.costs.trends(name), self.costs.open_instances(), set()
        for server in (*servers, *filter(None, gone.values())):
            row = self.costs.find(server.id, server.launch) or self._found(name, server)
            if not row or (row.ended and row.began):
                continue
            seen.add(row.launch)
            row.server, row.ended = server.id, 0
            if server.cause and not server.began:
                self.costs.set_back(row, self.now, f"{server.cause.value}: {server.fault}")
            if server.began:
                row.began, row.billed = row.began or server.began, row.billed or server.began
                before = row.price
                present = trends[row.market].price if row.spot and row.market in trends else before
                row.price = max(before, present)  # it changed at some time in between
                self._present(row, server, server.id in gone)
                row.price = present
            self.costs.keep(row)
        for row in (row for row in rows if row.cloud == name and row.launch not in seen):
            if name in self.world.partly and not row.server and not self._refused(row):
                continue  # it may be in the part that did not answer
            self._absent(row, row.server in gone)
            self.costs.keep(row)

    def close_all_but(self, clouds: Collection[str]) -> None:
        """Nobody can ask a cloud that has left."""
        for row in (row for row in self.costs.open_instances() if row.cloud not in clouds):
            row.began, row.billed = row.began or row.asked, row.billed or row.asked
            self._accrue(row, min(row.latest, self.now))
            self._close(row)
            self.costs.keep(row)

    def _launch(self, row: Instance) -> Launch | None:
        launch = self.world.launches.get(row.node)
        return launch if launch and launch.id == row.launch else None

    def _refused(self, row: Instance) -> bool:
        launch = self._launch(row)
        return bool(launch and launch.refused)

    def _found(self, cloud: str, server: Server) -> Instance | None:
        """One that the ledger does not know, as after a restore. At worst, its price is the pool's highest."""
        pools = [name for name in self.terms if self.world.pools[name].cloud == cloud]
        pool = self.pool_of.get(server.node) or next(iter(pools), "")
        if not server.purchase:
            return None
        terms = self.terms.get(pool) or Terms(1, {}, ())
        kind, dearest = (
            terms.kinds.get(server.purchase.type),
            max((k.on_demand or 0 for k in terms.kinds.values()), default=0),
        )
        trend = self.costs.trends(cloud).get(server.purchase[:2]) if server.purchase.spot else None  # type: ignore[call-overload]
        price = trend.price if trend else (kind and kind.on_demand) or dearest
        taken = not server.launch or self.costs.of_launch(server.launch)  # a copy has its original's launch
        key = server.id if taken else server.launch
        return entry(key, server.node, pool, cloud, server.purchase, price, terms, "", server.began)

    def _present(self, row: Instance, server: Server, gone: bool) -> None:
        # One that is being deleted costs no more, and one that has stopped costs its disk.
        over = gone or server.state is State.DELETING
        stopped = server.ended or (min(row.latest, self.now) if gone else self.now)
        self._hear(row, server.evicted, over or server.state is State.STOPPED)
        self._accrue(row, min(stopped, self.now))
        if over:
            self._close(row)
        elif server.state is State.STOPPED:
            self._accrue(row, self.now, running=False)

    def _absent(self, row: Instance, gone: bool) -> None:
        launch = self._launch(row)
        if launch and launch.cause in _NO_ROOM and not row.server:
            self.costs.set_back(row, self.now, f"{launch.cause}: {launch.error}")
        if row.server and gone:
            self._hear(row, False, True)
        if row.server and gone and row.began:
            self._accrue(row, min(row.latest, self.now))
            self._close(row)
        elif self._refused(row) and not row.server:
            row.ended = self.now
        elif gone or (not row.server and not launch and self.now - row.asked < _NEVER_CAME_SECONDS):
            row.ended = self.now  # it is opened again if the cloud makes it after all
        elif not row.server and self.now - row.asked >= _NEVER_CAME_SECONDS:
            # Nobody watched, and the cloud may have forgotten it. It lived no longer than it waits for a controller.
            row.began = row.billed = row.asked
            self._accrue(row, min(row.latest, self.now))
            self._close(row)

    def _hear(self, row: Instance, taken: bool, stopped: bool) -> None:
        """Traffic and evictions."""
        launch, node = self._launch(row), self.world.nodes.get(row.node)
        said = report_of(self.shown[row.node].comment if row.node in self.shown else "", launch)
        sent, crossed = max(said.get("sent", 0), row.sent), max(said.get("crossed", 0), row.crossed)
        if cost := ((sent - row.sent) * row.gib_price + (crossed - row.crossed) * row.zone_gib_price) / 2**30:
            self.costs.add(day(self.now), row.account, row.pool, transfer_usd=cost)
        row.sent, row.crossed = sent, crossed
        if said.get("unsent"):
            rest = ": the rest is in its user's ~/unsent-results" if said.get("kept") else ""
            self.events.append((row.node, f"the results of job {said['unsent']} could not be staged out{rest}"))
        if stopped and row.spot and launch and not launch.joined and not taken:
            self.costs.set_back(row, self.now, "an instance ended as it booted")  # Google does not say that it took it
        unwarned = stopped and row.spot and launch and (taken or (launch.joined and node and node.power is Power.ON))
        if row.evicted or not ("evicted" in said or unwarned):
            return
        row.evicted, at = True, said.get("evicted", self.now)
        running = [job for job in self.jobs[row.node] if job.state == "RUNNING"]
        hit = [(job.id, job.account, job.start, job.cpus, job.nodes) for job in running]
        hit += [
            (job, account, start, cpus, tuple(expand(nodes)))
            for job, account, start, cpus, nodes in said.get("jobs", ())
        ]
        self.requeued += [job for job, *_ in said.get("jobs", ())]
        lost = 0.0
        for job, account, start, cpus, nodes in hit:
            if self.costs.first_loss(job, start):
                seconds = max(at - start, 0) * cpus * sum(each in self.pool_of for each in nodes) / max(len(nodes), 1)
                self.costs.add(day(at), account, row.pool, lost_core_seconds=seconds)
                lost += seconds
        self.costs.add(day(at), row.account, row.pool, evictions=1)
        trend = self.costs.trends(row.cloud).get(row.market)
        if self.costs.set_back(row, self.now, "it has evicted a node") and trend:
            self.costs.set_trend(row.cloud, row.market, trend._replace(evictions=trend.evictions + 1))
        self.events.append((row.node, f"evicted from {row.type} in {row.zone}: {lost / 3600:.2f} core-hours lost"))

    def _accrue(self, row: Instance, until: float, running: bool = True) -> None:
        """The accounts with jobs on it share all of its cost, by their core-seconds."""
        jobs = self.jobs[row.node] if self._launch(row) else []
        for begin, end in _by_day(row.billed, until):
            work: Counter[str] = Counter()
            for job in (job for job in jobs if running and job.state != "CONFIGURING" and job.start >= row.began - 1):
                seconds = min(end if job.on_nodes else job.end, end) - max(job.start, begin)
                work[job.account] += max(seconds, 0) * job.cpus / job.size  # type: ignore[assignment]
            work, seconds = +work, end - begin
            idle = max(seconds - work.total() / row.cpus, 0)
            for account, share in ({a: w / work.total() for a, w in work.items()} or {row.account: 1}).items():
                self.costs.add(
                    day(begin), account, row.pool,
                    instance_seconds=seconds * share * running, idle_seconds=idle * share * running,
                    core_seconds=work[account], compute_usd=row.price * seconds * share * running / 3600,
                    disk_usd=row.disk_price * seconds * share / 3600,
                )  # fmt: skip
        row.billed = max(row.billed, until)
        present = [job for job in jobs if job.on_nodes]
        row.account = max(present, key=lambda job: job.end).account if present else row.account
        if (terms := self.terms.get(row.pool)) and self._launch(row):
            ends = [self.now + job.limit if job.state == "CONFIGURING" else job.end for job in present]
            row.latest = max([self.now, *ends]) + _unattended(terms)

    def _close(self, row: Instance) -> None:
        if (short := LEAST_SECONDS - (row.billed - row.began)) > 0:
            self.costs.add(day(row.billed), row.account, row.pool, compute_usd=row.price * short / 3600)
        row.ended = row.billed


def _unattended(terms: Terms) -> float:
    return terms.idle_seconds + terms.orphan_seconds + ENDING_SECONDS


def entry(
    launch: str,
    node: str,
    pool: str,
    cloud: str,
    bought: Purchase,
    price: float,
    terms: Terms,
    account: str,
    now: float,
) -> Instance:
    prices = price, terms.disk_price, terms.gib_price
    whose, times = (launch, node, pool, cloud), (now, now + _unattended(terms))
    return Instance(*whose, *bought[:3], terms.cpus, *prices, account, *times, zone_gib_price=terms.zone_gib_price)
