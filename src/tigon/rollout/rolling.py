"""One pass of a roll: it observes Slurm, lets `roll` decide, and acts. The next pass repairs whatever it left."""

import contextlib
import pwd
import shlex
import time
from collections.abc import Mapping
from typing import Any

from tigon.base.nodelist import expand
from tigon.base.programs import say, shell_script
from tigon.host.cluster_settings import Settings
from tigon.kit.boots import Boots
from tigon.netboot import service
from tigon.slurm import reservations
from tigon.slurm.commands import SlurmError, run
from tigon.slurm.jobs import Job
from tigon.slurm.jobs import read as read_jobs
from tigon.slurm.nodes import Power
from tigon.slurm.nodes import read as read_nodes

from . import roll

RESERVATION = "tigon-reimage-"  # and the node's name
_UNFINISHED = {"PENDING", "RUNNING", "CONFIGURING", "COMPLETING", "SUSPENDED"}


def observe(given: Settings, boots: Boots, moves: Mapping[str, Any]) -> roll.Seen:
    # In this order, so that no job can have started on a reserved node and not be seen.
    reserved = {name.removeprefix(RESERVATION) for name in reservations.observe() if name.startswith(RESERVATION)}
    begun = sorted((job for job in read_jobs() if job.state != "PENDING"), key=lambda job: job.end)
    ends = {node: job.end for job in begun for node in job.nodes}
    nodes = read_nodes()
    proving = {name: move["jobs"] for name, move in moves.items() if move["phase"] == "proving" and move["jobs"]}
    return roll.Seen(
        time.time(),
        given.pools,
        given.pool_of,
        nodes,
        {name: boots.last(name) for name in {*given.pool_of, *moves}},
        frozenset(ends.keys() | {name for name, node in nodes.items() if node.busy}),
        frozenset(reserved),
        {name: node.slurmd_started for name, node in nodes.items() if node.slurmd_started},
        _verdicts(proving, given.proof_user) if proving else {},
        ends,
    )


def _verdicts(proving: Mapping[str, list[list[str]]], user: str) -> dict[str, str]:
    known = {job.number: job for job in read_jobs("--states=all", f"--user={user}")}
    verdicts = {}
    for node, jobs in proving.items():
        outcomes = [(name, known.get(number, Job("", state=number))) for name, number in jobs]
        failures = [
            f"{name}: {job.state} {job.comment}".strip()
            for name, job in outcomes
            if job.state not in (*_UNFINISHED, "COMPLETED")
        ]
        if failures or all(job.state == "COMPLETED" for _, job in outcomes):
            verdicts[node] = next(iter(failures), "")
    return verdicts


def one_pass(given: Settings, boots: Boots) -> None:
    if not (current := boots.read()["roll"]) or (current["state"] != "rolling" and current.get("tidy")):
        return
    with boots.editing() as stored:
        seen = observe(given, boots, stored["roll"]["moves"])
        deeds = list(roll.advance(stored, seen))
        moves = stored["roll"]["moves"]
        stored["roll"]["tidy"] = not deeds and all(m["phase"] in ("failed", "waiting") for m in moves.values())
        for node in (node for deed, node in deeds if deed == "prove"):
            moves[node]["jobs"] = _submit(given, node)
    # Only now, when a node that boots finds its image in the record.
    for deed, node in deeds:
        try:
            _act(given, boots, deed, node, seen)
        except SlurmError as error:
            say(f"{node}: could not {deed} it: {error}")


def _act(given: Settings, boots: Boots, deed: str, name: str, seen: roll.Seen) -> None:
    reservation = f"reservationname={RESERVATION}{name}"
    if deed == "reserve":
        whole = ["starttime=now", "duration=infinite", "flags=maint,ignore_jobs"]
        run(["scontrol", "create", reservation, f"nodes={name}", f"users={given.proof_user}", *whole])
    elif deed == "release":
        with contextlib.suppress(SlurmError):  # there may be none
            run(["scancel", f"--reservation={RESERVATION}{name}"])
        run(["scontrol", "delete", reservation])
    elif deed == "boot" and name in given.machines:
        # Only the boot that was seen, and not one that has begun since.
        if trouble := service.reboot(given, boots, name, repr(seen.boots[name].at)):
            say(trouble)
    elif deed == "boot":
        node = seen.nodes[name]
        if node.power is Power.ON and "POWER_DOWN" not in node.flags:
            run(["scontrol", "update", f"nodename={name}", "state=power_down_force"])
        elif node.power is Power.OFF and not node.shut:
            run(["scontrol", "update", f"nodename={name}", "state=power_up"])


def _submit(given: Settings, node: str) -> list[list[str]]:
    """Each job's name and id, or in place of that why it was refused."""
    suits = (each["jobs"] for each in given.pools[given.pool_of[node]]["proofs"] if node in expand(each["nodes"]))
    if not (jobs := next(suits, None)):
        return [["Batch job", "no partition that is up lets a job have this node alone"]]
    user, submitted = given.proof_user, []
    options = [f"--reservation={RESERVATION}{node}", f"--nodelist={node}", f"--chdir={pwd.getpwnam(user).pw_dir}"]
    options += ["--parsable", "--no-requeue", "--output=/dev/null"]
    for job in jobs:
        own = [f"--job-name=proof-{job['script']}", f"--partition={job['partition']}", *job["options"]]
        script = shell_script(__package__, "proof.sh").replace(
            "@script@", shlex.quote(given.proof_scripts[job["script"]])
        )
        try:
            answer = run(["/usr/sbin/runuser", "-u", user, "--", "sbatch", *options, *own], stdin=script)
            submitted.append([job["name"], answer.split()[-1].partition(";")[0]])
        except SlurmError as error:
            submitted.append([job["name"], " ".join(str(error).split())])
    return submitted
