"""Each real-time job's course, from its submission until its victims go on. Values in, values out.

A job stays deferred, and its nodes reserved, until they are clear. Both lapse unless they are renewed, so if the
service stops, Slurm's own preemption takes over. An episode is the record of one job, and the ledger keeps it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tigon.base.nodelist import expand, fold

from .model import NOTE, PAUSED, Request, Rule, Seen
from .policy import Choice, Occupancy

Episode = dict[str, Any]

WAITING_LEASE = 300  # long, so that a restart of the controller does not end in a preemption that the policy refused
STALL_SECONDS = 60
STARTED = ("CONFIGURING", "RUNNING", "SUSPENDED")
_ORDER = {"resume": 0, "watch": 1, "note": 2}
_AT_ONCE = 500
_REPEAT_SECONDS = 15
_LONGEST_STEP = 30  # a longer gap between passes is an outage, in which no node was held


class Deed(NamedTuple):
    verb: str  # defer, release, note, watch, resume, or a job's fate
    job: str
    detail: str = ""


@dataclass
class Outcome:
    deeds: list[Deed] = field(default_factory=list)
    hold: set[str] = field(default_factory=set)  # nodes on which no other job may start
    released: set[str] = field(default_factory=set)  # and those that are left to the real-time job
    closed: list[Episode] = field(default_factory=list)
    hurry: bool = False


def batches(deeds: Iterable[Deed]) -> Iterator[tuple[str, list[str], str]]:
    """Like deeds together, in an order that is right for each job. Of a job's notes, the last holds."""
    alike = defaultdict(list)
    for verb, job, detail in {(deed.verb, deed.job): deed for deed in deeds}.values():
        alike[verb, detail].append(job)
    for (verb, detail), jobs in sorted(alike.items(), key=lambda item: _ORDER.get(item[0][0], len(_ORDER))):
        yield from ((verb, jobs[at : at + _AT_ONCE], detail) for at in range(0, len(jobs), _AT_ONCE))


def key(request: Request) -> str:
    """A job that is requeued has a new time of submission."""
    return f"{request.id}@{request.submitted}"


def opened(job: str, user: str, nodes: int, asked: float, policy: str) -> Episode:
    times = {"asked": asked, "started": None, "ended": None}
    return {"job": job, "user": user, "size": nodes, "policy": policy, **times, "nodes": "", "idle": 0, "victims": {}}


def advance(rule: Rule, episodes: dict[str, Episode], seen: Seen) -> Outcome:
    """Changes `episodes`, and says what to do once they are stored."""
    return _Pass(rule, episodes, seen).run()


