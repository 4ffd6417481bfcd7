"""The timer's program: passes for some minutes, quickly while anything moves, and at once when Slurm calls."""

import sys
import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from tigon.base.files import working_in
from tigon.clouds.kinds import connect
from tigon.clouds.protocol import Seller, State
from tigon.kit.boots import Boots
from tigon.slurm import pair
from tigon.slurm.commands import SlurmError
from tigon.slurm.nodes import Power
from tigon.spot import cost_ledger
from tigon.spot.buyer import Buyer

from . import join, places, settings, status
from .ledger import Ledger
from .model import World
from .reconciler import Reconciler
from .scheduler import Scheduler

_RUN_SECONDS = 600
_AT_REST_SECONDS, _BOOTING_SECONDS, _MOVING_SECONDS = 10, 3, 1


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _written() -> object:
    return [
        (path, path.stat().st_mtime_ns)
        for path in sorted(places.SETTINGS.glob("**/*.json"))
        if path.parent.name != "kits"
    ]


def pause(world: World, acted: bool) -> float:
    powers = {node.power for node in world.nodes.values() if not node.held}
    states = {server.state for servers in world.servers.values() for server in servers}
    if acted or Power.STOPPING in powers or states & {State.BUILDING, State.DELETING}:
        return _MOVING_SECONDS
    returning = [s.aside_until - world.now for s in world.standings.values() if s.aside_until > world.now]
    waits = Power.STARTING in powers or world.silences or world.barred or world.shut
    return min([_BOOTING_SECONDS if waits else _AT_REST_SECONDS, *returning])


def _passes(given: settings.Settings, data: Mapping[str, Any]) -> object:
    from tigon.clouds.aws.passes import issue

    return issue(given.clouds[data["cloud"]], data)


def watch() -> None:
    end, wake = time.monotonic() + _RUN_SECONDS, places.RUN / "wake"
    while not pair.is_active():
        (places.RUN / "status.json").unlink(missing_ok=True)
        if time.monotonic() > end:
            return
        time.sleep(_BOOTING_SECONDS)
    with working_in(places.STATE):
        written, given, ledger = _written(), settings.read(places.SETTINGS), Ledger(places.STATE)
        clouds = {
            name: connect(values | {"pending": places.STATE / f"pending-{name}.json"})
            for name, values in given.clouds.items()
        }
        user_data = join.user_data(places.STATE, given.controller, backups=given.backups, clouds=given.clouds)
        reconciler = Reconciler(
            given.pools, clouds, Scheduler(), ledger, places.STATE / "consoles", user_data, time.time, _log
        )
        reconciler.image = lambda node, pool: Boots().launch(node, pool.name, pool.image, time.time())
        # Also once the last such cloud has left, since jobs may still be barred.
        if any(isinstance(cloud, Seller) for cloud in clouds.values()) or (places.STATE / cost_ledger.BEGUN).exists():
            folders = places.STATE, places.RUN
            reconciler.buyer = Buyer(given.budget, clouds, Scheduler(), ledger, *folders, _log, partial(_passes, given))
        while reconciler.calls.running or (time.monotonic() < end and _written() == written):
            if not pair.is_active():
                return
            wake.unlink(missing_ok=True)
            began = time.monotonic()
            try:
                world, acted = reconciler.one_pass()
            except SlurmError as error:
                _log(f"Slurm did not answer, so nothing is changed: {error}")
                seconds: float = _MOVING_SECONDS
            else:
                status.save(places.RUN, world, ledger, reconciler.buyer.report if reconciler.buyer else None)
                for path in (places.RUN / "joined").iterdir():
                    if path.name not in world.launches:
                        path.unlink()
                seconds = pause(world, acted)
            # A large cloud's lists are not asked for without a break.
            until = time.monotonic() + max(seconds, min(time.monotonic() - began, _BOOTING_SECONDS))
            while time.monotonic() < until and not wake.exists():
                time.sleep(0.05)
