"""(Slurm's state, the cloud's state) -> action. Values in, values out: no clock and no network."""

import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum

from tigon.clouds.protocol import Cause, Server, State
from tigon.slurm.nodes import CLOUDS, Node, Power

from .model import Launch, Pool, Standing, World

MOST_FAILED_BOOTS = 3
_LONGEST_BACK_OFF = 16
_STOPPED_SECONDS = 3600  # and then it gets one more try, since the cause may have passed


class Do(Enum):
    LAUNCH = "launch"  # ask the cloud for a server
    ADOPT = "adopt"  # take a server that the ledger does not know as the node's
    FORGET = "forget"  # drop its launch, which voids the token and makes any server a stray
    DELETE = "delete"
    GIVE_UP = "give up"  # requeue its jobs, and mark it down
    POWER_UP = "power up"
    POWER_DOWN = "power down"
    RETIRE = "retire"  # power it down once its jobs have ended
    WITHHOLD = "withhold"  # keep jobs from being given it
    OFFER = "offer"  # undo that


class Blame(Enum):
    ROOM = "room"
    BOOT = "boot"


@dataclass(frozen=True)
class Action:
    do: Do
    node: str
    why: str = ""
    cloud: str = ""
    server: Server | None = None
    blame: Blame | None = None


@dataclass(frozen=True)
class Case:
    """One node, as each side sees it."""

    node: Node
    pool: Pool | None  # None once it has left the inventory
    launch: Launch | None
    server: Server | None  # its launch's
    strays: list[Server]  # any others that have its name
    stuck: bool  # whether one of those could not be deleted
    heard: bool  # whether its cloud answered
    closed: str  # why its pool starts no nodes, if it does not
    now: float
    picked: bool = False  # for a node that is bought: whether it may be,
    denied: str = ""  # or why not
    evicted: bool = False

    def action(self, do: Do, why: str = "", blame: Blame | None = None) -> Action:
        return Action(do, self.node.name, why, self.launch.cloud if self.launch else "", self.server, blame)


def decide(world: World) -> Iterator[Action]:
    pool_of = {node: pool for pool in world.pools.values() for node in pool.nodes}
    closed = {name: closure(world, pool) for name, pool in world.pools.items()}
    named: dict[str, list[tuple[str, Server]]] = defaultdict(list)
    for cloud, servers in world.servers.items():
        for server in servers:
            named[server.node].append((cloud, server))
    for name in dict.fromkeys([*pool_of, *world.launches, *named]):
        node, pool, launch = world.nodes.get(name), pool_of.get(name), world.launches.get(name)
        found = named.get(name, [])
        own = next((s for _, s in _first(found, launch) if launch and s.launch == launch.id), None)
        if node and node.power is Power.ON and not launch and (heir := _heir(node, found)):
            yield Action(Do.ADOPT, name, "the ledger did not know its server", *heir)
            continue
        strays = [(cloud, server) for cloud, server in found if server is not own]
        why = "Slurm has no such node" if not node else "the node has another" if own else "its node was powered down"
        # Also one that the cloud says it is deleting, which it may never finish unless it is asked again.
        yield from (Action(Do.DELETE, name, why, cloud, server) for cloud, server in strays)
        if not node:
            yield from [Action(Do.FORGET, name)] if launch else []
            continue
        home = launch.cloud if launch else pool.cloud if pool else ""
        # A server whose id is known is asked for by that. Any other may be in the part that did not answer.
        unnamed = not (launch.server or launch.refused) if launch else node.power is Power.ON
        stuck = any(server.id in world.undeletable for _, server in strays)
        case = Case(
            node,
            pool,
            launch,
            own,
            [s for _, s in strays],
            stuck,
            home in world.servers and not (home in world.partly and unnamed),
            closed[pool.name] if pool else "",
            world.now,
            name in world.picks,
            world.denied.get(name, ""),
            name in world.evicted,
        )
        if action := next_action(case):
            yield action


def _first(found: list[tuple[str, Server]], launch: Launch | None) -> list[tuple[str, Server]]:
    """A copy of a server has its launch too, so the one that joined, or that the cloud named, comes first."""
    if len(found) < 2 or not launch:
        return found
    return sorted(
        found, key=lambda each: (each[1].address != (launch.address or None), each[1].id != launch.server, each[1].id)
    )


