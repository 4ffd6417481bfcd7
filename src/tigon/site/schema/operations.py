"""The keys that keep a cluster running: failover, network boot, health, monitoring and the firewall."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, WithJsonSchema

from .fields import AnyCase, Duration, Lines, Name, Seconds, Section, Several, Size, Subnet, Text, Word, matching

STATE, STATE_PATH = "tigon-state", "/var/lib/tigon-state"  # the file system that two controllers share
BOOT_PORT, METRICS_PORT, ADMIT_PORT = 6824, 6825, 6826
PROMETHEUS_PORT, EXPORTER_PORT = 9090, 9100
INTERFACE = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}"


def _ports(text: str) -> str:
    numbers = list(map(int, text.split("-")))
    if not 0 < numbers[0] <= numbers[-1] < 65536:
        raise ValueError(f"{text} is not within 1 to 65535, from low to high")
    return text


def _address(text: str) -> str:
    if any(int(part) > 255 or part != str(int(part)) for part in text.split(".")):
        raise ValueError(f"{text} is not an IPv4 address")
    return text


Address = Annotated[str, BeforeValidator(matching(r"\d+(\.\d+){3}", "an IPv4 address")), AfterValidator(_address)]
Endpoint = Annotated[str, BeforeValidator(matching(r"[A-Za-z0-9.-]+:\d{1,5}", "HOST:PORT"))]
Ports = Annotated[
    str,
    BeforeValidator(matching(r"\d{1,5}(-\d{1,5})?", "a port, or a range such as 8000-8010")),
    AfterValidator(_ports),
    WithJsonSchema({"format": "port or range", "type": ["string", "integer"]}),
]
KernelOption = Annotated[str, BeforeValidator(matching(r"[\w.,:=/+@-]+", "an option for the kernel"))]


class Failover(Section):
    source: Word | None = None
    """The share that holds the controllers' state, as `mount` takes it. Unless given, the `storage` host serves one."""
    type: Annotated[Literal["nfs", "cephfs", "lustre", "beegfs"], AnyCase] = "nfs"
    """The kind of server."""
    options: Several[Word] = []
    """Mount options."""
    secret: SecretStr | None = None
    """CephFS's key, or BeeGFS's shared secret."""
    network: Name | None = None
    """The network that it travels on, as for any file system."""
    after: Annotated[Seconds, Field(ge=20, le=240)] = 60
    """How long the primary is silent before the backup takes over: from 20 s to 4 minutes."""


class Boot(Section):
    interface: Annotated[str, BeforeValidator(matching(INTERFACE, "the name of a network interface"))]
    """The controllers' interface on Slurm's network. DHCP is answered on no other."""
    admit: Annotated[Literal["tpm", "manual", "network"], AnyCase]
    """Which machine at a node's address gets the cluster's keys: one with its TPM, one admitted by hand, or any."""
    gateway: Address | None = None
    """The nodes' default route. Unless given, they have none."""
    name_servers: Several[Address] = []
    """The nodes' DNS servers."""
    kernel_options: Lines[KernelOption] = ["console=tty0", "console=ttyS0,115200"]
    """Further words for the kernel's command line."""
    boot_time: Annotated[Seconds, Field(ge=30)] = 1200
    """How long a node may take from a reboot to Slurm, firmware included."""


class Health(Section):
    every: Annotated[Seconds, Field(ge=5, le=65533)] = 120
    """How often each node checks itself. It also does when slurmd starts."""
    skip: Several[Annotated[Literal["mounts", "memory", "disk", "gpus", "clock", "rdma"], AnyCase]] = []
    """Checks to leave out."""
    min_disk: Size = 100
    """The least free space for the system, and for jobs' folders."""
    max_clock_offset: Seconds = 5
    """How far a node's clock may be from the controller's."""
    scripts: Lines[Text] = []
    """The site's own checks, run as root. One that fails gives its last line as the reason."""


class Monitoring(Section):
    every: Annotated[Seconds, Field(ge=1, le=120)] = 30
    """How often Prometheus asks. An alert fires once its cause has lasted for four such periods."""
    keep: Annotated[Duration, Field(le=3650 * 1440)] = 90 * 1440
    """How long it keeps the answers."""
    alertmanagers: Several[Endpoint] = []
    """Where it sends alerts."""
    rules: Lines[Text] = []
    """The site's own rule files. Paths start from the inventory's folder."""
    readers: Several[Subnet] = []
    """Who may query it, beside the controllers. It asks for no password."""


class Opening(Section):
    ports: Annotated[Several[Ports], Field(min_length=1)]
    """Ports, or ranges."""
    protocol: Annotated[Literal["tcp", "udp"], AnyCase] = "tcp"
    """Their protocol."""
    hosts: Several[Name] = ["all"]
    """The hosts, groups or pools that it is for."""
    sources: Several[Subnet] | None = None
    """Who may connect: the cluster unless given. `0.0.0.0/0` is anyone, and `[]` is nobody."""


class Firewall(Section):
    enabled: bool = True
    """Turn it off where the site has a firewall of its own on each host."""
    ssh_from: Several[Subnet] = ["0.0.0.0/0"]
    """Who may reach SSH, beside the cluster. It must include the control host."""
    open: list[Opening] = []
    """The site's own services."""