class _Pass:
    def __init__(self, rule: Rule, episodes: dict[str, Episode], seen: Seen) -> None:
        self.rule, self.episodes, self.seen, self.out = rule, episodes, seen, Outcome()
        self.requests = {key(request): request for request in seen.requests}
        # A VM that is being saved no longer shows that it can be, and one that takes too long is an ordinary job.
        saving = {
            (job, victim["start"]): seen.now - victim["at"] <= rule.hibernate_time
            for each in episodes.values()
            for job, victim in each["victims"].items()
            if victim["fate"] == "hibernated"
        }
        jobs = (replace(job, hibernates=saving.get((job.id, job.start), job.hibernates)) for job in seen.jobs)
        self.site = Occupancy(rule, jobs, seen.nodes)
        self.claimed = {node for request in seen.requests if request.state in STARTED for node in request.nodes}
        self.promised = len(self.claimed)  # nodes of the real-time jobs that run, and of those earlier in line
        self.gathered: set[str] = set()  # free nodes that an earlier job waits with
        self.causes = {job.id: job.paused_for for job in seen.jobs}

    def run(self) -> Outcome:
        waiting = [request for request in self.seen.requests if request.state == "PENDING"]
        # Those that have chosen go first, so that they keep their nodes.
        waiting.sort(key=lambda r: (not self.episodes.get(key(r), {}).get("nodes"), r.submitted, int(r.id)))
        for request in waiting:
            new = opened(request.id, request.user, request.count, request.submitted, self.rule.policy)
            self._place(request, self.episodes.setdefault(key(request), new))
        self._keep_paused()
        self.out.hold -= self.out.released
        for name, episode in list(self.episodes.items()):
            self._follow(name, episode)
        return self.out

    def _place(self, request: Request, episode: Episode) -> None:
        now, nodes = self.seen.now, self.seen.nodes
        if not request.ready:
            episode["held"] = True
            return self._wait(request, episode, "")
        if episode.pop("held", False):
            episode["asked"] = episode["seen"] = now
        step, episode["seen"] = now - episode.get("seen", now), now
        # A node that is taken out of service comes back mended, and gets another try.
        shunned = set(expand(episode.get("shunned", "")))
        if mending := {name for name in shunned & nodes.keys() if not nodes[name].in_service}:
            episode["shunned"] = fold(shunned - mending)
            episode.pop("stalled", None)
        usable = {
            name
            for name in request.among & nodes.keys()
            if nodes[name].in_service and nodes[name].reserved_from > now + min(request.limit, 2**31)
        }
        if len(usable) < request.count:
            return self._wait(request, episode, f"only {len(usable)} of those are in service and not reserved")
        self.promised += request.count
        if self.promised > (self.rule.max_nodes or math.inf):
            return self._wait(request, episode, f"real-time jobs may have {self.rule.max_nodes} nodes together")
        # Not what a later request has chosen either, which may be free first, and the only nodes that suit it.
        others = (self.episodes.get(name, {}) for name, each in self.requests.items() if each.state == "PENDING")
        chosen = {node for each in others if each is not episode for node in expand(each.get("nodes", ""))}
        usable -= self.claimed | self.gathered | chosen
        if not (choice := self._choose(request, episode, usable)) and episode.get("stalled"):
            if episode.pop("waiting", False):  # or Slurm could do nothing until the long lease lapses
                self.out.deeds.append(Deed("defer", request.id, "1"))
            return self._note(request, f"is left to Slurm, since {episode['stalled']}")
        held = set(choice.nodes) if choice else usable
        idle = self.site.vacant(held)
        episode["idle"] += len(idle) * step if step < _LONGEST_STEP else 0
        self.out.hold |= held
        if not choice:
            self.gathered |= idle
            return self._wait(request, episode, "nodes are draining for it")
        return self._clear(request, episode, choice)

    def _choose(self, request: Request, episode: Episode, usable: set[str]) -> Choice | None:
        """It keeps to the nodes that it has chosen, unless free ones turn up or those do not come clear."""
        now, site, before = self.seen.now, self.site, usable.intersection(expand(episode["nodes"]))
        intact = len(before) == request.count
        if intact and now - episode.get("released", now) > STALL_SECONDS:
            episode["stalled"] = f"it did not start on nodes that were clear ({request.reason})"
        if intact and "released" not in episode and now - episode["chosen"] > self.rule.patience:
            episode["shunned"] = fold([*expand(episode.get("shunned", "")), *before - site.vacant(before)])
        sound = usable.difference(expand(episode.get("shunned", "")))
        if episode.get("stalled"):  # which may be no fault of the nodes, so it costs no further victim
            tries = [site.vacant(sound) - set(expand(episode["nodes"]))]
        else:
            # A cloud node that is off takes minutes.
            tries = [site.vacant(sound), before & sound, {name for name in sound if site.nodes[name].on}, sound]
            tries[:0] = [before] if intact and ("released" in episode or site.vacant(before) == before) else []
        choice = next(filter(None, (site.choose(request, some) for some in tries)), None)
        if choice and episode.pop("stalled", None):
            episode["shunned"] = fold([*expand(episode.get("shunned", "")), *before])
        elif not choice and sound != usable and not episode.get("stalled"):
            episode["stalled"] = "its nodes did not come clear"
        return choice

    def _wait(self, request: Request, episode: Episode, why: str) -> None:
        episode["nodes"], episode["waiting"] = "", True
        self._defer(request, episode, WAITING_LEASE)
        self._note(request, why)

    def _defer(self, request: Request, episode: Episode, lease: int) -> None:
        """A deferred job's start is its begin time."""
        left = request.start - self.seen.now
        if episode.pop("released", None) or not lease * 0.6 < left < lease + 2:
            self.out.deeds.append(Deed("defer", request.id, str(lease)))

    def _note(self, request: Request, words: str) -> None:
        if (note := request.note.partition(";")[0] + (f"; {words}" if words else "")) != request.note:
            self.out.deeds.append(Deed("note", request.id, note))

    def _clear(self, request: Request, episode: Episode, choice: Choice) -> None:
        self.claimed.update(choice.nodes)
        episode.pop("waiting", None)
        moved, episode["nodes"] = episode["nodes"] != fold(choice.nodes), fold(choice.nodes)
        episode["chosen"] = self.seen.now if moved else episode["chosen"]
        evicting = any(fate != "paused" for fate in choice.fates.values())
        evicting |= any(self.site.nodes[name].leaving for name in choice.nodes)
        jobs = {name: self.site.jobs[name] for name in choice.fates}
        in_the_way = evicting or any(job.state != "SUSPENDED" for job in jobs.values())
        if in_the_way:
            self._defer(request, episode, self.rule.fallback_after)
        # No job is paused for longer than it must be, so those go last.
        due = {name: fate for name, fate in choice.fates.items() if fate != "paused" or not evicting}
        for name, fate in due.items():
            self._strike(request, episode, name, fate)
        self.site.take(due)
        self._note(request, f"gets {episode['nodes']}")
        if not in_the_way:
            self.out.released.update(choice.nodes)
            if moved or "released" not in episode or request.reason == "BeginTime":
                episode["released"] = self.seen.now if moved else episode.get("released", self.seen.now)
                self.out.deeds.append(Deed("release", request.id, episode["nodes"]))
        self.out.hurry = True

    def _strike(self, request: Request, episode: Episode, name: str, fate: str) -> None:
        job, now, before = self.site.jobs[name], self.seen.now, episode["victims"].get(name, {})
        if fate == "paused":
            if request.id not in self.causes[name]:
                self.causes[name].append(request.id)
                self.out.deeds.append(Deed("watch", request.id))
                self.out.deeds.append(Deed("note", name, PAUSED + " ".join(self.causes[name])))
            if job.state == "SUSPENDED" or name in self.site.pausing:
                return
        elif before.get("fate") == fate and now - before["told"] < _REPEAT_SECONDS:
            return
        else:
            # It can then heed the signal, and Slurm would requeue a suspended job as a held one.
            if job.paused_for:
                self.out.deeds.append(Deed("resume", name))
            self.out.deeds.append(Deed("note", name, f"{NOTE}{fate} for job {request.id} of {request.user}"))
        size = self.site.size[name]
        episode["victims"][name] = {
            "user": job.user,
            "start": job.start,
            "fate": fate,
            "size": size,
            "at": before["at"] if before.get("fate") == fate == "hibernated" else now,
            "told": now,
            "lost": size * job.age if fate in ("requeued", "cancelled") else 0,
            "paused": 0,
        }
        self.out.deeds.append(Deed(fate, name, f"the real-time job {request.id} of {request.user} needs its nodes"))

    def _keep_paused(self) -> None:
        """A job goes on once no real-time job has, or is about to have, any of its nodes."""
        going = {deed.job for deed in self.out.deeds if deed.verb == "resume"}
        for job in (job for job in self.seen.jobs if job.paused_for and job.id not in going):
            self.out.hold.update(job.nodes)  # or a new job would be on its cores when it goes on
            if self.claimed.isdisjoint(job.nodes):
                self.out.deeds.append(Deed("resume", job.id))
                self.out.hurry = True
        for deed in (deed for deed in self.out.deeds if deed.verb == "paused"):
            self.out.hold.update(self.site.jobs[deed.job].nodes)

    def _follow(self, name: str, episode: Episode) -> None:
        request, now = self.requests.get(name), self.seen.now
        if request and request.state != "PENDING" and request.nodes and not episode["started"]:
            episode["started"], episode["fallback"] = request.start, "released" not in episode
            episode["nodes"] = fold(request.nodes)
        paused = False
        for job, victim in episode["victims"].items():
            if victim["fate"] == "paused" and job in self.site.jobs and self.site.jobs[job].paused_for:
                paused, victim["paused"] = True, victim["size"] * (now - victim["at"])
        if not paused and not (request and request.state in ("PENDING", *STARTED)):
            for job in (job for job, victim in episode["victims"].items() if victim["fate"] == "hibernated"):
                self.out.deeds.append(Deed("note", job, f"{NOTE}was hibernated for job {episode['job']}"))
            episode["ended"] = request.end if request and request.end else now
            self.out.closed.append(self.episodes.pop(name) | {"key": name})