def _heir(node: Node, found: list[tuple[str, Server]]) -> tuple[str, Server] | None:
    """The server that a working node runs on is never a stray, whatever became of the ledger."""
    alive = [
        each for each in found if each[1].state is not State.DELETING and not ("DOWN" in node.flags and not node.held)
    ]
    return min(alive, key=lambda each: each[1].address != node.address, default=None)


def next_action(case: Case) -> Action | None:
    node = case.node
    match node.power:
        case Power.OFF | Power.STOPPING if case.launch:
            return case.action(Do.FORGET)
        case Power.OFF | Power.STOPPING:
            return _at_rest(case)
        case _ if "DOWN" in node.flags and not node.held:
            return None if "POWER_DOWN" in node.flags else case.action(Do.POWER_DOWN, node.reason.removeprefix(CLOUDS))
        case Power.STARTING:
            return _starting(case)
        case Power.ON:
            return _on(case)


def _at_rest(case: Case) -> Action | None:
    node, stopping = case.node, case.node.power is Power.STOPPING
    if node.held or not case.pool or "POWER_DOWN" in node.flags:
        return None
    # Slurm gives a job its nodes before they are started, and an interactive job does not survive their loss.
    match case.closed or ("its last server is still being deleted" if case.strays and not stopping else ""):
        case "" if stopping:
            return case.action(Do.OFFER) if case.heard and not case.strays else None
        case "" if node.shut:
            return case.action(Do.OFFER) if case.heard else None
        case "" if "NOT_RESPONDING" in node.flags:
            # `scontrol resume` leaves that flag, which would hide the node from jobs after a restart.
            return case.action(Do.POWER_DOWN)
        case "":
            return case.action(Do.POWER_UP) if node.name in case.pool.static else None
        case why:
            return None if node.shut and node.reason == CLOUDS + why else case.action(Do.WITHHOLD, why)


def _starting(case: Case) -> Action | None:
    launch, server, pool = case.launch, case.server, case.pool
    if not launch:
        if not pool or case.closed or case.denied:
            return case.action(Do.GIVE_UP, case.closed or case.denied or "it has left the inventory")
        if case.stuck:
            return case.action(Do.GIVE_UP, "its last server could not be deleted")
        # Slurm ignores a machine that booted before it said POWERING_UP.
        ready = case.heard and not case.strays and "POWERING_UP" in case.node.flags
        return case.action(Do.LAUNCH) if ready and (case.picked or not pool.market) else None
    if pool and pool.market and (action := _bought(case, launch)):
        return action
    if launch.refused:
        return case.action(Do.GIVE_UP, f"{launch.cause}: {launch.error}", Blame.ROOM)
    if launch.error and not launch.cause:
        return case.action(Do.GIVE_UP, f"it could not join: {launch.error}", Blame.BOOT) if case.heard else None
    age = case.now - launch.created
    late = pool is not None and age > pool.boot_seconds
    match server:
        case None | Server(state=State.UNKNOWN) if server or not case.heard:
            return case.action(Do.GIVE_UP, "its cloud did not answer while it booted", Blame.ROOM) if late else None
        case None if launch.server:
            return case.action(Do.GIVE_UP, "its server vanished while it booted")
        case None if pool and age < 2 * pool.answer_seconds:
            return None  # a request that got no answer may yet succeed
        case None if launch.cause:
            return case.action(Do.GIVE_UP, f"{launch.cause}: {launch.error}", Blame.ROOM)
        case None:
            return case.action(Do.FORGET)  # the reconciler died before it asked
        case Server(state=State.FAILED, cause=Cause() as cause):
            return case.action(Do.GIVE_UP, f"{cause.value}: {server.fault}", Blame.ROOM)
        case Server(state=State.FAILED):
            return case.action(Do.GIVE_UP, f"its server failed: {server.fault}", Blame.BOOT)
        case Server(state=State.STOPPED):
            return case.action(Do.GIVE_UP, "its server stopped before it joined", Blame.BOOT)
        case Server(state=State.DELETING):
            return case.action(Do.GIVE_UP, "its server was deleted while it booted")
        case Server(state=State.BUILDING) if late:
            return case.action(Do.GIVE_UP, f"the cloud was still building it after {age:.0f} s", Blame.ROOM)
        case Server() if late and launch.joined:
            return case.action(Do.GIVE_UP, f"it had its kit, but no slurmd after {age:.0f} s", Blame.BOOT)
        case Server() if late:
            return case.action(Do.GIVE_UP, f"it had not joined after {age:.0f} s", Blame.BOOT)
    return None


