"""The service's side of Slurm."""

import contextlib
import math
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from tigon.base.nodelist import expand, fold
from tigon.slurm import history, reservations
from tigon.slurm.commands import EPOCH_TIMES, SlurmError, run
from tigon.slurm.jobs import read as read_jobs
from tigon.slurm.jobs import with_step
from tigon.slurm.nodes import read as read_nodes

from .episodes import STARTED, Episode, opened
from .model import NOTE, Job, Node, Request, Rule, Seen

RESERVATION = "tigon-realtime"
RESUME_PAUSED = "/usr/local/libexec/tigon/resume-paused"

_SECONDS = 20
_NEEDS = re.compile(rf"{NOTE}needs (\d+) of (\S+) with (?:(\d+)M|all memory)")
_OUT_OF_SERVICE = {"DOWN", "DRAIN", "FAIL", "FUTURE", "UNKNOWN", "NOT_RESPONDING", "INVALID_REG", "MAINTENANCE"}
_OUT_OF_SERVICE |= {"POWER_DOWN", "POWERING_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED"}


def _ask(*command: str) -> str:
    return run(command, timeout=_SECONDS)


def _number(text: str) -> int:
    return int(text) if text.isdigit() else 0


def _names(folded: str) -> tuple[str, ...]:
    try:
        return tuple(expand(folded))
    except ValueError:
        return ()


def _requests(rule: Rule) -> Iterator[Request]:
    for job in read_jobs("--states=all", f"--partition={rule.name}", timeout=_SECONDS):
        # One that root has moved here has no note, and is left to Slurm.
        needs = _NEEDS.match(job.note)
        if needs or job.state in STARTED:
            yield Request(
                job.number,
                int(needs[1]) if needs else len(job.nodes),
                frozenset(_names(needs[2]) if needs else ()) - set(_names(job.excluded)),
                int(needs[3]) if needs and needs[3] else math.inf,
                job.user,
                job.state,
                job.priority > 0 and not job.dependency,
                job.submitted,
                job.start,
                0 if math.isinf(job.end) else int(job.end),
                job.limit,
                job.nodes,
                job.note,
                job.reason,
            )


def _jobs(rule: Rule, states: Sequence[str]) -> list[Job]:
    """The components of a heterogeneous job count as one."""
    found: dict[str, Job] = {}
    for each in read_jobs(f"--states={','.join(states)}", timeout=_SECONDS):
        if each.partitions == (rule.name,) or each.state not in states or not each.nodes:
            continue
        name = each.leader or each.id
        job = Job(
            name,
            each.nodes,
            each.elapsed,
            each.user,
            each.state,
            each.start,
            each.cpus,
            requeue=each.batch and each.requeue,
            devices=each.has_devices,
            note=each.note,
        )
        if other := found.get(name):
            nodes = tuple(dict.fromkeys(other.nodes + each.nodes))
            job = replace(job, nodes=nodes, cpus=job.cpus + other.cpus, devices=job.devices or other.devices)
        found[name] = job
    return list(found.values())


def _reservations() -> dict[str, dict[str, str]]:
    return reservations.observe(env=EPOCH_TIMES, timeout=_SECONDS)


def _nodes(now: float) -> dict[str, Node]:
    reserved: dict[str, float] = {}
    for name, each in _reservations().items():
        for node in _names(each["Nodes"]) if name != RESERVATION and int(each["EndTime"]) > now else ():
            reserved[node] = min(reserved.get(node, math.inf), int(each["StartTime"]))
    return {
        name: Node(
            node.memory,
            node.allocated_memory,
            in_service=not node.flags & _OUT_OF_SERVICE,
            on=not node.flags & {"POWERED_DOWN", "POWERING_UP"},
            leaving="COMPLETING" in node.flags,
            reserved_from=reserved.get(name, math.inf),
        )
        for name, node in read_nodes(timeout=_SECONDS).items()
    }


def observe(rule: Rule) -> Seen:
    """All jobs and nodes are asked for only while a real-time job waits."""
    while True:
        now, requests = time.time(), list(_requests(rule))
        if not any(request.state == "PENDING" and request.ready for request in requests):
            return Seen(now, requests, _jobs(rule, ["SUSPENDED"]))
        # In this order, so that a job which ends in between is seen in one or the other.
        jobs, vms = _jobs(rule, STARTED), with_step("vm-notice", _SECONDS) if rule.policy == "auto" else ()
        nodes = _nodes(now)
        # One that has started meanwhile would seem to wait for the memory that it has itself.
        if {(each.id, each.state) for each in requests} <= {(each.id, each.state) for each in _requests(rule)}:
            return Seen(now, requests, [replace(job, hibernates=job.id in vms) for job in jobs], nodes)


