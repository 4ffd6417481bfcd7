"""What the inventory says to this host, and where things are."""

import json
import os
import pwd
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tigon.base.errors import Failed
from tigon.base.problems import BadInput, suggestion
from tigon.host import kvm

VERSION = 1
FILE = Path("/etc/tigon/vm.json")
SOCKETS = Path("/run/tigon-vm")
JOBS = Path("/var/local/tmp")
DEPOT_PORT = 6823


class Hypervisor(NamedTuple):
    node: str
    pool: str
    controller: str
    shares: list[str]
    cpus: int
    threads_per_cpu: int
    memory: int
    gpus: list[list[str]]  # the devices of each, in Slurm's order
    emulation: bool
    whole_node: bool
    passthrough: bool
    sriov: dict[str, dict[str, int]]
    huge_pages: int | None
    cache: int
    disk: int
    start_time: int
    save_rate: int
    outbound: bool
    audit: dict[str, Any] | None
    backups: Sequence[str] = ()  # the other controller
    clusters: bool = False  # whether it runs virtual ones

    def emulated(self) -> bool:
        if (obstacle := kvm.obstacle()) and not self.emulation:
            raise Failed(f"{self.node} cannot run a VM: {obstacle}.")
        return obstacle is not None


class Settings(NamedTuple):
    cluster: str
    images: dict[str, dict[str, str]]  # the id and format of each of the operator's
    own: Hypervisor | None
    services: Mapping[str, Mapping[str, Any]] = {}  # the recipe of each that an image has, and those images
    sriov: bool = True  # whether any hypervisor has functions

    def service(self, name: str) -> Mapping[str, Any]:
        if not self.services:
            raise BadInput("No image is made for virtual clusters. An operator can give one `services`.")
        if name not in self.services:
            hint = suggestion(name, self.services)
            raise BadInput(f"No image has the service {name[:80]!r}.{hint} See: tigon vm cluster services")
        return self.services[name]

    def images_with(self, service: str) -> list[str]:
        return list(self.service(service)["images"])

    @property
    def hypervisor(self) -> Hypervisor:
        if not self.own:
            raise Failed(f"{os.uname().nodename} is no hypervisor. Use --vm-image, or ask for --constraint=tigon-vm.")
        return self.own


def load() -> Settings:
    try:
        values = json.loads(FILE.read_text())
    except FileNotFoundError:
        raise Failed("`tigon vm` runs on the login and compute nodes of a cluster that has hypervisors.") from None
    if values["version"] != VERSION:
        raise Failed(f"{FILE} has format {values['version']}, and this Tigon reads {VERSION}. Run site.yml.")
    own = values["hypervisor"] and Hypervisor(**values["hypervisor"])
    return Settings(values["cluster"], values["images"], own, values.get("services", {}), values.get("sriov", True))


def store() -> Path:
    """The user's saved images and hibernated VMs."""
    return Path(os.environ.get("TIGON_VM_STORE") or Path(pwd.getpwuid(os.getuid()).pw_dir, ".tigon")).absolute()
