"""`tigon vm cluster`."""

import argparse
import json
import math
import shlex
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import say
from tigon.base.units import format_duration, parse_duration, parse_size
from tigon.slurm import own_jobs

from .. import disks, owner
from ..settings import Settings
from ..tables import report
from . import layout

_COLUMNS = ("job", "name", "state", "vms", "image", "service", "nodes", "ends")
_STEP = "--quiet --distribution=block --kill-on-bad-exit=1 --mpi=none --input=none --export=ALL"


def _checked(parse: Callable[[str], int], most: float = math.inf) -> Callable[[str], int]:
    def read(text: str) -> int:
        try:
            if not 1 <= (value := parse(text)) <= most:
                raise ValueError(f"{text} is not " + (f"from 1 to {most}" if most < math.inf else "enough"))
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return value

    return read


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(prog="tigon vm cluster", description="A private cluster of VMs, as one job.")
    verbs = whole.add_subparsers(dest="verb", required=True, metavar="COMMAND")
    create = verbs.add_parser("create", help="Submit one.", allow_abbrev=False)
    add = create.add_argument
    add("--nodes", required=True, type=_checked(int, layout.MOST_VMS), metavar="N", help="its VMs, with the head")
    add("--service", default="plain", help="a name from `tigon vm cluster services`")
    add("--image", help="the first that has the service, unless given")
    add("--time", type=_checked(parse_duration), help="such as 2h. The partition's default unless given")
    add("--cpus", default=1, type=_checked(int, 4096), metavar="N", help="of each VM")
    add("--mem", type=_checked(parse_size), metavar="SIZE", help="of each VM. Its CPUs' share unless given")
    add("--spread", action="store_true", help="put each VM on a hypervisor of its own")
    add("--sriov", action="store_true", help="the same, and give each an SR-IOV function for MPI")
    for name in ("partition", "account", "qos"):
        add(f"--{name}", help="as for sbatch")
    add("--name", default="vm-cluster", help="the job's")
    add("--output", default="vm-cluster-%j.out", metavar="FILE", help="as for sbatch")
    add("--wait", action="store_true", help="return when it is ready, or with a command when that has ended")
    add("command", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="run this on the head, and then end")
    listing = verbs.add_parser("list", help="Show yours.")
    for each in (create, listing, verbs.add_parser("services", help="Show what one can run.")):
        each.add_argument("--json", action="store_true", help="print JSON")
    ssh = verbs.add_parser("ssh", help="Log in to its head, or run a command there.")
    ssh.add_argument("-L", action="append", default=[], metavar="PORT:HOST:PORT", help="forward a port, as ssh does")
    ssh.add_argument("-t", action="store_true", help="give the command a terminal")
    save = verbs.add_parser("save", help="Keep its head's disk, with /home and /opt, as an image of yours.")
    for each in (ssh, save, verbs.add_parser("delete", help="End it. All that is on its disks is lost.")):
        each.add_argument("job", metavar="JOB")
    ssh.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    save.add_argument("name", metavar="NAME")
    save.add_argument("--replace", action="store_true", help="in place of your image of that name")
    member = verbs.add_parser("member")
    member.add_argument("wish")
    member.add_argument("command", nargs=argparse.REMAINDER)
    return whole


def _image(given: argparse.Namespace, known: Settings) -> str:
    known.service(given.service)
    having = known.images_with(given.service)
    image = disks.find(having[0] if given.image is None else given.image, known)
    if image.trusted and image.name not in having:
        raise BadInput(f"The image {image.name} is not made for {given.service}. Use {' or '.join(having)}.")
    if given.sriov and not known.sriov:  # sbatch would only say that it knows no such resource
        raise BadInput("This cluster's hypervisors have no SR-IOV functions.")
    if given.sriov and not image.trusted:
        raise BadInput("Your own image gets no SR-IOV function.")
    return image.name


