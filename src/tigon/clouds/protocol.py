"""What the reconciler needs of a cloud."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, Protocol, runtime_checkable

BATCH = 40  # AWS gives an instance 50 tags, and each of the batch's nodes takes one


class State(Enum):
    BUILDING = "building"
    RUNNING = "running"
    STOPPED = "stopped"
    FAILED = "failed"
    DELETING = "deleting"
    UNKNOWN = "unknown"  # the part of the cloud that has it does not answer


class Cause(Enum):
    CAPACITY = "no capacity"
    QUOTA = "over quota"
    REFUSED = "refused"  # for another reason, and nothing was made
    UNANSWERED = "no answer"  # so what was asked for may have happened


class CloudError(Exception):
    def __init__(self, cause: Cause, message: str, status: int | None = None) -> None:
        super().__init__(" ".join(message.split())[:400])
        self.cause, self.status = cause, status


class Purchase(NamedTuple):
    """How an instance is bought."""

    type: str
    zone: str
    spot: bool
    bid: float | None = None


@dataclass(frozen=True)
class Server:
    id: str
    node: str
    launch: str
    state: State
    address: str = ""
    cause: Cause | None = None  # of its failure
    fault: str = ""
    flavour: str = ""  # as it was ordered
    purchase: Purchase | None = None  # this and the rest, only from a Seller
    began: float = 0
    ended: float = 0  # when it stopped costing, if the cloud says
    evicted: bool = False


class PartlyAnswered(CloudError):
    """A list lacks a part of the cloud, which may have further servers."""

    def __init__(self, message: str, found: list[Server]) -> None:
        super().__init__(Cause.UNANSWERED, message)
        self.found = found


@dataclass(frozen=True)
class Order:
    node: str
    launch: str  # names this one attempt, so that its server is known even if the answer is lost
    flavour: str
    image: str
    user_data: str = field(repr=False)
    shared: tuple[str, ...] = ()  # the folders that the node shares with the cluster
    purchase: Purchase | None = None


class Cloud(Protocol):
    """It sees only the nodes of one cluster. Every method raises CloudError, and no other."""

    def servers(self) -> list[Server]:
        """All of them, in calls that grow with pages and not with servers."""

    def server(self, server_id: str) -> Server | None:
        """None only if the cloud says that it is gone. A list may miss one, where part of a cloud is down."""

    def create(self, order: Order) -> str:
        """Its id, without waiting for it."""

    def delete(self, server_id: str) -> None:
        """Without waiting. One that is already gone is no error."""

    def console(self, server_id: str) -> str:
        """What it has printed."""


@runtime_checkable
class Seller(Cloud, Protocol):
    """A cloud that charges by the second."""

    def buy(self, orders: Sequence[Order]) -> list[str]:
        """Up to BATCH that differ only in node and launch, in one request that is safe to repeat.

        It returns the ids of the first so many. There was no capacity for the rest.
        """

    def spot_prices(self, types: Collection[str]) -> dict[tuple[str, str], float]:
        """An hour of each type in each zone, if the cloud publishes that."""

    def past(self) -> list[Server]:
        """Those that are gone, as far as the cloud remembers."""


def owner_tag(cluster: str, cloud: str) -> str:
    """Marks what is this cluster's. Nova's tags have up to 60 characters, and ours may get a suffix."""
    tag = f"tigon.{cluster}.{cloud}"
    return tag if len(tag) <= 52 else f"{tag[:43]}.{hashlib.sha256(tag.encode()).hexdigest()[:8]}"
