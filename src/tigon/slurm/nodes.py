"""Slurm's nodes. They are read from the plain form, since a cluster of thousands is asked each second."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from .commands import EPOCH_TIMES, run

CLOUDS = "tigon cloud: "  # begins the reason of each node that the reconciler keeps from jobs
HEALTH = "tigon health: "  # and of each that has found itself sick

# Reasons that Slurm gives for a server's own faults. They end with the server, and no person has to clear them.
_SLURMS = (
    "Not responding",
    "ResumeTimeout",
    "Node unexpectedly",
    "POWER_DOWN_ASAP",
    "Prolog error",
    "Epilog error",
    "Kill task failed",
    "Duplicate jobid",
    "batch job complete failure",
    "Prolog/Epilog failure",
    "Job env setup error",
    "SlurmdSpoolDir is full",
    "reboot timed out",
    "switch_g_job_postfini failed",
    "Bad core count",
    "Low ",
    "gres/",
)


class Power(Enum):
    OFF = "off"
    STARTING = "starting"
    ON = "on"
    STOPPING = "stopping"


@dataclass(frozen=True)
class Node:
    name: str
    flags: frozenset[str]
    reason: str = ""
    address: str = ""
    # A node whose state is the same is equal, whatever these say.
    partitions: tuple[str, ...] = field(default=(), compare=False)
    host_key: str = field(default="", compare=False)  # which a cloud node gave when it joined
    comment: str = field(default="", compare=False)
    memory: int = field(default=0, compare=False)  # the MiB that jobs can have
    allocated_memory: int = field(default=0, compare=False)
    slurmd_started: int = field(default=0, compare=False)

    @property
    def busy(self) -> bool:
        return not self.flags.isdisjoint(("ALLOCATED", "MIXED", "COMPLETING"))

    @property
    def power(self) -> Power:
        flags = self.flags
        # Not yet with POWER_DOWN, for which Slurm waits: a node whose jobs are suspended looks idle.
        if "POWERING_DOWN" in flags:
            return Power.STOPPING
        if "POWERED_DOWN" in flags:  # a job has it a moment before Slurm says that it is powering up
            return Power.STARTING if flags & {"ALLOCATED", "MIXED", "POWER_UP"} else Power.OFF
        return Power.STARTING if "POWERING_UP" in flags else Power.ON

    @property
    def shut(self) -> bool:
        return not self.flags.isdisjoint(("DOWN", "DRAIN", "FAIL"))

    @property
    def works(self) -> bool:
        return self.power is Power.ON and self.flags.isdisjoint(("DOWN", "INVALID_REG", "NOT_RESPONDING"))

    @property
    def held(self) -> bool:
        """Kept from jobs by a person or by a run, which only they undo."""
        return self.shut and not self.reason.startswith((CLOUDS, HEALTH, *_SLURMS))


def parse(shown: str) -> dict[str, Node]:
    return {name: _node(name, text) for name, text in re.findall(r"^NodeName=(\S+)(.*(?:\n .*)*)", shown, re.MULTILINE)}


def _node(name: str, text: str) -> Node:
    def value(pattern: str) -> str:
        """Each pattern begins a line, so that no reason or comment can pass for another field."""
        found = re.search(rf"\n   {pattern}", text, re.MULTILINE)
        return found[1] if found else ""

    kept_for_system = value(r"(?:CoreSpecCount=\d+ )?(?:CPUSpecList=\S+ )?MemSpecLimit=(\d+)")
    return Node(
        name,
        flags=frozenset(value(r"State=(\S+)").split("+")),
        reason=value(r"Reason=(.*?)(?: \[\S+\])?$"),
        address=value(r"NodeAddr=(\S+)"),
        partitions=tuple(filter(None, value(r"Partitions=(\S+)").split(","))),
        host_key=value(r'Extra=\{"ssh":"([\w+/=]+)"'),
        comment=value(r"Comment=(.*)$"),
        memory=int(value(r"RealMemory=(\d+)") or 0) - int(kept_for_system or 0),
        allocated_memory=int(value(r"RealMemory=\d+ AllocMem=(\d+)") or 0),
        slurmd_started=int(value(r"BootTime=\S+ SlurmdStartTime=(\d+)") or 0),
    )


def read(names: Iterable[str] = (), timeout: float = 60) -> dict[str, Node]:
    """All of them, or those in these node lists."""
    chosen = ",".join(names)
    command = ["scontrol", "--all", "--future", "show", "nodes", *filter(None, [chosen])]
    return parse(run(command, timeout=timeout, env=EPOCH_TIMES))
