"""Observes, decides and acts, for as long as a real-time job waits or has others paused."""

import contextlib
import json
import re
import time
from typing import Any

from tigon.base.programs import say
from tigon.slurm import pair
from tigon.slurm.commands import SlurmError

from . import episodes, scheduler
from .ledger import Ledger
from .model import ALIVE, WAKE, Rule

_HURRIED, _PATIENT = 0.2, 1.0
_LIFE_SECONDS = 600
_DATABASE_LAG = 30  # after a job's start, by when its victims' records have arrived
_SEARCH_EVERY = 60
_WAKING = 3  # a node hears of a resume only after the pause, which takes it two seconds
_GONE = re.compile("no longer pending|already finished|Invalid job id")


def one_pass(rule: Rule, ledger: Ledger) -> float | None:
    """The seconds until the next is due, or None if there is nothing to attend to."""
    WAKE.unlink(missing_ok=True)
    stored, seen = ledger.read(), scheduler.observe(rule)
    before = json.dumps(stored)
    outcome = episodes.advance(rule, stored["episodes"], seen)
    waiting = any(request.state == "PENDING" for request in seen.requests)
    # Accounting may be slow or away, and must never delay a job.
    calm = not outcome.deeds and not any(each.state == "PENDING" and each.ready for each in seen.requests)
    closed = outcome.closed + (_search(rule, ledger, stored, seen.now) if calm else [])
    if closed or json.dumps(stored) != before:
        ledger.write(stored, closed)
    # Nodes are held before their jobs go, and let go only once the real-time job is the first in line for them.
    if _act([deed for deed in outcome.deeds if deed.verb in ("defer", "release")]):
        return _HURRIED  # no other job must suffer for one that has started or gone
    try:
        scheduler.hold(outcome.hold, rule.fallback_after)
    except SlurmError as error:  # the job's own priority keeps most others away
        say(f"could not hold the nodes: {error}")
    _act([deed for deed in outcome.deeds if deed.verb not in ("defer", "release")])
    ALIVE.touch()
    # A drain may last for hours, and a large cluster is slow to list.
    patient = min(max(_PATIENT, 5 * (time.time() - seen.now)), rule.fallback_after / 5)
    return _HURRIED if outcome.hurry else patient if waiting or outcome.hold else None


def _act(deeds: list[episodes.Deed]) -> bool:
    """Whether any of the jobs had moved on since it was seen."""
    moved, safe, woken = False, True, {deed.job for deed in deeds if deed.verb == "resume"}
    for verb, jobs, detail in episodes.batches(deeds):
        if verb in ("requeued", "cancelled") and not woken.isdisjoint(jobs):
            time.sleep(_WAKING)  # or slurmd finds the job still suspended, and kills it with no warning
            woken.clear()
        try:
            if safe or verb != "paused":
                scheduler.act(verb, jobs, detail)
                if verb not in ("defer", "note", "watch"):
                    say(f"{verb} {' '.join(jobs)}: {detail}")
        except SlurmError as error:
            say(f"{verb} {' '.join(jobs)} failed: {error}")
            moved |= (gone := all(map(_GONE.search, str(error).splitlines())))
            # A job is never paused without the note and the trigger that bring it back.
            safe &= verb != "watch" and (verb != "note" or gone)
    return moved


def _search(rule: Rule, ledger: Ledger, stored: dict[str, Any], now: float) -> list[episodes.Episode]:
    """Jobs that Slurm started without us, with what it preempted for them."""
    if now - (since := stored["checked"] or now - _SEARCH_EVERY) < _SEARCH_EVERY:
        return []
    with contextlib.suppress(SlurmError):
        missed, found = dict(scheduler.missed(rule, since - 2 * _DATABASE_LAG)), []
        history = ledger.history() if missed else {}
        for key, episode in missed.items():
            episode = history.get(key) or stored["episodes"].get(key) or episode
            if episode.get("fallback") and not episode.get("searched") and now - episode["started"] > _DATABASE_LAG:
                episode["victims"] |= scheduler.preempted(episode)
                episode["searched"] = True
                if key not in stored["episodes"]:
                    found.append(episode | {"key": key})
        stored["checked"] = now
        return found
    return []


def serve(rule: Rule, ledger: Ledger) -> None:
    """It ends after a time even so, and the timer starts it again with the present code and rule."""
    deadline = time.monotonic() + _LIFE_SECONDS
    while pair.is_active() and (pause := one_pass(rule, ledger)):
        due = time.monotonic() + pause
        while time.monotonic() < due and not WAKE.exists():
            time.sleep(0.05)
        if time.monotonic() > deadline:
            return WAKE.touch()
    return None if pair.is_active() else WAKE.unlink(missing_ok=True)
