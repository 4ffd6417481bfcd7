"""What a running controller says of its nodes, partitions and jobs."""

import re
import time
from collections.abc import Collection
from typing import Any

from .commands import SlurmError, rows, run

_JOB = {"id": "%i", "state": "%T", "partitions": "%P", "nodes": "%N", "required": "%n", "user": "%u", "account": "%a"}
_JOB |= {"qos": "%q", "reservation": "%v", "record": "%A"}


def nodes() -> dict[str, dict[str, Any]]:
    found = {}
    for name, text in re.findall(
        r"^NodeName=(\S+)(.*(?:\n .*)*)", run(["scontrol", "-aF", "show", "nodes"]), re.MULTILINE
    ):
        state = re.search(r"^ +State=(\S+)", text, re.MULTILINE)
        reason = re.search(r"^ +Reason=(.*?)(?: \[\S+\])?$", text, re.MULTILINE)
        partitions = re.search(r"^ +Partitions=(\S+)", text, re.MULTILINE)
        found[name] = {
            "flags": state[1].split("+") if state else [],
            "reason": reason[1] if reason else "",
            "partitions": partitions[1].split(",") if partitions else [],
        }
    return found


def partition_states() -> dict[str, str]:
    return dict(
        re.findall(
            r"^PartitionName=(\S+) .*? State=(\w+)", run(["scontrol", "-ao", "show", "partitions"]), re.MULTILINE
        )
    )


def jobs() -> list[dict[str, str]]:
    """Every job that has not ended."""
    command = ["env", "SLURM_BITSTR_LEN=0", "squeue", "--all", "--noheader", f"--format={'|'.join(_JOB.values())}"]
    return [job | {"id": re.sub(r"%\d+", "", job["id"])} for job in rows(run(command), list(_JOB))]


def partition_lists() -> dict[str, str]:
    """For each job that named several partitions, all of them. Once it runs, only job_submit.lua can see that."""
    try:
        run(["sbatch", "--test-only", "--job-name=tigon-partition-lists", "--wrap=true"])
    except SlurmError as answer:
        return dict(re.findall(r"tigon-list (\d+) (\S+)", str(answer)))
    return {}


def faults(names: Collection[str], seconds: float) -> dict[str, str]:
    """Waits for these nodes to register, and says why any has not. A node that a person drained is no fault."""
    deadline = time.monotonic() + seconds
    while True:
        known = nodes()
        found = {
            name: f"{'+'.join(known[name]['flags'])}: {known[name]['reason'] or 'its slurmd has not answered'}"
            for name in names
            if name in known and {"UNKNOWN", "NOT_RESPONDING", "INVALID_REG"} & set(known[name]["flags"])
        }
        if all("INVALID_REG" in fault for fault in found.values()) or time.monotonic() > deadline:
            return found
        time.sleep(0.25)
