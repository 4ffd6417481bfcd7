#!/usr/bin/python3
"""Waits for the batch script of a job that rejoin has given back to Slurm, and tells Slurm how it ended.

Slurm has no record of such a job's batch step, and so ignores slurmstepd's own report.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

_CONTINUE, _SEIZE, _LISTEN, _EVENT_STOP = 7, 0x4206, 0x4208, 128  # of ptrace(2)
_FAILED = 1 << 8


def _pgrep(*options: str) -> list[int]:
    return [int(pid) for pid in subprocess.run(["pgrep", *options], capture_output=True).stdout.split()]


def wait_status(pid: int) -> int | None:
    """Only a process's parent or its tracer learns that. This one passes every signal on. None if it is too late."""
    ptrace = ctypes.CDLL(None).ptrace
    ptrace.argtypes = [ctypes.c_long] * 4
    if ptrace(_SEIZE, pid, 0, 0):
        return None
    while os.WIFSTOPPED(status := os.waitpid(pid, 0)[1]):
        if status >> 16 != _EVENT_STOP:
            ptrace(_CONTINUE, pid, 0, os.WSTOPSIG(status))
        else:
            ptrace(_CONTINUE if os.WSTOPSIG(status) == signal.SIGTRAP else _LISTEN, pid, 0, 0)
    return status


def _state(job: str, restarts: str) -> str:
    """Nothing once this attempt is over. It waits for a controller that does not answer."""
    command = ["squeue", "--all", "--noheader", f"--jobs={job}", "--Format=JobID:/,RestartCnt:/,State:"]
    while (shown := subprocess.run(command, capture_output=True, text=True)).returncode:
        if not subprocess.run(["scontrol", "ping"], capture_output=True).returncode:
            return ""
        time.sleep(5)
    rows = (line.split("/") for line in shown.stdout.split())
    return next((row[2] for row in rows if row[:2] == [job, restarts]), "")


def _complete(job: str, status: int) -> bool:
    """No command of Slurm's can end a job with a status. salloc does it by this call."""
    slurm = ctypes.CDLL(str(next(Path("/usr/lib").glob("*/slurm*/libslurmfull.so"))), ctypes.RTLD_GLOBAL)
    slurm.slurm_init(None)
    return not slurm.slurm_complete_job(int(job), status)


def main(job: str, restarts: str, name: str) -> None:
    """`name` is the job as scontrol takes it, which differs for a task of an array."""
    stepd = ("--uid=0", "--full", rf"^slurmstepd: \[{job}\.batch\]")
    status = None
    with contextlib.suppress(IndexError):
        status = wait_status(_pgrep("--oldest", f"--parent={_pgrep('--oldest', *stepd)[0]}")[0])
    while _pgrep(*stepd) or (state := _state(job, restarts)) in ("CONFIGURING", "SUSPENDED"):
        time.sleep(1)
    if state != "RUNNING":
        return
    if status is None:
        note = "admincomment=cloud: it ended while slurmctld was away, and its exit status is lost"
        subprocess.run(["scontrol", "update", f"jobid={name}", note])
        if not subprocess.run(["scontrol", "requeue", "incomplete", name]).returncode:  # refused for --no-requeue
            return
    while not _complete(job, _FAILED if status is None else status) and _state(job, restarts) == "RUNNING":
        time.sleep(5)


if __name__ == "__main__":
    main(*sys.argv[1:])
