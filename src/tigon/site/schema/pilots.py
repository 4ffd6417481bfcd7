"""The key that lends idle nodes to an outside HTCondor pool."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from tigon.base.units import UNLIMITED

from .fields import (
    AbsolutePath,
    Duration,
    LowerName,
    Name,
    Positive,
    Seconds,
    Section,
    Several,
    Subnet,
    Text,
    UnixId,
    matching,
)

PILOT_USER = "tigon-pilot"
Collector = Annotated[str, BeforeValidator(matching(r"[\w.-]+(:\d{1,5})?", "a host, or HOST:PORT"))]


class Pilots(Section):
    collector: Collector
    """The outside pool's central manager."""
    token: SecretStr
    """An IDTOKEN of that pool, limited to READ, ADVERTISE_MASTER and ADVERTISE_STARTD. Keep it in Vault."""
    image: AbsolutePath
    """A Singularity image with HTCondor in it, on a file system that the login node and the pools share."""
    vm_image: Name | None = None
    """Run pilots in VMs of this image, which must have HTCondor, in place of containers."""
    pools: Several[Name] = []
    """Whose nodes are lent. Unless given, every bare-metal pool's."""
    constraint: Text = "true"
    """A ClassAd expression about the outside job, such as `ProjectName == "cms"`. Pilots run only those it fits."""
    reach: Several[Subnet] = []
    """Addresses among the cluster's own that outside jobs may connect to, such as a proxy's."""
    max_nodes: Positive | None = None
    """The most nodes that are lent at once."""
    max_time: Annotated[Duration, Field(lt=UNLIMITED)] = 1440
    """A pilot's time limit: a day unless given."""
    idle_time: Seconds = 300
    """How long a pilot stays with no work."""
    every: Annotated[Seconds, Field(le=3600)] = 60
    """How often the outside pool is asked."""
    uid: UnixId = 64901
    """The id of the user `tigon-pilot`, whom all outside work runs as."""
    name: LowerName = "pilots"
    """The name of their partition, QOS and account."""

    @model_validator(mode="after")
    def _is_plain(self) -> Self:
        if "$" in self.constraint or self.constraint.endswith("\\"):
            raise ValueError("its constraint cannot hold $ or end in \\, which HTCondor's configuration would expand")
        return self