def hold(nodes: Collection[str], seconds: int) -> None:
    """Keeps other jobs from starting on just these nodes, for at most this long."""
    name, present = f"reservationname={RESERVATION}", _reservations().get(RESERVATION)
    left = int(present["EndTime"]) - time.time() if present else 0
    if present and (not nodes or left < 2):
        _ask("scontrol", "delete", name)
    settings = [f"nodes={fold(nodes)}", f"endtime=now+{seconds}"]
    if nodes and left < 2:
        _ask("scontrol", "create", name, *settings, "starttime=now", "users=root", "flags=ignore_jobs,overlap")
    elif nodes and present and (left < seconds * 0.6 or set(_names(present["Nodes"])) != set(nodes)):
        _ask("scontrol", "update", name, *settings)


def act(verb: str, jobs: Sequence[str], detail: str) -> None:
    """One command for all the jobs, since a large request has a thousand victims."""
    if verb in ("paused", "hibernated", "requeued", "cancelled"):
        with contextlib.suppress(SlurmError):  # on each one's terminal, or in its output
            # It knows no array's tasks, but only their own numbers.
            numbers = [each.number for each in read_jobs(f"--jobs={','.join(jobs)}", timeout=_SECONDS)]
            lines = "".join(f"notify {job} {NOTE}this job is {verb}, since {detail}\n" for job in numbers)
            run(["scontrol"], stdin=lines, timeout=_SECONDS)
    job = ",".join(jobs)
    update = ["scontrol", "update", f"jobid={job}"]
    match verb:
        case "defer":
            _ask(*update, f"starttime=now+{detail}")
        case "release":
            _ask(*update, f"reqnodelist={detail}", "starttime=now")
        case "note":
            _ask(*update, f"admincomment={detail}")
        case "watch":
            for each in (f"--jobid={job}" for job in jobs):
                if not _ask("strigger", "--get", "--noheader", each).strip():
                    _ask("strigger", "--set", each, "--fini", f"--program={RESUME_PAUSED}")
        case "paused":
            _ask("scontrol", "suspend", job)
        case "resume":
            _ask(RESUME_PAUSED, "--jobs", *jobs)
        case "hibernated":
            _ask("scancel", "--signal=TERM", *jobs)  # which ends its step vm-notice, and so it reads the note
        case "requeued":
            _ask("scontrol", "requeue", "incomplete", job)  # or one that has just finished would run again
        case "cancelled":
            _ask("scancel", *jobs)


def _accounted(*options: str) -> list[dict[str, str]]:
    fields = ["JobIDRaw", "User", "Submit", "Start", "End", "ElapsedRaw", "NNodes", "NodeList"]
    return history.read(fields, "--allusers", *options, timeout=_SECONDS)


def missed(rule: Rule, since: float) -> Iterator[tuple[str, Episode]]:
    """Real-time jobs that have run since then, as accounting has them."""
    for row in _accounted(f"--partition={rule.name}", f"--starttime=now-{int(time.time() - since) + 1}"):
        if row["Start"].isdigit() and (nodes := _names(row["NodeList"].replace("None assigned", ""))):
            episode = opened(row["JobIDRaw"], row["User"], len(nodes), int(row["Submit"]), rule.policy)
            times = {"started": int(row["Start"]), "ended": _number(row["End"]) or None}
            yield f"{row['JobIDRaw']}@{row['Submit']}", episode | times | {"nodes": fold(nodes), "fallback": True}


def preempted(episode: Mapping[str, int | str]) -> dict[str, dict[str, object]]:
    """The jobs that Slurm itself took off a real-time job's nodes."""
    since = f"--starttime=now-{int(time.time() - float(episode['asked'])) + 1}"
    found = _accounted("--state=PREEMPTED", since, "--endtime=now", f"--nodelist={episode['nodes']}")
    return {
        row["JobIDRaw"]: {"user": row["User"], "fate": "preempted", "size": size, "at": int(row["End"]), "paused": 0}
        | {"lost": size * _number(row["ElapsedRaw"])}
        for row in found
        if float(episode["asked"]) <= _number(row["End"]) <= float(episode["started"])
        for size in [_number(row["NNodes"])]
    }
