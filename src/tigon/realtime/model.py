"""What the service knows at the start of a pass."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tigon.base.errors import Failed

VERSION = 1
FILE = Path("/etc/tigon/realtime.json")
WAKE = Path("/run/tigon-realtime/wake")  # job_submit.lua makes it
ALIVE = Path("/run/tigon-realtime/alive")  # touched by each pass
NOTE = "realtime: "  # begins each AdminComment that is ours
PAUSED = f"{NOTE}paused for job "  # and the real-time jobs' ids, which the script `resume-paused` reads too


@dataclass(frozen=True)
class Rule:
    policy: str
    name: str = "realtime"
    max_nodes: int | None = None
    max_age: int | None = None
    grace_time: int | None = None
    hibernate_time: int = 120
    fallback_after: int = 30

    @property
    def patience(self) -> int:
        """How long nodes may take to clear."""
        return (self.hibernate_time if self.policy == "auto" else 0) + (self.grace_time or 30) + 60

    @classmethod
    def read(cls, path: Path = FILE) -> "Rule":
        values = json.loads(path.read_text())
        if (version := values.pop("version")) != VERSION:
            raise Failed(f"{path} has format {version}, and this code reads {VERSION}. Run site.yml.")
        return cls(**values)


@dataclass(frozen=True)
class Job:
    """An ordinary job that has nodes. All components of a heterogeneous one make one."""

    id: str
    nodes: tuple[str, ...]
    age: int  # the seconds that it has run, pauses left out
    user: str = ""
    state: str = "RUNNING"
    start: int = 0
    cpus: int = 1
    requeue: bool = True
    devices: bool = False  # it has a GPU or another GRES, which a pause does not free
    hibernates: bool = False
    note: str = ""

    @property
    def paused_for(self) -> list[str]:
        ours = self.state == "SUSPENDED" and self.note.startswith(PAUSED)
        return self.note.removeprefix(PAUSED).split() if ours else []


@dataclass(frozen=True)
class Request:
    """A real-time job."""

    id: str
    count: int
    among: frozenset[str]
    memory: float = math.inf  # MiB on each node, or all that it has
    user: str = ""
    state: str = "PENDING"
    ready: bool = True  # neither held nor waiting for another job
    submitted: int = 0
    start: int = 0
    end: int = 0
    limit: float = math.inf  # seconds
    nodes: tuple[str, ...] = ()
    note: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Node:
    memory: int  # MiB, for jobs
    allocated: int = 0
    in_service: bool = True
    on: bool = True
    leaving: bool = False  # a job that has ended is still on it
    reserved_from: float = math.inf  # by someone else


@dataclass(frozen=True)
class Seen:
    now: float
    requests: Sequence[Request]
    jobs: Sequence[Job] = ()
    nodes: Mapping[str, Node] = field(default_factory=dict)
