"""The simulation, with a cloud that sells, and with jobs that wait to be let through."""

from dataclasses import dataclass, replace

from simulation import SimJob, Simulation

from tigon.clouds.protocol import Cause, CloudError, State
from tigon.slurm.nodes import Node
from tigon.spot import cost_ledger
from tigon.spot.buyer import Buyer
from tigon.spot.engine import Kind, Market, Policy
from tigon.spot.queue import Demand
from tigon.spot.terms import Budget, Terms

MARKETS = tuple(Market(kind, zone) for kind in ("fast", "slow") for zone in "ab")
TERMS = Terms(1, {"fast": Kind(1, 9, 2), "slow": Kind(1, 8, 1)}, MARKETS, Policy(max_share=1), idle_seconds=5)


@dataclass
class PaidJob(SimJob):
    account: str = "general"
    limit: int = 600
    lasts: int = 3
    features: str = ""
    restarts: int = 0
    ran: tuple = ((), 0, 0)  # its nodes, start and end


class MarketSimulation(Simulation):
    def __init__(self, folder, count, caps=None, terms=TERMS):
        (folder / "granted").mkdir()
        self.terms, self.made, self.full, self.unpriced, self.broken = terms, {}, set(), False, False
        self.budget = Budget(caps or {}, {name: [name] for name in caps or () if name})
        self.prices = dict(zip(MARKETS, (3.6, 3.96, 3.6, 3.96), strict=True))
        super().__init__(folder, {"bought": count})

    def restart(self):
        self.pools["bought"] = replace(self.pools["bought"], market=self.terms)
        super().restart()
        places = self.folder, self.folder
        self.reconciler.buyer = Buyer(self.budget, {"sky": self}, self, self.ledger, *places, lambda line: None, dict)

    def books(self, query):
        with cost_ledger.opened(self.folder) as kept:
            return kept.db.execute(query).fetchall()

    def bill(self, until):
        """As the cloud reckons it."""
        ran = ((server, max((server.ended or until) - server.began, 60)) for server in self.made.values())
        return sum(self._price(server.purchase) * seconds / 3600 for server, seconds in ran)

    def _price(self, purchase):
        return self.prices[purchase[:2]] if purchase.spot else self.terms.kinds[purchase.type].on_demand

    def take(self, server_id, evicted=True):
        self.made[server_id] = replace(
            self.rows.pop(server_id)[0], state=State.DELETING, ended=self.now, evicted=evicted
        )

    def _boot(self):
        for name in list(self.rows) if self.broken else ():
            self.take(name, evicted=False)
        super()._boot()

    def _schedule(self):
        jobs = self.sim_jobs
        self.sim_jobs = {
            name: job
            for name, job in jobs.items()
            if not (job.state == "PENDING" and job.features)
            and not (job.state == "CONFIGURING" and not (self.folder / f"granted/{name}.{job.restarts}").exists())
            and not (job.state == "RUNNING" and self.now < job.begin + job.lasts)
        }
        super()._schedule()
        self.sim_jobs = jobs

    def _end(self, job, state):
        job.ran, job.restarts = (job.nodes, job.begin, self.now), job.restarts + 1
        super()._end(job, state)

    def nodes(self):
        own = {"own1": Node("own1", frozenset(["ALLOCATED"]), partitions=("p",))}
        return super().nodes() | own

    def demands(self):
        self._step()
        found = []
        for name, job in self.sim_jobs.items():
            nodes, start, end = job.ran if job.state == "COMPLETED" else (job.nodes, job.begin, job.begin + job.limit)
            found.append(
                Demand(
                    name, job.state, True, job.requeue, nodes, ("p",), job.note, end, start, number=name,
                    restarts=job.restarts, account=job.account, limit=job.limit, size=job.size, cpus=job.size,
                    features=job.features,
                )
            )  # fmt: skip
        return found

    def set_jobs(self, ids, **values):
        super().set_jobs(ids, **values)
        for job in map(self.sim_jobs.get, ids):
            job.features, job.note = values.get("features", job.features), job.note.strip("-")
        return ""

    def end(self, job, requeue):
        self._step()
        self._end(self.sim_jobs[job], "PENDING" if requeue else "CANCELLED")
        return ""

    def buy(self, orders):
        if (purchase := orders[0].purchase).spot and purchase[:2] in self.full:
            raise CloudError(Cause.CAPACITY, "full")
        try:
            return [self.create(order) for order in orders]
        finally:
            for name, (server, order, made) in list(self.rows.items()):
                if name not in self.made:
                    self.made[name] = replace(server, purchase=order.purchase, began=made)
                    self.rows[name] = self.made[name], order, made

    def servers(self):
        return [server for server in super().servers() if server.began]

    def delete(self, server_id):
        self._answer()
        if server_id in self.rows:
            self.take(server_id, evicted=False)

    def past(self):
        self._answer()
        return [server for server in self.made.values() if server.ended]

    def spot_prices(self, types):
        self._answer()
        if self.unpriced:
            raise CloudError(Cause.REFUSED, "not allowed")
        return dict(self.prices)
