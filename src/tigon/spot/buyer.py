"""The part of each pass that concerns money: bill, read the prices, and judge the jobs."""

import contextlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tigon.base.errors import Unreadable
from tigon.base.files import write
from tigon.clouds.protocol import Cause, Cloud, CloudError, Seller, Server
from tigon.elastic.ledger import Ledger
from tigon.elastic.model import Launch, World
from tigon.elastic.scheduler import Scheduler
from tigon.slurm.nodes import Node, Power

from . import billing, cost_ledger
from .budget import Lease, Promises, month
from .choice import Pick, Shelf
from .eligibility import ENDING_SECONDS, Eligibility, Verdicts
from .enforcement import Enforcer
from .engine import Trend
from .queue import Demand
from .terms import Budget

_PRICES_SECONDS, _AGAIN_SECONDS = 300, 20
_PASSES_SECONDS = 900


@dataclass
class Buyer:
    budget: Budget
    clouds: Mapping[str, Cloud]
    slurm: Scheduler
    ledger: Ledger
    state: Path
    run: Path
    log: Callable[[str], None]
    issue: Callable[[Mapping[str, Any]], object]  # a pool's credentials for its data
    report: dict[str, Any] = field(default_factory=dict)
    due: dict[tuple[str, str], float] = field(default_factory=dict)  # when a cloud is next asked each thing
    errors: dict[tuple[str, str], str] = field(default_factory=dict)
    issued: dict[str, float] = field(default_factory=dict)
    told: set[tuple[str, str]] = field(default_factory=set)
    verdicts: Verdicts = field(default_factory=Verdicts)
    payer_of: dict[str, str] = field(default_factory=dict)

    @cached_property
    def enforcer(self) -> Enforcer:
        return Enforcer(self.slurm, self.ledger, self.run / "granted", self.log)

    def consider(self, world: World, shown: Mapping[str, Node]) -> World:
        """With the nodes to buy, and the pools that are shut. Nothing is bought unless it can be written down."""
        jobs, pools = self.slurm.demands(), {name: pool for name, pool in world.pools.items() if pool.market}
        granted, deserted = self.enforcer.granted(), self.enforcer.deserted(world.nodes, jobs)
        bought = {node for pool in pools.values() for node in pool.nodes}
        try:
            with cost_ledger.opened(self.state) as kept:
                listed = kept.open_instances()
            # The clouds are asked while the ledger is not locked.
            prices, gone = self._prices(world), self._gone(world, listed)
            with cost_ledger.opened(self.state) as kept:
                bill = self._bill(kept, world, jobs, shown, prices, gone)
                self.verdicts = self._judge(kept, world, jobs, shown, granted, deserted)
                launches = world.launches.values()  # one whose answer was lost names no server
                rows = [row for e in launches if (row := kept.find(e.server or "-", e.id) or kept.of_launch(e.id))]
        except Unreadable as error:
            self.report, rows = {"error": str(error)}, []
            asking = (
                j for j in jobs if j.state == "CONFIGURING" and j.attempt not in granted and bought & set(j.nodes)
            )
            why = "the cost ledger cannot be read"
            self.verdicts = Verdicts(granted, dict.fromkeys(asking, why), shut=dict.fromkeys(pools, why))
        else:
            self.due |= {(cloud, "prices"): world.now + _PRICES_SECONDS for cloud in prices}
            self.due |= {(cloud, "past"): float("inf") for cloud in gone}
            self._note(bill, world.now)
        shut = self._renew_passes(world) | self.verdicts.shut
        self.enforcer.let_through(self.verdicts, granted, jobs)
        self.enforcer.send_back(self.verdicts, world)
        self.enforcer.mark(
            self.verdicts, jobs, world.now, own=len(shown) > sum(len(pool.nodes) for pool in pools.values())
        )
        self.payer_of = {
            node: job.account for job in jobs if job.attempt in self.verdicts.granted for node in job.nodes
        }
        return replace(
            world,
            picks=frozenset(self.verdicts.picks),
            denied=self.verdicts.denied | {n: "its job has gone" for n in deserted if n in bought},
            shut=shut,
            evicted=frozenset(row.node for row in rows if row.evicted),
            barred=frozenset(job.id for job in [*self.verdicts.barred, *(job for job in jobs if job.barred)]),
        )

    def order(self, world: World, launches: Iterable[Launch]) -> None:
        """Writes down what is about to be asked for."""
        with cost_ledger.opened(self.state) as kept:
            for each in launches:
                terms, (purchase, price) = world.pools[each.pool].market, self.pick(each.node)
                assert terms
                whose = each.id, each.node, each.pool, each.cloud
                account = self.payer_of.get(each.node, "")
                kept.keep(billing.entry(*whose, purchase, price - terms.disk_price, terms, account, each.created))

    def pick(self, node: str) -> Pick:
        return self.verdicts.picks[node]

    def _sellers(self, world: World) -> dict[str, Seller]:
        return {name: cloud for name in world.servers if isinstance(cloud := self.clouds[name], Seller)}

    def _failed(self, key: tuple[str, str], error: CloudError, now: float) -> None:
        if self.errors.get(key) != str(error):
            self.log(f"{key[0]}: {key[1]}: {error}")
        # A call that hangs holds up the pass, so it is not soon made again.
        hung = error.cause is Cause.UNANSWERED
        self.due[key], self.errors[key] = now + (_PRICES_SECONDS if hung else _AGAIN_SECONDS), str(error)

    def _prices(self, world: World) -> dict[str, dict[tuple[str, str], float]]:
        found = {}
        for name, cloud in self._sellers(world).items():
            terms = [
                p.market for p in world.pools.values() if p.cloud == name and p.market and p.market.buy != "on_demand"
            ]
            if not terms or world.now < self.due.get((name, "prices"), 0):
                continue
            stated = {
                (market.type, market.zone): t.stated[market.type]
                for t in terms
                for market in t.markets
                if market.type in t.stated
            }
            try:
                found[name] = cloud.spot_prices({kind for t in terms for kind in t.kinds}) | stated
                self.errors.pop((name, "prices"), None)
            except CloudError as error:
                self._failed((name, "prices"), error, world.now)
        return found

    def _gone(self, world: World, rows: list[cost_ledger.Instance]) -> dict[str, dict[str, Server | None]]:
        """A list may miss a server, so only the cloud's word that it is gone ends its bill."""
        found: dict[str, dict[str, Server | None]] = {}
        named = {launch.id: launch.server for launch in world.launches.values()}  # it may go before any list has it
        for name, cloud in self._sellers(world).items():
            missing = {row.server or named.get(row.launch, "") for row in rows if row.cloud == name}
            missing -= {"", *(server.id for server in world.servers[name])}
            with contextlib.suppress(CloudError):
                asks = missing or (name, "past") not in self.due
                past: dict[str, Server | None] = {server.id: server for server in (cloud.past() if asks else ())}
                found[name] = past | {each: None for each in missing - past.keys() if not cloud.server(each)}
        return found

    def _bill(
        self,
        kept: cost_ledger.CostLedger,
        world: World,
        jobs: list[Demand],
        shown: Mapping[str, Node],
        prices: Mapping[str, Mapping[tuple[str, str], float]],
        gone: Mapping[str, Mapping[str, Server | None]],
    ) -> billing.Billing:
        for pool in world.pools.values():
            trends, read = kept.trends(pool.cloud) if pool.cloud in prices else {}, prices.get(pool.cloud, {})
            for market in (market for market in (pool.market.markets if pool.market else ()) if market in read):
                assert pool.market
                before, ceiling = trends.get(market), pool.market.kinds[market.type].on_demand or read[market]
                now = max(world.now, before.at if before else 0)
                trend = before.after(now, read[market], ceiling) if before else Trend.begun(now, read[market])
                kept.set_trend(pool.cloud, market, trend)
        bill = billing.Billing(kept, world, jobs, shown)
        bill.close_all_but(self.clouds.keys())
        for name in gone:
            bill.cloud(name, [s for s in world.servers[name] if s.id not in gone[name]], gone[name])
        return bill

    def _judge(
        self,
        kept: cost_ledger.CostLedger,
        world: World,
        jobs: list[Demand],
        shown: Mapping[str, Node],
        granted: set[str],
        deserted: set[str],
    ) -> Verdicts:
        now, rows = world.now, kept.open_instances()
        first, spent = month(now)[0], defaultdict(float, kept.spent(f"{month(now)[0]:%Y-%m-%d}"))
        for row in rows:  # a cloud that does not answer goes on charging
            unbilled = max(now - max(row.billed or row.asked, first.timestamp()), 0)
            spent[row.account] += (row.price + row.disk_price) * unbilled / 3600
        promises = Promises(self.budget, spent, now)
        current = {row.node: row for row in rows if (e := world.launches.get(row.node)) and e.id == row.launch}
        shelves = {}
        for name, pool in world.pools.items():
            if pool.market:
                running = Counter(r.market for r in current.values() if r.pool == name and r.spot and not r.evicted)
                known = kept.trends(pool.cloud), kept.setbacks(pool.cloud)
                shelves[name] = Shelf(pool.market, *known, running, pool.retry_seconds, now)
        for row in rows:
            until = now + (shelves[row.pool].terms.idle_seconds if row.pool in shelves else 0) + ENDING_SECONDS
            key = row.node if current.get(row.node) is row else row.launch
            promises.make(row.account, {key: Lease(row.price + row.disk_price, until)})
        eligible = Eligibility(
            world.pools, shelves, promises, {node: row.price + row.disk_price for node, row in current.items()}
        )
        nodes = {name: node for name in eligible.pool_of if (node := world.nodes.get(name))}
        # A node whose launch has failed is the table's for this pass, and its jobs are judged at the next.
        failed = {name for name in nodes if name in world.launches and name not in current}
        up = {name for name, node in nodes.items() if node.works and not node.shut}
        passed_over = failed.union(deserted, *(job.nodes for job in jobs if job.state == "CONFIGURING"))
        starting = [
            name for name, n in nodes.items() if n.power is Power.STARTING and not n.busy and name not in passed_over
        ]
        judged = [job for job in jobs if job.state != "CONFIGURING" or failed.isdisjoint(job.nodes)]
        eligible.admit(judged, granted, up, starting)
        self.report = _report(kept, eligible, self.errors)
        pools_of = defaultdict(set)
        for name in nodes:
            for partition in shown[name].partitions:
                pools_of[partition].add(eligible.pool_of[name])
        eligible.sort_queue(jobs, pools_of, up, self.enforcer.expected, self.enforcer.tried)
        return eligible.verdicts

    def _note(self, bill: billing.Billing, now: float) -> None:
        for node, what in (event for event in bill.events if event[1].startswith("evicted") or event not in self.told):
            self.log(f"{node}: {what}")
            self.ledger.record(now, node, what)
        self.told = set(bill.events)
        for job in bill.requeued:
            self.ledger.add_requeued(job, False, now + 2)

    def _renew_passes(self, world: World) -> dict[str, str]:
        """The pools that are shut, since their nodes could not get at their data."""
        shut: dict[str, str] = {}
        for name, pool in world.pools.items():
            key, path = (name, "credentials for its data"), self.run / "passes" / f"{name}.json"
            if pool.market and pool.market.data and world.now >= self.due.get(key, 0):
                try:
                    write(path, json.dumps(self.issue(pool.market.data)), sync=False)
                    self.due[key], self.issued[name] = world.now + _PASSES_SECONDS, world.now
                    self.errors.pop(key, None)
                except CloudError as error:
                    self._failed(key, error, world.now)
            if key in self.errors and world.now - self.issued.get(name, 0) > 2 * _PASSES_SECONDS:
                shut[name] = f"no {key[1]}: {self.errors[key]}"
        return shut


def _report(
    kept: cost_ledger.CostLedger, eligible: Eligibility, errors: Mapping[tuple[str, str], str]
) -> dict[str, Any]:
    promises = eligible.promises
    return {
        "error": "",
        "pools": {
            name: {
                "policy": shelf.terms.policy.name,
                "max_share": shelf.terms.policy.max_share,
                "prices_error": errors.get((eligible.pools[name].cloud, "prices"), ""),
                "markets": shelf.explained(),
            }
            for name, shelf in eligible.shelves.items()
        },
        "budget": [
            {
                "account": payer or None,
                **{period: promises.budget.cap(payer, period) for period in ("per_hour", "per_month")},
                "usd_per_hour": promises.sums[payer].per_hour,
                "spent_usd": promises.spent[payer],
                "promised_usd": promises.sums[payer].this_month,
            }
            for payer in {"": None, **promises.budget.caps}
        ],
        "totals": kept.totals(),
    }
