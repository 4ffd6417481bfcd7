"""Runs as root on each node that is bought: it heeds the notice of an eviction, and never outlives its cluster."""

import contextlib
import fcntl
import json
import os
import re
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tigon.base import programs
from tigon.base.nodelist import fold
from tigon.base.programs import say
from tigon.elastic import bootstrap
from tigon.slurm import jobs, nodes
from tigon.slurm.commands import SlurmError, run

from . import notice, traffic

SETTINGS = Path("/etc/tigon/market.json")
_SAID = bootstrap.KEPT.with_name("said.json")
_CONSOLE = Path("/dev/console")
_JOBS = Path("/var/local/tmp")  # has each job's $TMPDIR, which is the same outside its namespace
_LOOK_SECONDS, _CONTACT_SECONDS, _REPORT_SECONDS = 2, 30, 300
_SLURM_SECONDS = 20
_REPORT_BYTES = 2**28


def _tell(*command: str) -> bool:
    try:
        run(command, timeout=_SLURM_SECONDS)
    except SlurmError as error:
        say(str(error))
        return False
    return True


def _jobs(node: str, states: str) -> list[jobs.Job] | None:
    """None if Slurm does not answer."""
    try:
        return jobs.read(f"--nodelist={node}", f"--states={states}", timeout=_SLURM_SECONDS)
    except SlurmError as error:
        say(str(error))
        return None


def _traffic() -> int:
    return sum(traffic.counted().values())


def report(node: str, **news: object) -> bool:
    """Slurm carries it to the reconciler, as the node's comment."""
    with _SAID.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        key = Path("/etc/ssh/ssh_host_ed25519_key.pub").read_text().split()[1][-16:]
        said = json.dumps(
            json.loads(file.read() or "{}") | {"key": key} | traffic.counted() | news, separators=(",", ":")
        )
        file.truncate(0)
        file.write(said)
        file.flush()
        return _tell("scontrol", "update", f"nodename={node}", f"comment={said}")


def evict(node: str) -> bool:
    """Whether Slurm was reached. To requeue a job sends it SIGTERM."""
    drained = _tell("scontrol", "update", f"nodename={node}", "state=drain", "reason=tigon cloud: it is being evicted")
    running = _jobs(node, "R,S,CF")
    if not drained or running is None:
        return False
    lost = [
        [job.label, job.account, job.start, 0 if job.state == "CONFIGURING" else job.cpus, fold(job.nodes)]
        for job in running
    ]
    if not report(node, evicted=time.time(), jobs=lost):
        return False
    why = f"cloud: {node} was evicted"
    again = dict.fromkeys(job.leader or job.label for job in running if job.batch and job.requeue)
    others = [job.label for job in running if not (job.batch and job.requeue)]
    if noted := [job.label for job in running if not job.note or job.note.startswith("cloud: ")]:
        _tell("scontrol", "update", f"jobid={','.join(noted)}", f"admincomment={why}")
    if again:
        _tell("scontrol", "requeue", "incomplete", ",".join(again))
    for job in others:
        _tell("scontrol", "notify", job, why)
        _tell("scancel", "--full", "--signal=TERM", job)
    return True


def _wanted(node: str) -> bool | None:
    """Whether the controller has this very machine as a node that is on. None if it does not answer."""
    try:
        known = nodes.read([node], timeout=_SLURM_SECONDS)[node]
    except SlurmError as error:
        say(str(error))
        return None
    key = Path("/etc/ssh/ssh_host_ed25519_key.pub").read_text().split()[1]
    gone = known.flags & {"DOWN", "POWERING_DOWN", "POWERED_DOWN", "NOT_RESPONDING"}
    return not gone and known.host_key in ("", key)


def _paid_until(node: str) -> float | None:
    """The latest time limit of its jobs, up to which the budget has counted on it."""
    running = _jobs(node, "R,S")
    return None if running is None else max((job.end for job in running), default=0)


def job_runs(processes: Path = Path("/proc")) -> bool:
    """Whether a user's process is in a job. Slurm's own stay, as root, until the controller has heard of its end."""
    for process in processes.glob("[0-9]*"):
        with contextlib.suppress(OSError):
            in_job = re.search(r"/job_\d+", (process / "cgroup").read_text())
            if in_job and not re.search(r"^Uid:\s+0\s", (process / "status").read_text(), re.MULTILINE):
                return True
    return False


def watch(given: Mapping[str, Any]) -> None:
    """A job outlives a silent controller, as it does on any other node, but not its own time limit."""
    node, evicted, sent = given["node"], _SAID.exists() and '"evicted"' in _SAID.read_text(), 0
    heard = worked = asked = reported = time.monotonic()
    paid_until, folders, shutdown = 0.0, set[Path](), notice.Shutdown()
    while time.monotonic() - (max(heard, worked) if time.time() < paid_until else heard) < given["orphan_seconds"]:
        if not evicted and notice.warned(given["kind"], given["metadata_url"]):
            evicted = evict(node)
        elif not evicted and shutdown.begun():
            # The reconciler's deletion presses the button too, and by then the node may be another machine.
            evicted = job_runs() and bool(_wanted(node)) and evict(node)
            if not evicted:
                shutdown.let_go()
        before, folders = folders, set(_JOBS.glob("[0-9]*"))  # a new job's limit is asked for at once
        if folders - before or time.monotonic() - asked >= min(_CONTACT_SECONDS, given["orphan_seconds"] / 4):
            asked = time.monotonic()
            if (wanted := _wanted(node)) is None and job_runs():
                worked = time.monotonic()
            elif wanted:
                heard = time.monotonic()
                paid_until = paid_until if (until := _paid_until(node)) is None else until
                if (heard - reported > _REPORT_SECONDS or _traffic() - sent > _REPORT_BYTES) and report(node):
                    reported, sent = heard, _traffic()
        time.sleep(_LOOK_SECONDS)
    with contextlib.suppress(OSError), _CONSOLE.open("w") as console:
        print("tigon: no controller has wanted this node for too long, so it shuts down", file=console)
    shutdown.let_go()
    programs.run(["systemctl", "poweroff"])


def main(command: str) -> None:
    programs.use_system_programs()
    given = json.loads(SETTINGS.read_text())
    data = given["data"] or {}
    if command == "watch":
        watch(given)
    elif command == "count":
        traffic.count(given)
    elif command == "stage-in" and data.get("source"):
        from . import staging

        staging.stage_in(data["source"], Path(data["path"]))
    elif command == "after-job":
        job, news = os.environ["SLURM_JOB_ID"], dict[str, object]()
        if data.get("results") and (folder := _JOBS / job / "results").is_dir():
            from . import staging

            owner = int(os.environ["SLURM_JOB_UID"]), int(os.environ["SLURM_JOB_GID"])
            # Each of a job's nodes has a folder of its own.
            name = (
                job
                if os.environ.get("SLURM_JOB_NODELIST", given["node"]) == given["node"]
                else f"{job}/{given['node']}"
            )
            place, unsent = f"{data['results'].rstrip('/')}/{os.environ['SLURM_JOB_USER']}/{name}", list[Path]()
            if not staging.stage_out(folder, place, owner, data["max_results"] * 2**20, unsent.append):
                news = {"unsent": job, "kept": staging.keep_at_home(folder, unsent, name, owner)}
        report(given["node"], **news)


if __name__ == "__main__":
    main(sys.argv[1])
