"""The service's side of Slurm."""

import contextlib
import math
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from tigon.site.nodelist import expand, fold
from tigon.slurm import live
from tigon.slurm.commands import SlurmError, rows, run

from .episodes import STARTED, Episode, opened
from .model import NOTE, Job, Node, Request, Rule, Seen

RESERVATION = "tigon-realtime"
RESUME_PAUSED = "/usr/local/libexec/tigon/resume-paused"

_SECONDS = 20
_NEEDS = re.compile(rf"{NOTE}needs (\d+) of (\S+) with (?:(\d+)M|all memory)")
_OUT_OF_SERVICE = {"DOWN", "DRAIN", "FAIL", "FUTURE", "UNKNOWN", "NOT_RESPONDING", "INVALID_REG", "MAINTENANCE"}
_OUT_OF_SERVICE |= {"POWER_DOWN", "POWERING_DOWN", "REBOOT_REQUESTED", "REBOOT_ISSUED"}
# None of these is text that a job's owner writes.
_REQUEST = "JobID UserName State Priority Dependency SubmitTime StartTime EndTime TimeLimit NodeList ExcNodes Reason"
_JOB = "JobID ArrayJobID ArrayTaskID HetJobID UserName State Partition StartTime TimeUsed NumCPUs BatchFlag Requeue"
_JOB += " NodeList tres-alloc tres-per-node"


def _ask(*command: str) -> str:
    return run(["env", "SLURM_TIME_FORMAT=%s", *command], timeout=_SECONDS)


def _queue(fields: str, *options: str) -> list[dict[str, str]]:
    names = [*fields.split(), "admin_comment"]
    shown = _ask("squeue", "--all", "--noheader", f"--Format={':|,'.join(names)}:", *options)
    return [row for row in rows(shown.replace("(null)", ""), names) if row["JobID"].isdigit()]


def _number(text: str) -> int:
    return int(text) if text.isdigit() else 0


def _seconds(shown: str) -> float:
    parts = shown.replace("-", ":").split(":")
    units = (1, 60, 3600, 86400)
    return sum(int(n) * unit for n, unit in zip(parts[::-1], units, strict=False)) if parts[0].isdigit() else math.inf


def _names(folded: str) -> tuple[str, ...]:
    try:
        return tuple(expand(folded)) if folded != "n/a" else ()
    except ValueError:
        return ()


def _requests(rule: Rule) -> Iterator[Request]:
    for row in _queue(_REQUEST, "--states=all", f"--partition={rule.name}"):
        # One that root has moved here has no note, and is left to Slurm.
        needs, nodes = _NEEDS.match(row["admin_comment"]), _names(row["NodeList"])
        if needs or row["State"] in STARTED:
            yield Request(
                row["JobID"],
                int(needs[1]) if needs else len(nodes),
                frozenset(_names(needs[2]) if needs else ()) - set(_names(row["ExcNodes"])),
                int(needs[3]) if needs and needs[3] else math.inf,
                row["UserName"],
                row["State"],
                float(row["Priority"] or 0) > 0 and not row["Dependency"],
                _number(row["SubmitTime"]),
                _number(row["StartTime"]),
                _number(row["EndTime"]),
                _seconds(row["TimeLimit"]),
                nodes,
                row["admin_comment"],
                row["Reason"],
            )


def _jobs(rule: Rule, states: Sequence[str]) -> list[Job]:
    found: dict[str, Job] = {}
    for row in _queue(_JOB, f"--states={','.join(states)}"):
        if row["Partition"] == rule.name or row["State"] not in states or not (nodes := _names(row["NodeList"])):
            continue
        # The last task of an array has the array's own id, which would stand for all its tasks.
        name = f"{row['ArrayJobID']}_{row['ArrayTaskID']}" if row["ArrayTaskID"].isdigit() else row["JobID"]
        name = row["HetJobID"] if _number(row["HetJobID"]) else name
        age = _seconds(row["TimeUsed"])
        job = Job(
            name,
            nodes,
            0 if math.isinf(age) else int(age),
            row["UserName"],
            row["State"],
            _number(row["StartTime"]),
            _number(row["NumCPUs"]) or 1,
            requeue=row["BatchFlag"] != "0" and row["Requeue"] != "0",
            devices="gres" in row["tres-alloc"] + row["tres-per-node"],
            note=row["admin_comment"],
        )
        if other := found.get(name):
            nodes = tuple(dict.fromkeys(other.nodes + nodes))
            job = replace(job, nodes=nodes, cpus=job.cpus + other.cpus, devices=job.devices or other.devices)
        found[name] = job
    return list(found.values())


def _hibernating() -> set[str]:
    """A step's name is its owner's text, and is cut so short that it cannot pass for another line."""
    shown = _ask("squeue", "--all", "--noheader", "--steps", "--Format=StepID:|,StepName:9")
    return set(re.findall(r"^([\d_]+)\.\d+\|vm-notice$", shown, re.MULTILINE))


def _reservations() -> dict[str, dict[str, str]]:
    lines = _ask("scontrol", "--oneliner", "show", "reservations").replace("(null)", "").splitlines()
    found = (dict(re.findall(r"(\w+)=(\S*)", line)[::-1]) for line in lines)
    return {values["ReservationName"]: values for values in found if "ReservationName" in values}


def _nodes(now: float) -> dict[str, Node]:
    reserved: dict[str, float] = {}
    for name, each in _reservations().items():
        for node in _names(each["Nodes"]) if name != RESERVATION and int(each["EndTime"]) > now else ():
            reserved[node] = min(reserved.get(node, math.inf), int(each["StartTime"]))
    shown = _ask("scontrol", "-a", "show", "nodes")
    memory = {
        name: (int(real) - int(kept[1] if (kept := re.search(r"MemSpecLimit=(\d+)", text)) else 0), int(allocated))
        for name, text in re.findall(r"^NodeName=(\S+)(.*(?:\n .*)*)", shown, re.MULTILINE)
        for real, allocated in re.findall(r"\n   RealMemory=(\d+) AllocMem=(\d+)", text)[:1]
    }
    return {
        name: Node(
            *memory[name],
            in_service=not (flags := set(node["flags"])) & _OUT_OF_SERVICE,
            on=not flags & {"POWERED_DOWN", "POWERING_UP"},
            leaving="COMPLETING" in flags,
            reserved_from=reserved.get(name, math.inf),
        )
        for name, node in live.read_nodes(shown).items()
    }


def observe(rule: Rule) -> Seen:
    """All jobs and nodes are asked for only while a real-time job waits."""
    while True:
        now, requests = time.time(), list(_requests(rule))
        if not any(request.state == "PENDING" and request.ready for request in requests):
            return Seen(now, requests, _jobs(rule, ["SUSPENDED"]))
        # In this order, so that a job which ends in between is seen in one or the other.
        jobs, vms = _jobs(rule, STARTED), _hibernating() if rule.policy == "auto" else ()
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
            numbers = _ask("squeue", "--all", "--noheader", "--format=%A", f"--jobs={','.join(jobs)}").split()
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
    return rows(_ask("sacct", "-aXDnP", "--noconvert", f"--format={','.join(fields)}", *options), fields)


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
