"""The controller's part of `tigon cloud check`: what it can reach, and one node's whole life by the usual path."""

import contextlib
import ipaddress
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tigon.base.errors import Failed
from tigon.base.programs import capture
from tigon.clouds.kinds import connect
from tigon.clouds.protocol import Cloud, CloudError, State
from tigon.site.slurm_settings import POWER_PARTITION
from tigon.slurm import jobs
from tigon.slurm.commands import SlurmError, run
from tigon.slurm.nodes import Power
from tigon.slurm.nodes import read as read_nodes
from tigon.spot import billing, cost_ledger

from . import places
from .ledger import Ledger
from .model import Launch, Pool
from .refresh import fresh_status, last_console
from .settings import Settings

_JOB_SECONDS, _DELETION_SECONDS = 300, 600


class Step(NamedTuple):
    name: str
    outcome: str  # ok, warning or failed
    detail: str
    seconds: float | None = None
    usd: float | None = None


def probe(given: Settings, cloud: str, subnets: Sequence[str]) -> dict[str, Any]:
    pools = [pool for pool in given.pools.values() if pool.cloud == cloud]
    error = ""
    try:
        if pools:
            connect(given.clouds[cloud]).servers()
    except CloudError as failure:
        error = str(failure)
    return {
        "addresses": [given.controller, *given.backups],
        "images": sorted({pool.image for pool in pools}),
        "error": error,
        "unrouted": [subnet for subnet in subnets if not _routed(ipaddress.IPv4Network(subnet))],
    }


def _routed(subnet: ipaddress.IPv4Network) -> bool:
    """At both its ends, short of the addresses that a cloud keeps for itself."""
    ends = (subnet[4], subnet[-3]) if subnet.prefixlen < 29 else (subnet[1],)
    return all(capture(["ip", "route", "get", str(end)]).ok for end in ends)


@dataclass
class _Trial:
    pool: Pool
    node: str
    cloud: Cloud
    ledger: Ledger
    began: float
    step: str = "asked for"
    job: str = ""
    launch: Launch | None = None

    def steps(self) -> Iterator[Step]:
        partition = f"{POWER_PARTITION}{self.pool.name}+check"  # the pool need be in no other yet
        self._remove(partition)
        run(["scontrol", "create", f"partitionname={partition}", f"nodes={self.node}", "rootonly=yes", "hidden=yes"])
        try:
            options = ["--parsable", "--job-name=tigon-check", f"--partition={partition}", "--time=5", "--chdir=/"]
            self.job = run(["sbatch", *options, "--output=/dev/null", "--wrap=true"]).strip()
            yield from self._life()
        except (Failed, SlurmError) as failure:
            yield Step(self.step, "failed", str(failure), time.time() - self.began)
        finally:
            self._remove(partition)
            with contextlib.suppress(SlurmError):
                run(["scontrol", "update", f"nodename={self.node}", "state=power_down_asap"])
        if self.launch and self.launch.server:
            yield from self._end(self.launch)

    @staticmethod
    def _remove(partition: str) -> None:
        for command in (["scancel", f"--partition={partition}"], ["scontrol", "delete", f"partitionname={partition}"]):
            with contextlib.suppress(SlurmError):  # it may not be there
                run(command)

    def _life(self) -> Iterator[Step]:
        boot = self.pool.boot_seconds + _JOB_SECONDS  # the reconciler gives up first, and says why
        yield self._await("asked for", boot, lambda: self.launch and self.launch.server)
        yield self._await("joined", boot, lambda: self.launch and self.launch.joined and f"from {self.launch.address}")
        yield self._await(
            "job", boot, lambda: self._job().state == "COMPLETED" and f"job {self.job} ran on {self.node}"
        )

    def _job(self) -> jobs.Job:
        if not (job := jobs.one(self.job)):
            raise Failed(f"Slurm has forgotten job {self.job}")
        return job

    def _await(self, step: str, seconds: float, condition: Callable[[], object]) -> Step:
        self.step, since = step, time.time()
        while True:
            self.launch = self.ledger.launches().get(self.node, self.launch)
            if said := condition():
                return Step(step, "ok", str(said), time.time() - since)
            job = self._job()
            barred = job.state == "PENDING" and job.note and time.time() > since + 30
            ended = job.state not in ("PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED")
            if job.restarts or barred or ended or time.time() > since + seconds:
                raise Failed(self._why(job.note or f"the job is {job.state} ({job.reason})"))
            time.sleep(0.5)

    def _why(self, said: str) -> str:
        console = list(last_console([self.node], self.began, 15))
        own = (e for e in self.ledger.events(200) if e["node"] == self.node and float(str(e["at"])) >= self.began)
        lines = [said, *(f"{self.node}: {event['what']}" for event in own), *console]
        if self.launch and self.launch.server and not self.launch.joined:
            lines.append(f"A node needs a route to the controller's port {places.JOIN_PORT}, with no NAT between.")
        elif self.launch and self.launch.joined:
            lines.append(f"The controller and {self.launch.address} must reach each other on every port.")
        return "\n".join(lines)

    def _end(self, launch: Launch) -> Iterator[Step]:
        since = time.time()
        while not self._gone(launch):
            if time.time() > since + _DELETION_SECONDS:
                yield Step("deleted", "failed", f"{launch.server} is still there. See: tigon cloud status")
                return
            time.sleep(1)
        yield Step("deleted", "ok", launch.server, time.time() - since)
        if not self.pool.market:
            yield Step(
                "cost", "ok", f"the server lived {time.time() - launch.created:.0f} s, at no price that is known"
            )
            return
        fresh_status()
        with cost_ledger.opened(places.STATE) as kept:
            row = kept.find(launch.server, launch.id)
        if row and row.began:
            seconds = max((row.ended or time.time()) - row.began, billing.LEAST_SECONDS)
            usd = (row.price + row.disk_price) * seconds / 3600
            usd += (row.sent * row.gib_price + row.crossed * row.zone_gib_price) / 2**30
            yield Step("cost", "ok", f"${usd:.4f} for {seconds:.0f} s of {row.type} in {row.zone}", usd=usd)

    def _gone(self, launch: Launch) -> bool:
        try:
            server = self.cloud.server(launch.server)
        except CloudError:
            return False
        return not server or (bool(self.pool.market) and server.state is State.DELETING)  # which is billed no more


def launch(given: Settings, pool_name: str) -> list[Step]:
    pool, nodes = given.pools[pool_name], read_nodes()
    if why := fresh_status()["pools"][pool_name]["reason"]:
        return [Step("asked for", "failed", f"{why}. Once that is mended: tigon cloud resume {pool_name}")]
    free = (nodes[name] for name in reversed(pool.nodes) if name in nodes and name not in pool.static)
    if not (node := next((each for each in free if each.power is Power.OFF and not each.shut), None)):
        return [Step("asked for", "failed", f"every elastic node of {pool_name} is up or drained. Try again later.")]
    return list(_Trial(pool, node.name, connect(given.clouds[pool.cloud]), Ledger(places.STATE), time.time()).steps())