def _bought(case: Case, launch: Launch) -> Action | None:
    """When one market has no room, the node keeps its job and tries the next."""
    server = case.server
    full = launch.cause in (Cause.CAPACITY.value, Cause.QUOTA.value) or (server and server.cause)
    if (full or (case.evicted and not launch.joined)) and case.heard:
        return case.action(Do.FORGET)
    if case.evicted:
        return case.action(Do.GIVE_UP, "it was evicted")
    if launch.server and case.heard and (not server or server.state is State.DELETING):
        # One that cannot boot may shut down, and so be deleted. Unless that counts, it is bought again for ever.
        return case.action(Do.GIVE_UP, "its instance ended before it joined", Blame.BOOT)
    return None


def _on(case: Case) -> Action | None:
    node, launch, pool = case.node, case.launch, case.pool
    outdated = bool(launch and pool and (launch.cloud, launch.flavour) != (pool.cloud, pool.flavour) and launch.flavour)
    if "INVALID_REG" in node.flags and not node.busy:
        if outdated:
            return case.action(Do.POWER_DOWN, "it is out of date")
        return case.action(Do.GIVE_UP, f"Slurm refused it: {node.reason}", Blame.BOOT)
    if not case.heard or "DOWN" in node.flags or ("POWER_DOWN" in node.flags and not launch):
        return None
    match case.server:
        case None | Server(state=State.DELETING | State.STOPPED) if case.evicted:
            return case.action(Do.GIVE_UP, "it was evicted")
        case None | Server(state=State.DELETING):
            return case.action(Do.GIVE_UP, "its server is gone")
        case Server(state=State.STOPPED):
            return case.action(Do.GIVE_UP, "its server was stopped")
        case Server(state=State.FAILED, fault=fault) if "NOT_RESPONDING" in node.flags:
            # Not before: a failed migration leaves a server in error, and running.
            return case.action(Do.GIVE_UP, f"its server failed: {fault}")
        case _ if node.held or "POWER_DOWN" in node.flags:
            return None
        case _ if outdated:
            return case.action(Do.RETIRE, "it is out of date")
        case _ if node.shut:
            return case.action(Do.RETIRE, node.reason.removeprefix(CLOUDS))
    return None


def closure(world: World, pool: Pool) -> str:
    """Why the pool starts no nodes just now, or nothing."""
    standing, silence = world.standings.get(pool.name, Standing()), world.silences.get(pool.cloud)
    if standing.stopped and world.now < standing.failed_at + _STOPPED_SECONDS:
        return f"pool {pool.name} is stopped after {standing.failed_boots} failed boots: {standing.reason}"
    if silence and world.now - silence.since >= pool.answer_seconds:
        return f"pool {pool.name} is set aside while {pool.cloud} does not answer"
    if pool.name in world.shut:
        return f"pool {pool.name} is set aside: {world.shut[pool.name]}"
    if world.now < standing.aside_until:
        until = time.strftime("%H:%M:%S", time.localtime(standing.aside_until))
        return f"pool {pool.name} is set aside until {until}: {standing.reason}"
    return ""


def blamed(standing: Standing, pool: Pool, launch: Launch, action: Action, now: float) -> Standing:
    """Nodes that were asked for together fail as one."""
    if launch.created <= standing.failed_at:
        return standing
    standing = replace(standing, failed_at=now, reason=action.why)
    if action.blame is Blame.BOOT:
        return replace(
            standing, failed_boots=standing.failed_boots + 1, stopped=standing.failed_boots + 1 >= MOST_FAILED_BOOTS
        )
    wait = pool.retry_seconds * min(2**standing.refusals, _LONGEST_BACK_OFF)
    return replace(standing, refusals=standing.refusals + 1, aside_until=now + wait)
