"""The keys of `cluster_clouds`, and what a cloud says of itself."""

import ipaddress
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, SecretStr

from tigon.base.units import parse_size

from ..sizing import FlavourRequest, Reserve
from .fields import Address, AnyCase, Name, Positive, Seconds, Section, Several, Size, Subnet, Text, Word
from .hardware import Hardware
from .market import AccessKey, Rates, ServiceAccount, Url

USUAL_SUBNET = "10.44.0.0/16"
USUAL_METADATA = "http://169.254.169.254"
# Why a cloud of each kind may be out of reach.
UNREACHED = {
    "openstack": "has no entry in clouds.yaml, and no application_credential",
    "aws": "has no profile in ~/.aws/credentials, and no access_key",
    "gce": "has no service_account",
    "lab": "exists only in a lab",
}


def _page_size(value: object) -> int:
    if (size := parse_size(value)) not in (2, 1024):
        raise ValueError("huge pages have 2MiB or 1GiB")
    return size


class Credential(Section):
    auth_url: Word
    """The cloud's identity service."""
    id: Word
    """The credential's id."""
    secret: SecretStr
    """Its secret. Keep it in Vault."""
    region: Text | None = None
    """The region, where the cloud has several."""


class HostServer(Section):
    flavour: Text
    """Its flavour."""
    volume: Size | None = None
    """A volume for Slurm's state, accounting and the file systems that it serves. It outlives the server."""
    public: bool = False
    """Give it a floating address, open for SSH. The other servers are reached through the first such."""


class Cloud(Section):
    kind: Annotated[Literal["openstack", "aws", "gce", "lab"], AnyCase]
    """The cloud's software. A `lab` cloud exists only while a lab is up."""
    application_credential: Credential | None = None
    """Unless given, the entry in `clouds.yaml` that has the cloud's name is used."""
    admin: Name | None = None
    """An entry in `clouds.yaml` that may make flavours and see hosts. It never leaves the control host."""
    network: Text | None = None
    """Where nodes join: for AWS a VPC, for Google a subnetwork. In OpenStack, Tigon makes one unless given."""
    subnet: Subnet | None = None
    """Make the network with this subnet, if it is not there. For a network with no name given, 10.44.0.0/16."""
    dns_servers: Several[Address] = []
    """The DNS servers of the subnet that Tigon makes. Unless given, the cloud's own."""
    trust_network: bool = False
    """Export file systems to a network that OpenStack shares with other projects, whose servers can read them."""
    external_network: Text | None = None
    """Where floating addresses come from, and where Tigon's network is routed. Unless given, the only one."""
    allow: Several[Subnet] = []
    """Who may reach the servers, beside the cluster's hosts, networks and clouds."""
    ssh_from: Several[Subnet] = ["0.0.0.0/0"]
    """Who may reach the hosts under `servers` by SSH."""
    zone: Text | None = None
    """The availability zone."""
    host: Hardware | None = None
    """One of the cloud's hypervisors. Without it Tigon makes no flavours, and pools name existing ones."""
    reserve: Reserve = Reserve()
    """What each hypervisor keeps for itself."""
    flavours: dict[Name, FlavourRequest] = {}
    """The sizes wanted. Unless given, every size that fills a host."""
    huge_pages: Annotated[Size, BeforeValidator(_page_size)] | None = None
    """Back the flavours' memory with pages of `2MiB` or `1GiB`, which the hypervisors must have set aside."""
    gpu_aliases: dict[Name, Name] = {}
    """Nova's PCI alias for each model of GPU. For Tigon's flavours, the model's name unless given."""
    extra_specs: dict[Word, Text] = {}
    """Further extra specs for Tigon's flavours."""
    disk: Size = 20480
    """Each server's root disk, unless its existing flavour has one."""
    servers: dict[Name, HostServer] = {}
    """Hosts of the inventory, such as the controller and login nodes, that Tigon creates in this cloud."""
    boot_time: Annotated[Seconds, Field(le=36_000)] = 600
    """How long a node may take from being asked for to joining."""
    answer_time: Annotated[Seconds, Field(le=600)] = 30
    """How long the cloud's API may take to answer."""
    retry_time: Seconds = 60
    """How long a pool with no room is set aside. It doubles with each refusal, up to 16 times this."""
    region: Name | None = None
    """AWS's or Google's region."""
    access_key: AccessKey | None = None
    """For AWS. Unless given, the profile in `~/.aws/credentials` that has the cloud's name is used."""
    service_account: ServiceAccount | None = None
    """For Google: the JSON of a service account's key. Keep it in Vault."""
    subnets: Several[Name] = []
    """The ids of AWS's subnets that nodes join, one in each zone. Unless given, the VPC's."""
    security_groups: Several[Name] = []
    """The ids of AWS's security groups, or Google's network tags, that nodes get."""
    bucket: Name | None = None
    """Google's bucket that the image passes through."""
    endpoint: Url | None = None
    """Another address for all of AWS's or Google's APIs."""
    metadata_url: Url = USUAL_METADATA
    """Where a node of AWS or Google gets its user data, and learns that it will be evicted."""
    rates: Rates = Rates()
    """What AWS or Google charges the site for disks and traffic."""
    orphan_time: Annotated[Seconds, Field(ge=10)] = 1800
    """How long a node of AWS or Google goes on with no controller and no running job, before it shuts itself down."""

    @property
    def sells(self) -> bool:
        return self.kind in ("aws", "gce")


class Offered(BaseModel):
    """A flavour that the cloud already has."""

    id: str
    vcpus: Positive
    ram_mib: int
    sockets: Positive = 1
    threads_per_core: Positive = 1
    gpus: dict[Name, Positive] = {}

    def hardware(self) -> Hardware:
        return Hardware.model_construct(
            sockets=self.sockets,
            cores_per_socket=self.vcpus // self.sockets // self.threads_per_core,
            threads_per_core=self.threads_per_core,
            memory=self.ram_mib,
            gpus=self.gpus,
        )


class Routing(BaseModel):
    """Where the servers of an OpenStack network can send."""

    direct: list[Subnet] = []  # with their own addresses
    beyond: Literal["routed", "nat", "nothing"] = "routed"

    def obstacle(self, address: str) -> str:
        if self.beyond == "routed" or any(
            ipaddress.IPv4Address(address) in ipaddress.IPv4Network(n) for n in self.direct
        ):
            return ""
        if self.beyond == "nothing":
            return f"has no route to {address}. Give it a router that has one, or make that host one of `servers`."
        return (
            f"reaches {address} only through its router's source NAT, which hides each node's address from Slurm. "
            "Have an administrator run `openstack router set --disable-snat` and route the subnet, "
            "or make that host one of `servers`."
        )


class Survey(BaseModel):
    kind: str  # in a lab, it may stand in for the declared one
    subnets: list[Subnet]
    flavours: dict[str, Offered] = {}
    zones: dict[str, list[str]] = {}  # where a cloud that sells has each of those
    placing: dict[str, str] = {}  # and the subnet in each zone
    metadata_url: str | None = None  # a lab's
    stand_in_subnets: list[Subnet] = []  # in a lab, those that its AWS or Google claims to have
    routing: Routing = Routing()
    shared_network: bool = False  # other projects may have servers on it
