"""Holds the jobs of a restored queue that may have run since the backup, before any can start.

A restored state comes with a mark, and slurmctld's unit does not start while that is there. Here a slurmctld of our
own reads the state. It schedules nothing, and listens on a port that no node or user knows. The mark goes once it
has saved the holds, so a restore that is cut short at any point starts no job.
"""

import contextlib
import json
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt

from . import pair
from .commands import SlurmError, rows, run
from .snapshot import HELD, UNCHECKED

Slurm = Callable[..., str]

NOTE = "restore: "  # begins the AdminComment of each
WHY = {
    "ran": "held, since it has run or was cancelled after the backup",
    "ended": "held, since it was running at the backup and has ended",
    "unknown": "held, since nothing tells whether it has run after the backup",
    "running": "was running at the backup. If it still is it goes on, and it is held in place of being run again",
}
_PORT, _SECONDS, _AT_ONCE = 6816, 600, 500
_FIELDS = {"JobArrayID": "name", "JobID": "record", "State": "state", "PriorityLong": "priority"}
_FIELDS |= {"BatchFlag": "batch", "UserName": "user", "admin_comment": "note"}
_STARTED = ("RUNNING", "SUSPENDED", "CONFIGURING", "STOPPED", "SIGNALING", "RESIZING")
_PAUSED = "realtime: paused"  # a job with this note is released when the urgent job has ended
# The submit rules go too: it takes no jobs, and a new controller does not have their files yet.
_REPLACED = re.compile(
    r"^(Slurmctld(Host|Addr|Port)|Scheduler(Type|Parameters)|JobSubmitPlugins)=.*\n", re.IGNORECASE | re.MULTILINE
)


@dataclass(frozen=True)
class Job:
    name: str  # as squeue gives it: 7, 7_2 or 7+1
    record: str
    state: str
    priority: str
    batch: str
    user: str
    note: str

    @property
    def id(self) -> str:
        """As the database and scontrol know it."""
        return self.record if "+" in self.name else self.name


def reason(job: Job, history: Mapping[str, Collection[str]] | None) -> str | None:
    """Why it must not simply start. A job goes free only if the database shows that it still waits."""
    ran = history is not None and job.id in history["ran"]
    if job.state in _STARTED:
        return "ended" if ran and history and job.id not in history["running"] else "running"
    if ran:
        return "ran"
    if history and job.id in history["waiting"]:
        return None
    # One that its owner had held is not ours to list, or it would be released with the rest.
    return None if job.priority == "0" and not job.note.startswith(NOTE) else "unknown"


def fold(ids: Iterable[str]) -> list[str]:
    """An array's tasks as one word, so that Slurm splits its record no more than it must."""
    words, tasks = [], defaultdict(list)
    for name in sorted(ids, key=lambda name: int(name.partition("_")[0])):
        array, _, task = name.partition("_")
        if task:
            tasks[array].append(int(task))
        else:
            words.append(name)
    for array, numbers in tasks.items():
        spans: list[list[int]] = []
        for number in sorted(numbers):
            if spans and spans[-1][1] == number - 1:
                spans[-1][1] = number
            else:
                spans.append([number, number])
        texts = [f"{low}-{high}" if high > low else str(low) for low, high in spans]
        for part in _batches(texts):
            words.append(f"{array}_{part}" if part.isdigit() else f"{array}_[{part}]")
    return words


def _batches(words: Sequence[str]) -> Iterator[str]:
    return (",".join(words[at : at + _AT_ONCE]) for at in range(0, len(words), _AT_ONCE))


def _jobs(slurm: Slurm) -> list[Job]:
    shown = slurm("squeue", "--all", "--array", "--noheader", f"--Format={':|,'.join(_FIELDS)}:")
    return [Job(**row) for row in rows(shown, list(_FIELDS.values()))]


def _each(slurm: Slurm, jobs: Iterable[Job], *words: str) -> None:
    """Slurm does what it can of a list, and fails for the rest. The outcome is checked afterwards."""
    folded = fold(job.id for job in jobs)
    for ids in [*_batches([word for word in folded if "_" not in word]), *(word for word in folded if "_" in word)]:
        with contextlib.suppress(SlurmError):
            slurm(*(word.replace("{}", ids) for word in words))


def _hold(slurm: Slurm, history: Mapping[str, Collection[str]] | None) -> list[dict[str, str]]:
    """A hold does not stop a running job. It takes effect if Slurm finds the job gone, and requeues it."""
    doubtful = {job: why for job in _jobs(slurm) if (why := reason(job, history))}
    paused = [job for job in doubtful if job.state == "SUSPENDED" and job.note.startswith(_PAUSED)]
    _each(slurm, paused, "scontrol", "resume", "{}")
    _each(slurm, (job for job in doubtful if job.priority != "0"), "scontrol", "uhold", "{}")
    ended = [job for job, why in doubtful.items() if why == "ended"]
    # Even with --no-requeue, or it would fail, and so would the jobs that wait for it.
    _each(slurm, (job for job in ended if job.batch != "0"), "scontrol", "update", "jobid={}", "requeue=1")
    _each(slurm, (job for job in ended if job.batch != "0"), "scontrol", "requeuehold", "{}")
    _each(slurm, (job for job in ended if job.batch == "0"), "scancel", "{}")
    for why, words in WHY.items():
        ours = ("-", "(null)", "cloud: ", _PAUSED, NOTE)
        noted = (job for job in doubtful if doubtful[job] == why and (not job.note or job.note.startswith(ours)))
        _each(slurm, noted, "scontrol", "update", "jobid={}", f"admincomment={NOTE}{words}")

    reasons, held = {job.id: why for job, why in doubtful.items()}, []
    for job in (job for job in _jobs(slurm) if job.id in reasons):
        if job.priority == "0":
            held.append({"job": job.id, "user": job.user, "why": reasons[job.id]})
        elif job.state != "COMPLETING" and "CronJob=Yes" not in slurm("scontrol", "show", "job", job.id):
            raise Failed(f"Slurm would not hold the restored job {job.name}, so slurmctld is not started.")
    return held


