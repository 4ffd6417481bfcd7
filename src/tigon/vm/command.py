"""`tigon vm`. Every VM's start begins here, so it uses argparse, and imports only what the verb needs."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import say
from tigon.slurm.commands import SlurmError

from . import disks, settings
from .request import Request


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tigon vm", description="Virtual machines as jobs.", allow_abbrev=False)
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def verb(name: str, words: str | None = None) -> argparse.ArgumentParser:
        return verbs.add_parser(name, description=words, **({"help": words} if words else {}))  # type: ignore[arg-type]

    # Slurm's plugin runs the last two, with the job's --vm options.
    for run in (verb("exec", "Run a command in a VM, inside a job."), verb("task"), verb("check")):
        run.add_argument("--stage-in", default="", metavar="PATH,...", help="copy these into /job in your own image")
        run.add_argument("--stage-out", default="", metavar="DIR", help="copy /job/out from your own image to here")
        run.add_argument("--env", action="append", default=[], metavar="NAME[=VALUE]", help="pass a variable in")
        run.add_argument("--save", metavar="NAME", help="if the command succeeds, keep the disk as an image of yours")
        run.add_argument("--cold", action="store_true", help="boot the VM, in place of cloning its template")
        if run.prog.endswith("exec"):
            run.add_argument("image", metavar="IMAGE", help="a name from `tigon vm images`, or a file")
        else:
            run.add_argument("--image")
            run.add_argument("--hibernate", action="store_true")
            run.add_argument("--batch", action="store_true")
        run.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    for report in (verb("list", "Show your VMs."), verb("images", "Show the images that you can use.")):
        report.add_argument("--json", action="store_true", help="print JSON")
    ssh = verb("ssh", "Log in to a VM of yours, or run a command there.")
    ssh.add_argument("-L", action="append", default=[], metavar="PORT:HOST:PORT", help="forward a port, as ssh does")
    ssh.add_argument("-t", action="store_true", help="give the command a terminal")
    save = verb("save", "Keep a running VM's disk as an image of yours.")
    for each in (ssh, save):
        each.add_argument("job", metavar="JOB", help="its job, or its name")
    ssh.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    save.add_argument("name", metavar="NAME")
    save.add_argument("--replace", action="store_true", help="in place of your image of that name")
    verb("remove", "Remove an image of yours, or a hibernated VM whose job has gone.").add_argument("name")
    resume = verb("resume", "Submit a job that goes on with a hibernated VM whose own job has gone.")
    resume.add_argument("job", metavar="JOB")
    resume.add_argument("options", nargs=argparse.REMAINDER, metavar="SBATCH_OPTION")
    verb("cluster", "A private cluster of VMs: create, list, ssh, save, delete.")
    verb("node").add_argument("words", nargs=argparse.REMAINDER)
    return parser


def _run(given: argparse.Namespace, known: settings.Settings) -> int:
    request = Request(**{name: value for name, value in vars(given).items() if name in Request._fields})
    request = request._replace(command=request.command[request.command[:1] == ["--"] :])
    if given.verb == "check":
        request.check(known, running=False)
        return 0
    if not request.command:
        raise BadInput("Give the command to run in the VM.")
    if "SLURM_JOB_ID" not in os.environ:
        raise BadInput("A VM runs only inside a job. Put `srun -C tigon-vm` before this command, or use sbatch.")
    from . import job, streams

    return streams.leave(job.Job(request, known).run())


def _act(given: argparse.Namespace) -> int:
    known = settings.load()
    if given.verb in ("exec", "task", "check"):
        return _run(given, known)
    from . import drafts, owner
    from .tables import report

    match given.verb:
        case "list":
            columns = ("job", "name", "state", "node", "image", "vcpus", "ram_mib", "start")
            report(owner.listing(known), columns, given.json)
        case "images":
            rows: list[dict[str, Any]] = [{"name": name, "owner": "cluster", "path": None} for name in known.images]
            rows += [{"name": name, "owner": "you", "path": str(path)} for name, path in disks.saved().items()]
            report(rows, ("name", "owner", "path"), given.json)
        case "ssh":
            return owner.ssh(
                given.job, [*(f"-L{each}" for each in given.L), *(["-t"] if given.t else [])], given.command
            )
        case "save":
            owner.save(given.job, given.name, given.replace, known)
        case "resume":
            owner.resume(given.job, given.options, known)
        case "remove":
            owner.remove(given.name, known)
        case _:
            owner.on_node(given.words[0], given.words[1:])
    if given.verb in ("list", "images"):
        for record in drafts.unfinished().values():
            say(f"tigon: {record}")
    return 0


def main(words: Sequence[str]) -> int:
    """Exit status: the guest command's own, or else 0 done, 1 failed, 2 bad input."""
    try:
        if list(words[:1]) == ["cluster"]:
            from .cluster import command

            return command.main(list(words[1:]), settings.load)
        return _act(_parser().parse_args(words))
    except (BadInput, Failed, SlurmError, OSError) as error:
        print(f"tigon: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInput) else 1
    except KeyboardInterrupt:
        return 130
