"""The key that lets urgent jobs go ahead of those that run."""

from typing import Annotated, Literal

from pydantic import Field

from tigon.base.units import UNLIMITED

from .fields import AnyCase, Duration, Login, LowerName, Name, Positive, Seconds, Section, Several, Size


class Realtime(Section):
    policy: Annotated[Literal["drain", "cancel", "pause", "auto"], AnyCase]
    """How nodes are found. `auto` pauses where memory fits, then hibernates VMs, then cancels the least work."""
    users: Several[Login] = []
    """The users who may submit real-time jobs."""
    accounts: Several[LowerName] = []
    """The accounts that may, with those beneath them. Users of a directory get the right this way."""
    pools: Several[Name] = []
    """Where they run. Unless given, on every bare-metal pool."""
    max_nodes: Positive | None = None
    """The most nodes that real-time jobs may have, each and together."""
    max_time: Annotated[Duration, Field(lt=UNLIMITED)] = 240
    """The longest time limit that one may have: four hours unless given. One that gives none gets it."""
    memory: Size | None = None
    """Each node's memory for one that gives no `--mem`. With `pause` or `auto`, other jobs' default leaves it free."""
    max_age: Seconds | None = None
    """A job that has run for longer is never chosen to be cancelled."""
    grace_time: Annotated[Seconds, Field(le=65533)] | None = None
    """From a cancelled job's SIGTERM to its SIGKILL. It sets Slurm's `KillWait` for all jobs, which is 30 s."""
    hibernate_time: Seconds = 120
    """How long a VM has to save itself, before it counts as an ordinary job."""
    fallback_after: Annotated[Seconds, Field(ge=10, le=300)] = 30
    """How long Tigon's service may be silent before Slurm's own preemption starts the job: 10 s to 5 minutes."""
    name: LowerName = "realtime"
    """The name of their partition, and of their QOS."""

    @property
    def pauses(self) -> bool:
        return self.policy in ("pause", "auto")
