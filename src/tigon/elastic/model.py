"""What the reconciler knows at the start of a pass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from tigon.clouds.protocol import Cause, Server
from tigon.slurm.live import CLOUDS, HEALTH

from .spot.terms import Terms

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

    @classmethod
    def of(cls, name: str, shown: Mapping[str, Any]) -> "Node":
        return cls(name, frozenset(shown["flags"]), shown["reason"], shown["address"])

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


@dataclass(frozen=True)
class Pool:
    name: str
    cloud: str
    flavour: str
    image: str
    static: frozenset[str]
    nodes: tuple[str, ...]
    boot_seconds: float
    answer_seconds: float
    retry_seconds: float
    shared: tuple[str, ...] = ()
    market: Terms | None = None  # if its nodes are bought


@dataclass(frozen=True)
class Launch:
    """One attempt to give a node a server. It is written down before the cloud is asked."""

    id: str
    node: str
    pool: str
    cloud: str
    flavour: str
    created: float
    server: str = ""
    cause: str = ""  # why the request failed, if it did
    error: str = ""  # without a cause, why the server could not carry out its kit
    joined: float = 0
    address: str = ""  # as the cloud reports it
    host_key: str = ""
    kit: str = ""

    @property
    def refused(self) -> bool:
        """Whether the cloud is known to have made nothing for it."""
        return self.cause not in ("", Cause.UNANSWERED.value)


@dataclass(frozen=True)
class Standing:
    """How a pool has fared since one of its nodes last joined."""

    refusals: int = 0
    failed_boots: int = 0
    failed_at: float = 0
    aside_until: float = 0
    stopped: bool = False
    reason: str = ""


@dataclass(frozen=True)
class Job:
    id: str
    state: str
    batch: bool
    requeue: bool
    nodes: tuple[str, ...]
    partitions: tuple[str, ...]
    note: str = ""
    end: float = math.inf  # at its time limit
    start: float = 0  # when it was given its nodes, for as long as it is CONFIGURING


@dataclass(frozen=True)
class Silence:
    since: float
    error: str


@dataclass(frozen=True)
class World:
    now: float
    pools: Mapping[str, Pool]
    nodes: Mapping[str, Node]
    servers: Mapping[str, list[Server]]  # only of the clouds that answered
    launches: Mapping[str, Launch] = field(default_factory=dict)  # by node
    standings: Mapping[str, Standing] = field(default_factory=dict)
    silences: Mapping[str, Silence] = field(default_factory=dict)
    partly: Mapping[str, str] = field(default_factory=dict)  # why a cloud's list may lack servers
    undeletable: frozenset[str] = frozenset()  # servers whose last delete failed
    # What the budget and the markets say.
    picks: frozenset[str] = frozenset()  # nodes that may be bought
    denied: Mapping[str, str] = field(default_factory=dict)  # and why others may not
    shut: Mapping[str, str] = field(default_factory=dict)  # pools
    evicted: frozenset[str] = frozenset()
    barred: frozenset[str] = frozenset()  # jobs
