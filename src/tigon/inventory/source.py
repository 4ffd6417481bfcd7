"""An inventory once it has been read and checked."""

from dataclasses import dataclass
from pathlib import Path

from tigon.site.cluster import Cluster


@dataclass(frozen=True)
class Source:
    cluster: Cluster
    folder: Path  # the inventory's
    files: dict[str, bytes]  # the scripts and keys that it names, by the path that it gives