def submission(given: argparse.Namespace, known: Settings) -> tuple[list[str], str]:
    """sbatch's options, and its script."""
    wish = layout.Wish(_image(given, known), given.service, given.nodes, given.sriov)
    values = {
        "comment": wish.comment(),
        "job-name": given.name,
        "output": given.output,
        "ntasks": given.nodes,
        "cpus-per-task": given.cpus,
        "mem-per-cpu": given.mem and f"{math.ceil(given.mem / given.cpus)}M",
        "time": given.time and format_duration(given.time),
        **{name: getattr(given, name) for name in ("partition", "account", "qos")},
        "gres": given.sriov and "vf:1",
    }
    if given.spread or given.sriov:
        values |= {"nodes": given.nodes, "ntasks-per-node": 1}
    elif given.nodes > layout.MOST_ON_A_NODE:
        values["ntasks-per-node"] = layout.MOST_ON_A_NODE
    command = given.command[given.command[:1] == ["--"] :]
    member = shlex.join(["/usr/local/bin/tigon", "vm", "cluster", "member", wish.comment(), *command])
    script = f"#!/bin/sh\nexec srun {_STEP} --ntasks={given.nodes} --cpus-per-task={given.cpus} {member}\n"
    return ["--no-requeue", *(f"--{name}={value}" for name, value in values.items() if value)], script


def _create(given: argparse.Namespace, known: Settings) -> int:
    job = own_jobs.submit(*submission(given, known))
    hint = f"Submitted virtual cluster {job}. Once it is ready: tigon vm cluster ssh {job}"
    print(json.dumps({"job": job}) if given.json else hint, flush=True)
    told = ""
    while given.wait:
        record = own_jobs.detailed(job)[0]
        if record["state"] not in own_jobs.UNFINISHED:
            output = Path(record["output"]).read_text(errors="replace") if Path(record["output"]).is_file() else ""
            print(output, end="", file=sys.stderr)
            if record["state"] == "COMPLETED" and given.command:
                return 0
            raise Failed(f"Cluster {job} has ended: {record['state'].lower().replace('_', ' ')}.")
        state = _described([record])[0]["state"]
        if state != told:
            say(f"tigon: it is {(told := state)}.")
        if state == "ready" and not given.command:
            break
        time.sleep(2)
    return 0


def _described(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Its head answers only once every VM is ready, so no other is asked."""
    clusters = [(record, wish) for record in records if (wish := layout.Wish.of(record["comment"]))]
    heads = [record | {"nodes": record["first_node"], "name": record["id"]} for record, _ in clusters]
    ready = {vm["id"] for vm in owner.running(heads) if vm["name"].endswith("-head")}
    states = {"PENDING": "queued", "RUNNING": "starting", "CONFIGURING": "starting", "COMPLETING": "ending"}
    return [
        {
            "job": record["id"],
            "name": record["name"],
            "state": "ready" if record["id"] in ready else states.get(record["state"], record["state"].lower()),
            **wish._asdict(),
            "nodes": record["nodes"],
            "ends": time.strftime("%FT%R", time.localtime(record["end"])) if record["end"] else None,
        }
        for record, wish in clusters
    ]


def _own(job: str) -> str:
    if not any(record["id"] == job and layout.Wish.of(record["comment"]) for record in own_jobs.detailed()):
        raise BadInput(f"You have no virtual cluster {job[:40]}. See: tigon vm cluster list")
    return job


def main(words: list[str], load: Callable[[], Settings]) -> int:
    given, known = parser().parse_args(words), load()
    match given.verb:
        case "create":
            return _create(given, known)
        case "list":
            report(_described(own_jobs.detailed()), _COLUMNS, given.json)
        case "services":
            rows = [{"name": n, "about": s["about"], "images": known.images_with(n)} for n, s in known.services.items()]
            report(rows, ("name", "about", "images"), given.json)
        case "ssh":
            return owner.ssh(
                _own(given.job), [*(f"-L{each}" for each in given.L), *(["-t"] if given.t else [])], given.command
            )
        case "save":
            owner.save(_own(given.job), given.name, given.replace, known)
        case "delete":
            owner.require_no_save(_own(given.job))
            own_jobs.cancel(given.job)
        case _:
            from .. import streams
            from .member import Member

            if not (wish := layout.Wish.of(given.wish)):
                raise BadInput("Use: tigon vm cluster create")
            streams.leave(Member(wish, given.command, known).run())
    return 0
