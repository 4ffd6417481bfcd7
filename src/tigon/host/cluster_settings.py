"""What a run has told the controller about its cluster."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tigon.base.errors import Unreadable
from tigon.base.nodelist import expand

VERSION = 1
FILE = Path("/etc/tigon/cluster.json")
HOST_KEYS = Path("/etc/tigon/boot/host-keys.json")
BOOT_IMAGES = Path("/var/lib/tigon-boot")


@dataclass(frozen=True)
class Settings:
    pools: dict[str, dict[str, Any]]  # of those that boot the image: nodes, image, needs, cloud, boot_seconds, proofs
    machines: dict[str, dict[str, Any]]  # of each node that boots over the network: pool, address, interfaces, keys
    boot: dict[str, Any] | None  # how nodes are admitted, the kernel's options, and the controllers' public key
    controllers: list[str]
    failover: dict[str, Any] | None  # its folder, and the seconds before a takeover
    witnesses: list[str]
    service_hosts: list[str]
    monitors: list[str]
    proof_user: str
    proof_scripts: dict[str, str]

    @cached_property
    def pool_of(self) -> dict[str, str]:
        return {node: name for name, pool in self.pools.items() for node in expand(pool["nodes"])}

    def machine_at(self, address: str) -> str | None:
        return next((node for node, machine in self.machines.items() if machine["address"] == address), None)


def read(path: Path = FILE) -> Settings:
    values = json.loads(path.read_text())
    if (version := values.pop("version")) != VERSION:
        raise Unreadable(f"{path} has format {version}, and this code reads {VERSION}. Run site.yml.")
    return Settings(**values)
