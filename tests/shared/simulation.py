"""Slurm's power saving and a cloud, in memory and on a clock of their own. The scenario `elastic` has the real ones."""

import itertools
from dataclasses import dataclass, field, replace

from tigon.clouds.protocol import Cause, CloudError, Server, State
from tigon.elastic.ledger import Ledger
from tigon.elastic.model import Pool
from tigon.elastic.reconciler import Reconciler
from tigon.slurm.jobs import Job
from tigon.slurm.nodes import Node

IDLE_SECONDS, SUSPEND_TIMEOUT, RESUME_TIMEOUT, BOOT_SECONDS = 5, 120, 300, 8


class Killed(BaseException):
    pass


@dataclass
class SimNode:
    base: str = "IDLE"
    flags: set = field(default_factory=lambda: {"POWERED_DOWN"})
    reason: str = ""
    address: str = ""
    since: float = 0


@dataclass
class SimJob:
    size: int
    requeue: bool = True
    state: str = "PENDING"
    nodes: tuple = ()
    note: str = ""
    begin: float = 0
    runs: int = 0


class Simulation:
    """It stands for Slurm and for the cloud. `fuse` counts down the calls until the reconciler is killed."""

    def __init__(self, folder, pools):
        self.folder, self.now, self.fuse, self.ids = folder, 1000.0, None, itertools.count(1)
        self.pools = {
            name: Pool(name, "sky", "small", "node", frozenset(), tuple(f"{name}{n}" for n in range(count)), 60, 5, 10)
            for name, count in pools.items()
        }
        self.sim_nodes = {node: SimNode() for pool in self.pools.values() for node in pool.nodes}
        self.sim_jobs, self.rows, self.slurm_started = {}, {}, 0
        self.room, self.down, self.lost_answers, self.failed_deletes, self.most_for_one_node = 999, False, 0, 0, 0
        self.restart()

    def restart(self):
        self.ledger = Ledger(self.folder)
        self.ledger.db.execute("PRAGMA synchronous = OFF")
        self.reconciler = Reconciler(
            self.pools, {"sky": self}, self, self.ledger, self.folder / "consoles",
            lambda cloud, token: token, lambda: self.now, lambda line: None,
        )  # fmt: skip

    def _step(self):
        if self.fuse is not None:
            self.fuse -= 1
            if self.fuse < 0:
                raise Killed

    def tick(self, fuse=None):
        self.now, self.fuse = self.now + 1, fuse
        self._boot()
        self._schedule()
        self._save_power()
        try:
            self.reconciler.one_pass()
        except Killed:
            self.reconciler.calls.threads.shutdown()
            self.ledger.db.close()
            self.restart()

    # Slurm, as it moves by itself.

    def _boot(self):
        for key, (server, order, made) in list(self.rows.items()):
            if server.state is State.DELETING:
                del self.rows[key]
            elif server.state in (State.BUILDING, State.RUNNING) and self.now >= made + BOOT_SECONDS:
                self.rows[key] = replace(server, state=State.RUNNING), order, made
                if self.ledger.redeem(order.user_data, server.address, "key", self.now):
                    node = self.sim_nodes[order.node]
                    node.flags -= {"POWERING_UP", "POWERED_DOWN", "POWERING_DOWN", "NOT_RESPONDING"}
                    node.address, node.since = server.address, self.now

    def _schedule(self):
        unfit = {"DRAIN", "POWERING_DOWN", "POWER_DOWN"}
        for job in self.sim_jobs.values():
            free = [name for name, node in self.sim_nodes.items() if node.base == "IDLE" and not node.flags & unfit]
            if job.state == "PENDING" and job.begin <= self.now and len(free) >= job.size:
                job.state, job.nodes = "CONFIGURING", tuple(free[: job.size])
                for name in job.nodes:
                    self.sim_nodes[name].base = "ALLOCATED"
            elif job.state == "CONFIGURING" and not any(self.sim_nodes[name].flags for name in job.nodes):
                job.state, job.begin, job.runs = "RUNNING", self.now, job.runs + 1
            elif job.state == "RUNNING" and self.now > job.begin + 3:
                self._end(job, "COMPLETED")

    def _end(self, job, state):
        for node in (self.sim_nodes[name] for name in job.nodes if self.sim_nodes[name].base != "DOWN"):
            node.base, node.since = "IDLE", self.now
        job.state, job.nodes, job.begin = state, (), self.now + 121

    def _save_power(self):
        for name, node in self.sim_nodes.items():
            age, free = self.now - node.since, node.base != "ALLOCATED"
            if "POWERED_DOWN" in node.flags and not free:
                node.flags, node.since = node.flags - {"POWERED_DOWN"} | {"POWERING_UP", "NOT_RESPONDING"}, self.now
            elif "POWERING_UP" in node.flags:
                if age > RESUME_TIMEOUT:
                    self.set_nodes([name], "down", "ResumeTimeout reached", by_slurm=True)
                    node.flags = {"POWERED_DOWN"}
            elif "POWERING_DOWN" in node.flags:
                node.flags = node.flags - {"POWERING_DOWN"} | {"POWERED_DOWN"} if age > SUSPEND_TIMEOUT else node.flags
            elif free and ("POWER_DOWN" in node.flags or ("POWERED_DOWN" not in node.flags and age > IDLE_SECONDS)):
                kept = node.flags & {"DRAIN"} if "POWER_DOWN" not in node.flags else set()
                node.flags, node.since = kept | {"POWERING_DOWN"}, self.now

    # Slurm, as the reconciler uses it.

    def nodes(self):
        self._step()
        return {
            name: Node(name, frozenset([n.base, "CLOUD", *n.flags]), n.reason, n.address, ("p",))
            for name, n in self.sim_nodes.items()
        }

    def jobs(self):
        self._step()
        waiting = ((name, job) for name, job in self.sim_jobs.items() if job.state not in ("COMPLETED", "NODE_FAIL"))
        return [Job(name, job.state, True, job.requeue, job.nodes, ("p",), job.note) for name, job in waiting]

    def started(self):
        return self.slurm_started

    def set_nodes(self, names, state, reason="", by_slurm=False):
        if not by_slurm:
            self._step()
        for name in names:
            node = self.sim_nodes[name]
            node.reason = reason or node.reason
            if state in ("down", "power_down_force"):
                for job in (job for job in self.sim_jobs.values() if name in job.nodes):
                    self._end(job, "PENDING" if job.requeue else "NODE_FAIL")
            if state == "down":
                node.base = "DOWN"
            elif state == "drain":
                node.flags.add("DRAIN")
            elif state == "idle":
                node.base, node.flags, node.reason = "IDLE", node.flags - {"DRAIN"}, ""
            elif state == "resume" and "POWERING_DOWN" in node.flags:
                node.flags = {"POWERED_DOWN"}
            elif state == "power_down_force" and "POWERING_DOWN" not in node.flags:
                node.flags = node.flags - {"POWERING_UP"} | {"POWER_DOWN"}
        return ""

    def set_jobs(self, ids, **values):
        self._step()
        for job in map(self.sim_jobs.get, ids):
            job.note, job.requeue = values.get("admincomment", job.note), bool(values.get("requeue", job.requeue))
            job.begin = self.now if "starttime" in values else job.begin
        return ""

    # The cloud.

    def _answer(self):
        self._step()
        if self.down:
            raise CloudError(Cause.UNANSWERED, "down")

    def servers(self):
        self._answer()
        return [server for server, _, _ in self.rows.values()]

    def server(self, server_id):
        self._answer()
        return self.rows.get(server_id, [None])[0]

    def create(self, order):
        self._answer()
        number = next(self.ids)
        server = Server(
            f"id{number}", order.node, order.launch, State.BUILDING, f"10.0.0.{number}", flavour=order.flavour
        )
        present = [each for each, _, _ in list(self.rows.values())]
        if sum(each.state is not State.FAILED for each in present) >= self.room:
            server = replace(server, state=State.FAILED, cause=Cause.CAPACITY, fault="full")
        self.most_for_one_node = max(self.most_for_one_node, 1 + sum(each.node == order.node for each in present))
        self.rows[server.id] = server, order, self.now
        self._step()
        if self.lost_answers > 0:
            self.lost_answers -= 1
            raise CloudError(Cause.UNANSWERED, "timed out")
        return server.id

    def delete(self, server_id):
        self._answer()
        if self.failed_deletes > 0:
            self.failed_deletes -= 1
            raise CloudError(Cause.UNANSWERED, "error")
        self.rows[server_id] = replace(self.rows[server_id][0], state=State.DELETING), *self.rows[server_id][1:]

    def console(self, server_id):
        return "it booted"