def _closed(slurm_conf: str) -> str:
    own = [
        f"SlurmctldHost={socket.gethostname().partition('.')[0]}",  # alone, or a backup controller would wait
        f"SlurmctldPort={_PORT}",
        "SchedulerType=sched/backfill",
        "SchedulerParameters=sched_interval=-1,bf_interval=-1,defer",
    ]
    return "\n".join([*own, _REPLACED.sub("", slurm_conf)])


@contextlib.contextmanager
def _closed_controller(bundle: Mapping[str, str]) -> Iterator[Slurm]:
    slurm_user = pwd.getpwnam("slurm")
    with tempfile.TemporaryDirectory(dir="/run") as name, tempfile.TemporaryFile("w+", errors="replace") as log:
        (folder := Path(name)).chmod(0o755)
        for file, text in {**bundle, "slurm.conf": _closed(bundle["slurm.conf"])}.items():
            write(folder / file, text.encode(errors="surrogateescape"), 0o755)
        for path in (path for path in pair.CONF.parent.iterdir() if path.name not in bundle):
            (folder / path.name).symlink_to(path)
        (runtime := Path("/run/slurmctld")).mkdir(exist_ok=True)
        runtime.chmod(0o755)
        os.chown(runtime, slurm_user.pw_uid, slurm_user.pw_gid)

        def slurm(*command: str) -> str:
            return run(["env", f"SLURM_CONF={folder}/slurm.conf", *command])

        def failure(what: str) -> Failed:
            log.seek(0)
            return Failed("\n".join([f"slurmctld {what}. No job starts. It says:", *log.read().splitlines()[-25:]]))

        as_slurm = ["setpriv", "--reuid=slurm", "--regid=slurm", "--init-groups", "--pdeathsig=TERM"]
        command = [*as_slurm, "/usr/sbin/slurmctld", "-D", "-f", f"{folder}/slurm.conf"]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/") as daemon:
            try:
                deadline = time.monotonic() + _SECONDS
                while not attempt(["scontrol", "ping"], env={"SLURM_CONF": f"{folder}/slurm.conf"}, timeout=60)[0]:
                    if daemon.poll() is not None or time.monotonic() > deadline:
                        raise failure("did not start on the backup's state")
                    time.sleep(0.25)
                yield slurm
            finally:
                daemon.terminate()
                try:
                    daemon.wait(_SECONDS)
                except subprocess.TimeoutExpired:
                    daemon.kill()
        log.seek(0)
        if "Can't save state" in log.read():
            raise failure("did not save the holds")
        shutil.rmtree(runtime, ignore_errors=True)


@contextlib.contextmanager
def _unit_left_alone() -> Iterator[None]:
    """After each start that the unit refuses, systemd removes /run/slurmctld, where our daemon has its socket."""
    guards = ["tigon-guard"] if attempt(["systemctl", "is-active", "tigon-guard"])[0] else []
    attempt(["systemctl", "stop", *guards, "slurmctld"])
    try:
        yield
    finally:
        for unit in guards:
            attempt(["systemctl", "start", unit])


def hold(bundle: Mapping[str, str]) -> None:
    """Does nothing unless a restore has left its mark. `bundle` has the files that the controller is about to get."""
    if not (mark := pair.SLURM_STATE / UNCHECKED).exists():
        return
    given = json.loads(mark.read_text())
    with _unit_left_alone():
        with _closed_controller(bundle) as slurm:
            held = _hold(slurm, given["history"] and {key: set(ids) for key, ids in given["history"].items()})
        # Its exit status cannot tell whether the holds are saved, since Slurm 24.11 at times crashes after saving.
        with _closed_controller(bundle) as slurm:
            free = {job.id for job in _jobs(slurm) if job.priority != "0"}
    if lost := fold(each["job"] for each in held if each["job"] in free):
        raise Failed(f"slurmctld did not save its hold on {' '.join(lost)}. No job starts. Run the playbook again.")
    write(pair.SLURM_STATE / HELD, json.dumps({"version": 1, "since": given["since"], "jobs": held}).encode())
    mark.unlink()


def report(since: int) -> list[str]:
    """One line for each user and reason, if the state is that of the backup from then."""
    path = pair.SLURM_STATE / HELD
    held: dict[str, Any] = json.loads(path.read_text()) if path.exists() else {}
    alike = defaultdict(list)
    for job in held["jobs"] if held.get("since") == since else ():
        alike[job["user"], job["why"]].append(job["job"])
    return [f"{user}'s {' '.join(fold(ids))}: {WHY[why]}" for (user, why), ids in sorted(alike.items())]
