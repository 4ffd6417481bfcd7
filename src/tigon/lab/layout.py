"""Which hosts a lab has and where its parts lie. The record is written before any part is made."""

import hashlib
import ipaddress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from tigon.base.files import write
from tigon.base.problems import BadInput
from tigon.site.cluster import Cluster
from tigon.site.plan.flavours import nova_flavours
from tigon.site.plan.lab_network import first_subnet
from tigon.site.schema.operations import STATE_PATH

MAX_HOSTS = 64
FIRST_SERVER, MAX_SERVERS = 100, 64  # the numbers of the lab cloud's servers
OPENSTACK = "tigon-openstack"  # the name of its host
VOLUMES = "/srv/tigon-volumes"  # where that keeps Cinder's files
LABS = Path("/var/lib/tigon-labs")


def lab_id(inventory_folder: Path) -> str:
    return hashlib.sha256(bytes(inventory_folder)).hexdigest()[:8]


class Host(BaseModel):
    number: int
    kind: Literal["image", "plain", "virtual", "openstack"]
    addresses: dict[str, str]  # for each network, with the prefix length. SSH comes in on the first.
    gpus: int
    shared: list[str]
    memory: int
    netboot: bool = False


class Lab(BaseModel):
    version: Literal[1] = 1
    id: str
    inventory: str
    owner: int
    networks: list[str] = []
    hosts: dict[str, Host] = {}
    images: dict[str, str] = {}  # what each kind of host stands on, for as long as the lab lasts
    cgroups: list[str] = []  # none where systemd keeps the processes
    has_cloud: bool = False
    has_aws: bool = False
    has_gce: bool = False
    virtual_instances: bool = False
    server_gpus: dict[str, int] = {}  # for each of that cloud's flavours
    ports: dict[str, int] = {}  # on loopback, for each service of its clouds

    @property
    def sellers(self) -> list[str]:
        return [kind for kind, there in (("aws", self.has_aws), ("gce", self.has_gce)) if there]

    @property
    def folder(self) -> Path:
        return LABS / self.id

    @property
    def switch(self) -> str:
        """The network namespace with the bridges."""
        return f"tigon-{self.id}"

    def namespace(self, host: Host) -> str:
        return f"{self.switch}-{host.number}"

    def home(self, host: Host) -> Path:
        return self.folder / "hosts" / str(host.number)

    def socket(self, host: Host) -> Path:
        return self.folder / "ssh" / str(host.number)

    def save(self) -> None:
        write(self.folder / "lab.json", self.model_dump_json(indent=1), 0o644)


def find(identity: str) -> Lab | None:
    record = LABS / identity / "lab.json"
    return Lab.model_validate_json(record.read_text()) if record.exists() else None


def all_labs() -> list[Lab]:
    return [lab for record in sorted(LABS.glob("*/lab.json")) if (lab := find(record.parent.name))]


def lay_out(cluster: Cluster, lab: Lab) -> Lab:
    """The lab with the inventory's new hosts added. Hosts that it has keep their addresses."""
    site, hosts = cluster.site, dict(lab.hosts)
    if (count := len({*hosts, *cluster.hosts} - {OPENSTACK})) > MAX_HOSTS:
        raise BadInput(f"A lab holds up to {MAX_HOSTS} hosts, and this inventory has {count:,}.")
    first = cluster.network_for("slurm")
    subnets = {first or "": first_subnet(site)} | {name: net.subnet for name, net in site.networks.items()}
    if lab.networks and set(lab.networks) != set(subnets.values()):
        raise BadInput("The inventory's networks have changed since the lab was made. Run `tigon lab down` first.")
    networks, clouds = lab.networks or list(subnets.values()), cloud_kinds(cluster)
    if (site.nova or "openstack" in clouds.values()) and OPENSTACK not in hosts:
        if (net := ipaddress.IPv4Network(networks[0])).prefixlen > 24:
            raise BadInput(f"cluster_networks.{first}: {net} is too small for a lab with OpenStack, which needs a /24")
        addresses = {networks[0]: f"{net[-2]}/{net.prefixlen}"}
        hosts[OPENSTACK] = Host(number=250, kind="openstack", addresses=addresses, gpus=0, shared=[VOLUMES], memory=0)
    servers = {host for name, kind in clouds.items() if kind == "openstack" for host in site.clouds[name].servers}
    for name in cluster.hosts:
        if name in hosts or name in servers:
            continue
        number, addresses = len(hosts.keys() - {OPENSTACK}) + 1, {}
        for network, subnet in subnets.items():
            net = ipaddress.IPv4Network(subnet)
            if number + 2 >= net.num_addresses:
                raise BadInput(f"cluster_networks.{network}: {subnet} is too small for {count} hosts")
            addresses[subnet] = f"{net[number + 1]}/{net.prefixlen}"
        pool_name = cluster.pool_of.get(name)
        hardware = site.pools[pool_name].hardware if pool_name else None
        hosts[name] = Host(
            number=number,
            kind="plain" if name in site.lab.plain else "virtual" if name in site.lab.virtual else "image",
            addresses=addresses,
            gpus=sum(hardware.gpus.values()) if hardware else 0,
            shared=_shared(cluster, name),
            netboot=name in cluster.diskless,
            memory=min(hardware.memory if hardware else 2048, 4096),
        )
    gpus = {
        nova_flavours(cluster, name)[flavour.name]["name"]: sum(flavour.gpus.values())
        for name in clouds
        for flavour in cluster.flavours[name]
        if flavour.gpus
    }
    kinds = {*lab.sellers, *clouds.values()}
    has = {"has_aws": "aws" in kinds, "has_gce": "gce" in kinds, "virtual_instances": site.lab.virtual_instances}
    has["has_cloud"] = lab.has_cloud or bool(kinds - {"openstack"})
    return lab.model_copy(update={"hosts": hosts, "networks": networks, "server_gpus": gpus, **has})


def _shared(cluster: Cluster, host: str) -> list[str]:
    """A running container can be given no further folder, so the one for failover is there from the start."""
    seen = cluster.filesystems if host == cluster.storage else cluster.mounted(host)
    state = [STATE_PATH] if host in (*cluster.controllers, cluster.storage) else []
    return sorted({*(fs.path or "" for fs in seen.values()), *state})


def cloud_kinds(cluster: Cluster) -> dict[str, str]:
    """What stands in for each cloud. A lab never reaches a real one."""
    site = cluster.site
    return {name: c.kind if site.lab.openstack or c.sells else "lab" for name, c in site.clouds.items()}
