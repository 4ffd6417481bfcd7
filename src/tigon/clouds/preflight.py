"""What `tigon cloud check` asks of a cloud. None of it makes anything."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Need(NamedTuple):
    """One way in which a pool may get its elastic nodes."""

    pool: str
    nodes: int
    flavour: str  # or the instance type
    vcpus: int
    ram_mib: int
    zone: str = ""
    spot: bool = False


class Quota(NamedTuple):
    name: str
    limit: float
    used: float
    each: float  # what one node takes


class Preflight(Protocol):
    """Every method raises CloudError, and no other."""

    def permissions(self, needs: Sequence[Need], image: str | None) -> str:
        """What was proved."""

    def quotas(self, need: Need) -> list[Quota]:
        """Those that have a limit."""

    def has_image(self, name: str) -> bool: ...

    def unrouted(self, addresses: Sequence[str]) -> list[str]:
        """Why the nodes cannot reach these without NAT, with the way out. Nothing if they have a route to each."""
