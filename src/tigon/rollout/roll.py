"""Moving nodes to another image, a few at a time. Values in, values out: no clock and no network.

A node is reserved, so that its jobs go on and no other starts. When the last has ended it boots the image, runs the
proof jobs in its reservation, and is released. Nothing is drained, so a person's drain is neither undone nor hidden.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tigon.base.errors import Failed
from tigon.base.nodelist import natural
from tigon.kit.boots import Boot
from tigon.slurm.nodes import Node, Power

PROOF_SECONDS = 1800
Stored = dict[str, Any]  # as `Boots.read` gives it


@dataclass(frozen=True)
class Seen:
    now: float
    pools: Mapping[str, Mapping[str, Any]]
    pool_of: Mapping[str, str]
    nodes: Mapping[str, Node]
    boots: Mapping[str, Boot]
    busy: frozenset[str] = frozenset()  # with a job, be it suspended
    reserved: frozenset[str] = frozenset()
    registered: Mapping[str, float] = field(default_factory=dict)  # when each node's slurmd started
    proofs: Mapping[str, str] = field(default_factory=dict)  # for a node whose jobs have ended: what failed, if any
    ends: Mapping[str, float] = field(default_factory=dict)  # when a busy node's last job reaches its limit


class Adoption(NamedTuple):
    pool: str
    image: str
    lacking: list[str]  # the packages for want of which it cannot wait for a roll

    @property
    def words(self) -> str:
        why = f", since they need {', '.join(self.lacking)}" if self.lacking else ""
        return f"{self.pool}'s nodes boot {self.image} from now on{why}"


def adopt(stored: Stored, pools: Mapping[str, Mapping[str, Any]]) -> Iterator[Adoption]:
    """A pool keeps its image until a roll, unless its kit now needs a package that this image was not made with."""
    for name in stored["pools"].keys() - pools.keys():
        del stored["pools"][name]
    for name, pool in pools.items():
        has = stored["pools"].get(name)
        lacking = sorted(set(pool["needs"]) - set(has["needs"])) if has and has["image"] != pool["image"] else []
        if not has or lacking or has["cloud"] != pool["cloud"]:
            stored["pools"][name] = {key: pool[key] for key in ("image", "needs", "cloud")} | {"former": None}
            yield Adoption(name, pool["image"], lacking)
        elif has["image"] == pool["image"]:
            has["needs"] = pool["needs"]


def begin(stored: Stored, pools: Mapping[str, Mapping[str, Any]], at_once: str, now: float, back: bool) -> None:
    """Going back needs no first node, and goes on past a failure while it has room: that image has run before."""
    targets = {}
    if back and (lacking := [name for name in pools if not stored["pools"][name]["former"]]):
        raise Failed(
            f"There is no former image that {', '.join(lacking)} could boot. "
            "Undo the change in the inventory, and run playbooks/reimage.yml."
        )
    for name, pool in pools.items():
        has = stored["pools"][name]
        if back:
            has["image"] = has["former"]
        elif has["image"] != pool["image"]:
            has["former"] = has["image"]
        targets[name] = has["image"] if back else pool["image"]
    former = stored["roll"]["moves"] if stored["roll"] else {}
    # A node that an earlier roll has restarted stays reserved, and goes first.
    moves = {
        node: _move(targets[move["pool"]], move["pool"], now, again=True)
        for node, move in former.items()
        if move["pool"] in targets and (move["phase"] != "waiting" or move["again"])
    }
    stored["roll"] = {"state": "rolling", "reason": "", "back": back, "at_once": at_once, "began": now}
    stored["roll"] |= {
        "targets": targets,
        "moves": moves,
        "moved": [],
        "proved": [*targets] if back else [],
        "left": [],
    }


def _move(image: str, pool: str, now: float, again: bool = False) -> dict[str, Any]:
    return {"image": image, "pool": pool, "phase": "waiting", "since": now, "again": again, "why": "", "jobs": []}


def outdated(targets: Mapping[str, str], seen: Seen) -> list[str]:
    """The nodes that run another image. One that is off has none."""
    return [
        name
        for name, pool in seen.pool_of.items()
        if pool in targets and name in seen.nodes and seen.nodes[name].power in (Power.ON, Power.STARTING)
        if seen.boots[name].image != targets[pool] and (seen.boots[name].at or seen.nodes[name].works)
    ]


def advance(stored: Stored, seen: Seen) -> Iterator[tuple[str, str]]:
    """Changes the record, and yields what is to be done to which node: reserve, boot, prove or release."""
    roll = stored["roll"]
    for name, move in list(roll["moves"].items()):
        if name not in seen.nodes or seen.pool_of.get(name) != move["pool"]:
            del roll["moves"][name]
        elif deed := _step(stored, name, move, seen):
            yield deed, name
    if roll["state"] == "rolling":
        _choose(stored, seen)
    yield from (("reserve", name) for name in roll["moves"] if name not in seen.reserved)
    yield from (("release", name) for name in sorted(seen.reserved - roll["moves"].keys()))


def _step(stored: Stored, name: str, move: dict[str, Any], seen: Seen) -> str | None:
    roll, node, boot = stored["roll"], seen.nodes[name], seen.boots[name]
    age, booted = seen.now - move["since"], boot.at >= move["since"]

    def enter(phase: str) -> None:
        move.update(phase=phase, since=seen.now)

    def fail(why: str) -> None:
        move.update(phase="failed", why=why)
        if not roll["back"] and roll["state"] == "rolling":
            roll.update(state="stopped", reason=f"{name} {why}")

    match move["phase"]:
        case "waiting" if (roll["state"] != "rolling" or node.held) and not move["again"]:
            del roll["moves"][name]
        case "waiting" if roll["state"] == "rolling" and name in seen.reserved and name not in seen.busy:
            if node.power is not Power.STOPPING and _may_go(roll, name, move):
                enter("booting")
                return "boot"
        case "booting" if booted and boot.error:
            fail(f"could not join: {boot.error}")
        case "booting" if booted and boot.image != move["image"]:
            fail("did not come up on the new image, and has booted its former one")
        case "booting" if booted and node.works and seen.registered.get(name, 0) >= int(boot.at):
            enter("proving")
            return "prove"
        case "booting" if age > seen.pools[move["pool"]]["boot_seconds"]:
            fail(f"was not back after {age:.0f} s" + (f" ({node.reason})" if node.reason else ""))
        case "booting" if not booted:
            return "boot"  # which does nothing to one that is on its way
        case "proving" if seen.proofs.get(name):
            fail(f"failed a proof job: {seen.proofs[name]}")
        case "proving" if name in seen.proofs:
            del roll["moves"][name]
            roll["moved"].append(name)
            _prove(stored, move["pool"], seen)
        case "proving" if node.shut or age > PROOF_SECONDS:
            fail(f"ran no proof job: {node.reason or 'they were still waiting after half an hour'}")
        case "proving" if not move["jobs"]:
            return "prove"
    return None


def _may_go(roll: Mapping[str, Any], name: str, move: Mapping[str, Any]) -> bool:
    """Until a node of its pool has passed, it goes alone."""
    others = (other for node, other in roll["moves"].items() if node != name and other["pool"] not in roll["proved"])
    return move["pool"] in roll["proved"] or all(other["phase"] == "waiting" for other in others)


def _prove(stored: Stored, pool: str, seen: Seen) -> None:
    roll, has = stored["roll"], stored["pools"][pool]
    if pool not in roll["proved"]:
        roll["proved"].append(pool)
        has["image"] = roll["targets"][pool]
        has["needs"] = seen.pools[pool]["needs"] if seen.pools[pool]["image"] == has["image"] else has["needs"]


def _choose(stored: Stored, seen: Seen) -> None:
    roll = stored["roll"]
    moves, targets = roll["moves"], {pool: image for pool, image in roll["targets"].items() if pool in seen.pools}
    behind = [name for name in outdated(targets, seen) if name not in moves]

    def fit(name: str) -> bool:
        node = seen.nodes[name]
        return not node.shut and (node.works or node.power is not Power.ON)

    def soonest(name: str) -> tuple[object, ...]:
        return name in seen.busy, seen.ends.get(name, math.inf), natural(name)

    def take(name: str) -> None:
        moves[name] = _move(targets[seen.pool_of[name]], seen.pool_of[name], seen.now)

    for pool in (pool for pool in targets if pool not in roll["proved"]):
        if any(move["pool"] == pool for move in moves.values()):
            continue
        own = [name for name in behind if seen.pool_of[name] == pool]
        changes = stored["pools"][pool]["image"] != targets[pool]
        off = [n for n, p in seen.pool_of.items() if p == pool and n in seen.nodes and seen.nodes[n].power is Power.OFF]
        if first := min(filter(fit, own + off * changes), key=soonest, default=None):
            take(first)
        elif changes and pool in seen.pool_of.values():
            roll.update(state="stopped", reason=f"no node of {pool} is in service, to try the image on")
            return
        else:
            _prove(stored, pool, seen)
    size = roll["at_once"]
    room = math.ceil(len(seen.pool_of) * int(size[:-1]) / 100) if size.endswith("%") else int(size)
    for name in sorted(filter(fit, behind), key=soonest):
        if name not in moves and len(moves) < room:  # of a pool that is yet to be proved, the first to be free goes
            take(name)
    if all(move["phase"] == "failed" for move in moves.values()):
        failures = "; ".join(f"{name} {move['why']}" for name, move in moves.items())
        roll.update(state="stopped" if moves else "done", reason=failures, left=behind)
