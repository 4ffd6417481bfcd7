"""What a hypervisor asks Slurm for OpenStack's servers."""

import pwd
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tigon.base.programs import capture

from . import jobs
from .commands import SlurmError, rows, run

_OUT_OF_USE = re.compile(r"down|drain|fail|inval|maint|reboot|reserved|unknown|not_responding|\*", re.IGNORECASE)


class Room(NamedTuple):
    cpus: int
    memory: int
    free_cpus: int
    free_memory: int
    usable: bool


def _run_as(user: pwd.struct_passwd, command: Sequence[str], stdin: str = "") -> str:
    """With none of the user's own start-up files, which could hang or answer in Slurm's place."""
    done = capture(command, stdin=stdin, inherit=False, user=user, cwd="/")
    if not done.ok:
        raise SlurmError(done.stderr.strip())
    return done.stdout


def submit(user: pwd.struct_passwd, options: Sequence[str], script: str) -> int:
    return int(_run_as(user, ["/usr/bin/sbatch", "--parsable", *options], script).partition(";")[0])


def cancel(user: pwd.struct_passwd, job: int) -> None:
    _run_as(user, ["/usr/bin/scancel", str(job)])


def is_passing(error: SlurmError) -> bool:
    return bool(re.search(r"Unable to contact|timed out|Zero Bytes|standby|onnect|configuration source", str(error)))


def cause(error: SlurmError) -> str:
    """Short, since Nova keeps only 255 characters of a fault."""
    return "; ".join(re.sub(r"(?m)^sbatch: (error: )?(Batch job submission failed: )?", "", str(error)).splitlines())


def state(job: int) -> tuple[Literal["waiting", "starting", "ended"], str]:
    """And the reason."""
    try:
        found = jobs.one(job)
    except SlurmError:
        return "waiting", "Slurm does not answer"
    if not found or found.state not in ("PENDING", "CONFIGURING", "RUNNING"):
        return "ended", found.state if found else "Slurm no longer knows it"
    return "waiting" if found.state == "PENDING" else "starting", found.reason


def rooms(nodes: Sequence[str]) -> dict[str, Room]:
    """None, if Slurm does not answer."""
    fields = {
        "node": "NodeList",
        "cpus": "CPUsState",
        "memory": "Memory",
        "taken": "AllocMem",
        "state": "StateComplete",
    }
    layout = ":|,".join(fields.values()) + ":"
    command = ["/usr/bin/sinfo", "--noheader", "--Node", "--all", f"--nodes={','.join(nodes)}", f"--Format={layout}"]
    try:
        listed = rows(run(command, timeout=10), list(fields))
    except SlurmError:
        return {}
    found = {}
    for row in listed:
        _, idle, _, total = map(int, row["cpus"].split("/"))
        memory = int(row["memory"])
        found[row["node"]] = Room(total, memory, idle, memory - int(row["taken"]), not _OUT_OF_USE.search(row["state"]))
    return found
