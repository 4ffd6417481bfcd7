"""One pass: observe, let the table decide, act. Killed at any point, the next pass carries on."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from tigon.clouds.protocol import Cloud, CloudError, State
from tigon.slurm.jobs import Job
from tigon.slurm.nodes import CLOUDS, Node, Power
from tigon.spot.buyer import Buyer

from . import consoles, jobs
from .calls import Call, Calls
from .launching import Launcher, UserData
from .ledger import Ledger
from .model import Launch, Pool, Standing, World
from .observe import Observer
from .scheduler import Scheduler, plain
from .table import Action, Blame, Do, blamed, closure, decide

_IN_SLURM = (Do.GIVE_UP, Do.POWER_DOWN, Do.RETIRE, Do.WITHHOLD, Do.OFFER)
_MOST_NOTES = 500
_DELETE_AGAIN_SECONDS = {False: 5, True: 60}  # by whether the cloud says that it is at it
_REQUEUE_SECONDS = 600
# Nodes refuse a job that starts again within the second in which it was ended. And for a while Slurm goes on
# sending a dead node the order to end it, which would reach a new server with the same address.
_PAUSE_SECONDS, _PAUSE_AFTER_RUNNING_SECONDS = 2, 30


@dataclass
class Reconciler:
    pools: Mapping[str, Pool]
    clouds: Mapping[str, Cloud]
    slurm: Scheduler
    ledger: Ledger
    consoles: Path
    user_data: UserData
    clock: Callable[[], float]
    log: Callable[[str], None]
    calls: Calls = field(default_factory=Calls)
    deletes: dict[str, tuple[float, bool]] = field(default_factory=dict)  # when each was last tried, and if it failed
    image: Callable[[str, Pool], str] = lambda node, pool: pool.image  # what a node is to boot now
    buyer: Buyer | None = None

    @cached_property
    def observer(self) -> Observer:
        return Observer(self.clouds, self.ledger, self.clock)

    def one_pass(self) -> tuple[World, bool]:
        """What was seen, and whether anything was done."""
        self.calls.collect()
        shown = self.slurm.nodes()
        undeletable = frozenset(server for server, (_, failed) in self.deletes.items() if failed)
        world = replace(self.observer.world(self.pools, shown), undeletable=undeletable)
        world = self.buyer.consider(world, shown) if self.buyer else world
        return world, _Pass(self, world, shown).run()


class _Pass:
    def __init__(self, reconciler: Reconciler, world: World, shown: Mapping[str, Node]) -> None:
        self.r, self.world, self.shown = reconciler, world, shown
        self.slurm, self.ledger = reconciler.slurm, reconciler.ledger
        self.pool_of = {node: pool for pool in world.pools.values() for node in pool.nodes}

    @cached_property
    def jobs(self) -> list[Job]:
        return self.slurm.jobs()

    def run(self) -> bool:
        actions = list(decide(self.world))
        if self._blame(actions):  # so that the pool's other nodes are withheld before its jobs are queued again
            self.world = replace(self.world, standings=self.ledger.standings())
            actions = list(decide(self.world))
        by: dict[Do, list[Action]] = defaultdict(list)
        for action in self._still(actions):
            by[action.do].append(action)
        self._set_nodes(by[Do.WITHHOLD], "drain", with_reason=True)
        self._hasten_requeued()
        self._give_up(by[Do.GIVE_UP])
        self._update_ledger(by[Do.FORGET], by[Do.ADOPT])
        self._set_nodes(by[Do.POWER_DOWN], "power_down_force")
        self._set_nodes(by[Do.RETIRE], "power_down_asap")
        self._offer(by[Do.OFFER])
        self._set_nodes(by[Do.POWER_UP], "power_up")
        self._delete(by[Do.DELETE])
        if launched := [action.node for action in by[Do.LAUNCH]]:
            r, waiting = self.r, self.jobs if len(launched) > 1 else []
            launcher = Launcher(self.world, r.clouds, r.ledger, r.user_data, r.image, r.clock, self._tell, r.buyer)
            for calls in launcher.rounds(launched, waiting):
                r.calls.make(calls)
        self._note_waiting_jobs()
        return bool(actions or self.r.calls.running or self.ledger.requeued())

    def _still(self, actions: list[Action]) -> list[Action]:
        """While a slow cloud was asked, a job may have got a node, or a person may have drained it."""
        now = self.slurm.nodes() if any(action.do in _IN_SLURM for action in actions) else {}
        return [
            action
            for action in actions
            if action.do not in _IN_SLURM or (action.node in now and now[action.node] == self.world.nodes[action.node])
        ]

    def _tell(self, node: str, what: str) -> None:
        self.r.log(f"{node}: {what}")
        self.ledger.record(self.r.clock(), node, what)

    def _heed(self, failure: str) -> None:
        if failure:
            self.r.log(failure)

    def _blame(self, actions: Iterable[Action]) -> bool:
        standings = dict(self.world.standings)
        for action in actions:
            pool, launch = self.pool_of.get(action.node), self.world.launches.get(action.node)
            if action.blame and pool and launch:
                before = standings.get(pool.name, Standing())
                if (
                    after := blamed(before, pool, launch, replace(action, why=plain(action.why)[:150]), self.r.clock())
                ) != before:
                    standings[pool.name] = after
                    self.ledger.set_standing(pool.name, after)
        return standings != self.world.standings

    def _set_nodes(self, actions: Iterable[Action], state: str, with_reason: bool = False) -> None:
        alike = defaultdict(list)
        for action in actions:
            alike[action.why].append(action.node)
        for why, names in alike.items():
            self.r.log(f"{len(names)} node(s) from {names[0]}: {state}{f' ({why})' if why else ''}")
            self._heed(self.slurm.set_nodes(names, state, CLOUDS + why if with_reason else ""))

    def _offer(self, actions: list[Action]) -> None:
        # `resume` alone would mark a node that is down or drained as not responding.
        nodes = [self.world.nodes[action.node] for action in actions]
        for state, names in (
            ("idle", [n.name for n in nodes if n.shut]),
            ("resume", [n.name for n in nodes if n.power is Power.STOPPING]),
        ):
            self._heed(self.slurm.set_nodes(names, state) if names else "")

    def _give_up(self, actions: list[Action]) -> None:
        if not actions:
            return
        world, lost = self.world, {action.node: plain(action.why) for action in actions}
        for action in actions:
            if action.blame is Blame.BOOT and action.server:
                with contextlib.suppress(CloudError):
                    consoles.keep(
                        self.r.consoles, action.node, world.now, self.r.clouds[action.cloud].console(action.server.id)
                    )
        elastic = {n: world.nodes[n] for n, pool in self.pool_of.items() if n in world.nodes and n not in pool.static}
        fallout = jobs.fallout(lost, self.jobs, elastic)
        lent = {job.id for job, _ in fallout.jobs if job.batch and not job.requeue and self._unbegun(job)}
        with self.ledger.together():
            for node, why in lost.items():
                self._tell(node, why)
            for job, _ in fallout.jobs:
                if job.batch and (job.requeue or job.id in lent):
                    pause = _PAUSE_SECONDS if job.state == "CONFIGURING" else _PAUSE_AFTER_RUNNING_SECONDS
                    self.ledger.add_requeued(job.id, not job.requeue, self.r.clock() + pause)
        for job, why in fallout.jobs:
            self._warn(job, why, job.id in lent)
        lost |= dict.fromkeys(fallout.freed, "another of its job's nodes was lost")
        reasons = defaultdict(list)
        for name, why in lost.items():
            reasons[world.nodes[name].reason if world.nodes[name].held else CLOUDS + why].append(name)
        for reason, names in reasons.items():
            self._heed(self.slurm.set_nodes(names, "down", reason))
        # To power a node down would also end a person's drain.
        if free := [name for name in lost if not world.nodes[name].held or "INVALID_REG" in world.nodes[name].flags]:
            self._heed(self.slurm.set_nodes(free, "power_down_force"))

    @cached_property
    def started(self) -> float:
        return self.slurm.started()

    def _unbegun(self, job: Job) -> bool:
        return job.state == "CONFIGURING" and not jobs.may_have_begun(job.nodes, job.start, self.world, self.started)

    def _warn(self, job: Job, why: str, lent: bool) -> None:
        values: dict[str, object] = {"admincomment": jobs.NOTE + why} if jobs.may_note(job.note) else {}
        if lent:
            values["requeue"] = 1  # it has not begun, so nothing would run twice
        self._heed(self.slurm.set_jobs([job.id], **values) if values else "")
        if not job.batch:
            self.slurm.tell(job.id, why)

    def _hasten_requeued(self) -> None:
        """Slurm would keep them waiting two minutes. A job that was lent the right to be requeued gives it back."""
        requeued = self.ledger.requeued()
        known = {job.id: job for job in self.jobs} if requeued else {}
        for name, (lent, due) in requeued.items():
            job, values = known.get(name), dict[str, object]({"requeue": 0} if lent else {})
            overdue = self.world.now - due >= _REQUEUE_SECONDS
            if job and job.state == "PENDING" and self.world.now >= due:
                values["starttime"] = "now"
            elif job and not overdue and not (lent and job.state in ("RUNNING", "SUSPENDED")):
                continue
            failure = self.slurm.set_jobs([name], **values) if job and values else ""
            self._heed(failure)
            if not (failure and lent):
                self.ledger.drop_requeued(name)

    def _update_ledger(self, forgotten: list[Action], adopted: list[Action]) -> None:
        with self.ledger.together() if forgotten or adopted else contextlib.nullcontext():
            for action in forgotten:
                self.ledger.forget(action.node)
            for action in adopted:
                assert action.server
                pool, now = self.pool_of.get(action.node), self.world.now
                launch = Launch(
                    action.server.launch,
                    action.node,
                    pool.name if pool else "",
                    action.cloud,
                    action.server.flavour or "unknown",  # which is no pool's, so it is replaced once it is idle
                    now,
                    action.server.id,
                )
                key = self.shown[action.node].host_key
                self.ledger.add(replace(launch, joined=now, address=action.server.address, host_key=key), expires=0)
                self._tell(action.node, f"adopted: {action.why}")

    def _delete(self, actions: list[Action]) -> None:
        tried, now = self.r.deletes, self.world.now
        doomed = {action.server.id: action for action in actions if action.server}
        going = {a.server.id for a in actions if a.server and a.server.state is State.DELETING}
        due = {name for name, (at, _) in tried.items() if now - at >= _DELETE_AGAIN_SECONDS[name in going]}
        for name in due - doomed.keys():
            del tried[name]
        self.r.calls.make(self._deletion(name, doomed[name]) for name in doomed if name in due or name not in tried)

    def _deletion(self, server: str, action: Action) -> Call:
        before = self.r.deletes.get(server)
        self.r.deletes[server] = math.inf, bool(before and before[1])  # not again while this one is under way

        def done(error: CloudError | None) -> None:
            if not before or before[1] != bool(error):
                outcome = f"could not be deleted: {error}" if error else f"deleted: {action.why}"
                self._tell(action.node, f"server {server} {outcome}")
            self.r.deletes[server] = self.r.clock(), bool(error)

        return partial(self.r.clouds[action.cloud].delete, server), done

    def _note_waiting_jobs(self) -> None:
        closed = {
            partition: plain(why)
            for pool in self.world.pools.values()
            if (why := closure(self.world, pool))
            for node in pool.nodes
            for partition in (self.shown[node].partitions if node in self.shown else ())
        }
        waiting = [job for job in self.jobs if job.id not in self.world.barred] if closed else []
        for note, ids in jobs.waiting_notes(waiting, closed).items():
            self._heed(self.slurm.set_jobs(ids[:_MOST_NOTES], admincomment=note))
