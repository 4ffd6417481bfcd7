"""What a running controller says of its nodes, partitions and jobs."""

import contextlib
import re
import time
from collections.abc import Collection
from typing import Any

from .commands import SlurmError, rows, run

CLOUDS = "tigon cloud: "  # begins the reason of each node that the reconciler keeps from jobs
HEALTH = "tigon health: "  # and of each that has found itself sick

_JOB = {"id": "%i", "state": "%T", "partitions": "%P", "nodes": "%N", "required": "%n", "user": "%u", "account": "%a"}
_JOB |= {"qos": "%q", "reservation": "%v", "record": "%A"}


def nodes() -> dict[str, dict[str, Any]]:
    return read_nodes(run(["scontrol", "-aF", "show", "nodes"], timeout=60))


def read_nodes(shown: str) -> dict[str, dict[str, Any]]:
    return {
        name: {
            "flags": _field(text, r"State=(\S+)").split("+"),
            "reason": _field(text, r"Reason=(.*?)(?: \[\S+\])?$"),
            "partitions": [*filter(None, _field(text, r"Partitions=(\S+)").split(","))],
            "address": _field(text, r"NodeAddr=(\S+)"),
            "host_key": _field(text, r'Extra=\{"ssh":"([\w+/=]+)"'),  # which a cloud node gave when it joined
            "comment": _field(text, r"Comment=(.*)$"),
        }
        for name, text in re.findall(r"^NodeName=(\S+)(.*(?:\n .*)*)", shown, re.MULTILINE)
    }


def _field(text: str, pattern: str) -> str:
    return found[1] if (found := re.search(rf"\n   {pattern}", text, re.MULTILINE)) else ""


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


def partition_lists(started: Collection[str]) -> dict[str, str]:
    """All the partitions that each job named. Once it has started, only job_submit.lua can see that.

    Lua's view of the jobs is renewed only if one has changed in a later second, so it may lack some of these.
    """
    ask = ["sbatch", "--test-only", "--wrap=true"]
    lists: dict[str, str] = {}
    for _ in range(3):
        try:
            run([*ask, "--job-name=tigon-partition-lists"])
        except SlurmError as answer:
            lists = dict(re.findall(r" (\d+)=(\S*)", str(answer).partition("tigon-lists")[2]))
        if lists.keys() >= set(started):
            break
        time.sleep(1)
        with contextlib.suppress(SlurmError):
            run(ask)  # counts as a change
    return lists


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
