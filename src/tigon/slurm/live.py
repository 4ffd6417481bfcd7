"""What a running controller says of itself, and of what a change of configuration concerns."""

import contextlib
import re
import time
from collections.abc import Collection

from . import nodes
from .commands import EPOCH_TIMES, SlurmError, run


def config() -> dict[str, str]:
    shown = run(["scontrol", "show", "config"], timeout=60, env=EPOCH_TIMES)
    return dict(re.findall(r"^(\w+) += (.*)$", shown, re.MULTILINE))


def partition_states() -> dict[str, str]:
    return dict(
        re.findall(
            r"^PartitionName=(\S+) .*? State=(\w+)", run(["scontrol", "-ao", "show", "partitions"]), re.MULTILINE
        )
    )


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
        known = nodes.read()
        failing = [
            known[name]
            for name in names
            if name in known and {"UNKNOWN", "NOT_RESPONDING", "INVALID_REG"} & known[name].flags
        ]
        if all("INVALID_REG" in node.flags for node in failing) or time.monotonic() > deadline:
            return {
                node.name: f"{'+'.join(sorted(node.flags))}: {node.reason or 'its slurmd has not answered'}"
                for node in failing
            }
        time.sleep(0.25)
