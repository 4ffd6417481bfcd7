"""The keys that say who may use how much: limits, QOS, reservations and the directory."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from .fields import (
    Duration,
    Lines,
    Login,
    LowerName,
    Moment,
    Name,
    Nodes,
    Number,
    Seconds,
    Section,
    Several,
    Text,
    matching,
)

GroupName = Annotated[str, BeforeValidator(matching(r"\w[\w .@-]{0,127}", "the name of a group"))]
Uri = Annotated[
    str, BeforeValidator(matching(r"ldaps?://[\w.:\[\]-]+/?", "an address such as ldaps://ldap.example.org"))
]
Option = Annotated[str, BeforeValidator(matching(r"[a-z][a-z0-9_]*", "the name of an option of SSSD's"))]
Flag = Annotated[str, BeforeValidator(matching(r"[A-Za-z_]+", "one of Slurm's flags"))]


class Limits(Section):
    running_jobs: Number | None = None
    """Jobs that may run at once."""
    submitted_jobs: Number | None = None
    """Jobs that may run or wait at once."""
    nodes: Number | None = None
    """Nodes in use at once."""
    cpus: Number | None = None
    """CPUs in use at once."""
    gpus: Number | None = None
    """GPUs in use at once."""


class Qos(Section):
    priority: Number = 0
    """Jobs with a higher one go first."""
    charge_factor: Annotated[float, Field(ge=0, le=1000)] = 1
    """Multiplies what a job costs, in fair share and in allocations."""
    max_time: Duration | None = None
    """The longest time limit that a job may have."""
    max_nodes: Number | None = None
    """The most nodes that a job may have."""
    max_cpus: Number | None = None
    """The most CPUs that a job may have."""
    max_gpus: Number | None = None
    """The most GPUs that a job may have."""
    limits: Limits = Limits()
    """For all of its jobs together."""
    user_limits: Limits = Limits()
    """For each user's jobs."""
    preempts: Several[LowerName] = []
    """Its jobs may requeue those of these QOS."""
    grace_time: Seconds | None = None
    """How long its jobs run on once they are preempted. A VM that hibernates is saved in this time."""


class Reservation(Section):
    start: Moment
    """When it begins. Without a zone, in the controller's."""
    duration: Duration
    """How long it lasts."""
    pools: Several[Name] = []
    """Pools whose nodes it holds."""
    nodes: Nodes = []
    """Further nodes."""
    accounts: Several[LowerName] = []
    """The accounts that may use it."""
    users: Several[Login] = []
    """The users who may. With neither accounts nor users, only root."""
    flags: Several[Flag] = []
    """Slurm's flags, such as `maint`, `weekly` or `ignore_jobs`."""

    @model_validator(mode="after")
    def _holds_nodes(self) -> Self:
        if not self.pools and not self.nodes:
            raise ValueError("give its pools or its nodes")
        return self


class Directory(Section):
    uri: Annotated[Several[Uri], Field(min_length=1)]
    """The servers."""
    base: Text
    """Where to search: `dc=example,dc=org`."""
    kind: Literal["rfc2307", "rfc2307bis", "ad"] = "rfc2307"
    """How it records a group's members."""
    bind_dn: Text | None = None
    """Who to search as. Unless given, nobody."""
    bind_password: SecretStr | None = None
    """Its password. Keep it in Vault."""
    tls: bool = True
    """Refuse a connection that is not encrypted and verified."""
    ca_certificate: Text | None = None
    """The file that vouches for the servers, from the inventory's folder. Unless given, the system's."""
    login_groups: Lines[GroupName] = []
    """Groups that may log in, beside those that accounts name."""
    login_everyone: bool = False
    """Let everyone in the directory log in. Without it, at least one group must be named."""
    sync_every: Duration = 5
    """How often accounts take their members from their groups."""
    sssd: dict[Option, Text] = {}
    """Further options for SSSD's domain."""

    @property
    def says_who_logs_in(self) -> bool:
        """SSSD admits everyone when it is given no list."""
        own_list = any(self.sssd.get(name, "").strip() for name in ("simple_allow_users", "simple_allow_groups"))
        own_rule = self.sssd.get("access_provider", "simple") != "simple"
        return bool(self.login_everyone or self.login_groups or own_list or own_rule)
