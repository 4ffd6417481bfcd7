"""What the reconciler knows at the start of a pass."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tigon.clouds.protocol import Cause, Server
from tigon.slurm.nodes import Node
from tigon.spot.terms import Terms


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
