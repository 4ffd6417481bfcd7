"""The end of a run, as root on the controller: running nodes get the present kit, and the static ones are up."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.nodelist import fold
from tigon.kit import pack, send
from tigon.slurm.nodes import Power
from tigon.slurm.nodes import read as read_nodes

from . import consoles, places, status
from .ledger import Ledger
from .model import Launch
from .settings import Settings

_PASS_SECONDS = 180


def settle(given: Settings, ledger: Ledger, strict: bool = False) -> dict[str, list[str]]:
    """With `strict`, it fails for a node with jobs that cannot be updated."""
    changes, notes = list[str](), list[str]()
    _let_outdated_nodes_go()
    missing = _missing(given)
    for name, standing in ledger.standings().items():
        if standing.stopped or (name in given.pools and given.pools[name].static & missing):
            ledger.set_standing(name, None)
            changes.append(f"give the pool {name} another try")
    if missing:
        changes.append(f"boot {fold(missing)}")
        _await_static(given, ledger)
    _refresh(given, ledger, changes, notes, strict)
    if former := given.clouds.keys() - given.declared:
        seen = fresh_status()["clouds"]
        for name in sorted(former):
            if seen.get(name, {}).get("servers") == 0 and not seen[name]["error"]:
                (places.SETTINGS / "clouds" / f"{name}.json").unlink()
                changes.append(f"forget the cloud {name}")
            else:
                notes.append(f"The controller keeps the credentials of {name} until a run finds its last server gone.")
    return {"changes": changes, "notes": notes}


def fresh_status() -> dict[str, Any]:
    asked = time.time()
    while (seen := status.load(places.RUN, time.time()))["at"] < asked:
        if time.time() > asked + _PASS_SECONDS:
            raise Failed("The reconciler makes no pass. On the controller, see: journalctl -u tigon-cloud")
        (places.RUN / "wake").touch()
        time.sleep(0.5)
    return seen


def _let_outdated_nodes_go() -> None:
    """After a pass, and Slurm's next look, an idle node whose flavour has changed is on its way down."""
    fresh_status()
    deadline = time.monotonic() + 10
    while time.monotonic() < deadline and any("POWER_DOWN" in n.flags and not n.busy for n in read_nodes().values()):
        time.sleep(0.3)


def _missing(given: Settings) -> set[str]:
    static = {name for pool in given.pools.values() for name in pool.static}
    nodes = read_nodes() if static else {}
    return {
        name
        for name in static & nodes.keys()
        if not (nodes[name].held or nodes[name].works or (nodes[name].power is Power.ON and nodes[name].busy))
    }


def _await_static(given: Settings, ledger: Ledger) -> None:
    began, longest = time.time(), max(pool.boot_seconds for pool in given.pools.values()) + _PASS_SECONDS
    fresh_status()
    while missing := _missing(given):
        seen = status.load(places.RUN, time.time())
        for name, pool in given.pools.items():
            standing, silence = ledger.standings().get(name), ledger.silences().get(pool.cloud)
            why = standing.reason if standing and standing.failed_at > began else ""
            why = why or (silence.error if silence and seen["pools"][name]["reason"] else "")
            why = why or ("no reason is known" if time.time() > began + longest else "")
            if why and (absent := sorted(pool.static & missing)):
                raise Failed(
                    "\n".join(
                        [
                            f"{fold(absent)} did not come up: {why}",
                            *last_console(absent, began),
                            "The reconciler keeps trying. See: tigon cloud status",
                        ]
                    )
                )
        time.sleep(0.5)


def last_console(nodes: list[str], since: float, lines: int = 40) -> Iterator[str]:
    """Of the first of these nodes that has failed to boot since then."""
    fresh_status()  # the pass that found the failure may not have kept it yet
    for node in nodes:
        if (path := consoles.latest(places.STATE / "consoles", node)) and path.stat().st_mtime > since:
            yield from [f"{node}'s console ends:", *path.read_text().splitlines()[-lines:]]
            return


def _refresh(given: Settings, ledger: Ledger, changes: list[str], notes: list[str], strict: bool) -> None:
    kits = {name: pack.pack(places.SETTINGS, name) for name in given.pools}
    behind = [
        each
        for each in ledger.launches().values()
        if each.joined
        and each.pool in kits
        and (each.kit != kits[each.pool][1] or (strict and each.flavour == "outdated"))
    ]
    with ThreadPoolExecutor(32) as threads:
        failures = list(threads.map(lambda launch: _send(launch, kits[launch.pool][0]), behind))
    for launch, failure in zip(behind, failures, strict=True):
        if failure and strict and launch.node in (nodes := read_nodes()) and nodes[launch.node].busy:
            raise Failed(f"{launch.node} has jobs, and could not be updated: {failure}")
        if failure:
            # A node that cannot be brought up to date is replaced, as soon as no job needs it.
            notes.append(f"{launch.node} will be replaced when its jobs end, since it could not be updated: {failure}")
            ledger.update(launch, flavour="outdated", kit=kits[launch.pool][1])
        else:
            ledger.update(launch, kit=kits[launch.pool][1])
    changes += [f"update {fold(launch.node for launch in behind)}"] if behind else []


def _send(launch: Launch, packed: bytes) -> str:
    while True:
        done = send.give_kit(ssh.Remote(launch.address, ssh.ed25519(launch.host_key)), packed, launch.node)
        # One that has only just joined may not yet let the controller in.
        if done.status != ssh.UNREACHED or time.time() > launch.joined + 60:
            return "" if done.ok else ssh.complaint(done)
        time.sleep(2)
