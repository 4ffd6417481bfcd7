"""The inventory's keys for images and for VM jobs."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from .fields import (
    AbsolutePath,
    AnyCase,
    Name,
    Number,
    Package,
    Positive,
    Seconds,
    Section,
    Several,
    Size,
    Subnet,
    Text,
    Word,
    matching,
    switch,
)

SHIPPED = ("debian13", "debian12")
SHIPPED_SERVICES = (PLAIN := "plain", "mpi", "spark")
SERVICES_FOLDER = "/usr/local/services"  # not under /opt, which a compute VM mounts from its head

# What Slurm is told of hypervisors.
FEATURE, SHARED_FEATURE = "tigon-vm", "tigon-vm-shared"
VF_GRES, LOAN_GRES = "vf", "vfio"

Interface = Annotated[str, BeforeValidator(matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,14}", "a network interface's name"))]


class Image(Section):
    base: Annotated[Literal["debian13", "debian12"], AnyCase] | None = None
    """The system that a VM's image is built from. Unless given, the image's name."""
    file: Text | None = None
    """A qcow2 or raw disk with cloud-init, in place of a built image. The path starts from the inventory's folder."""
    packages: Several[Package] = []
    """Further packages for the image alone."""
    roles: Several[Name] = []
    """The site's own roles, run in the image."""
    services: Several[Name] = []
    """What virtual clusters of this image can run: `plain`, `mpi`, `spark`, or a name in `cluster_vm.services`."""
    nvidia: bool = False
    """Build NVIDIA's driver into the bootable disk."""
    datasources: Several[Name] | None = None
    """Where a node's cloud-init may look for its data. Unless given, `NoCloud`, `ConfigDrive` and its cloud's."""
    revision: Number = 0
    """Raise it to build the image again, for a change that Tigon cannot see, such as in what a role downloads."""


def _page(size: int) -> int:
    if size not in (2, 1024):
        raise ValueError("a huge page has 2MiB or 1GiB")
    return size


class Functions(Section):
    count: Positive
    """How many the interface gets."""
    vlan: Annotated[Number, Field(le=4094)]
    """The VLAN that they are held to, or 0 for none. A guest's root can take any address there, so keep NFS off it."""


class PoolVms(Section):
    emulation: bool = False
    """Let a node with no hardware virtualisation run VMs, ten or more times slower."""
    whole_node: bool = False
    """A VM job takes its node whole. Otherwise it shares the node with other jobs."""
    passthrough: bool = False
    """Give a VM the GPUs of its job."""
    sriov: dict[Interface, Functions] = {}
    """The SR-IOV functions of each interface. A job asks for one with `--gres=vf:1`."""
    huge_pages: Annotated[Size, AfterValidator(_page)] | None = None
    """Back each VM's memory with pages of `2MiB` or `1GiB`, taken when it starts. Such VMs boot cold."""
    cache: Annotated[Size, Field(ge=1024)] = 20 * 1024
    """Space for images and templates under `/var/cache/tigon-vm`."""


class Audit(Section):
    interval: Annotated[Seconds, Field(ge=1)] = 600
    """The time between two checks of a running VM's files."""
    paths: Annotated[Several[AbsolutePath], Field(min_length=1)] = ["/boot", "/etc", "/usr"]
    """The files and folders that AIDE watches."""
    alert: Text | None = None
    """A script that gets each finding as JSON on its input. The path starts from the inventory's folder."""


def _script(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a control character")
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


_PLAIN_VALUE = 'a value without ", \\ or `, and with $ only in $PATH and $TIGON_...'
Script = Annotated[str, Field(max_length=2**16), AfterValidator(_script)]
Variable = Annotated[str, BeforeValidator(matching(r"[A-Za-z_]\w*", "the name of a variable"))]
Value = Annotated[str, BeforeValidator(matching(r"([^\"\\`$]|\$(TIGON_\w+|PATH\b))*", _PLAIN_VALUE))]


class Service(Section):
    about: Text = ""
    """A few words for its users."""
    packages: Several[Package] = []
    """Debian's packages, for each image that has the service."""
    conda: Annotated[str, BeforeValidator(matching(r"[\w.-]+(=[\w.*]+)?", "NAME or NAME=VERSION"))] | None = None
    """A package from conda-forge, which goes to `$TIGON_PREFIX`."""
    needs: Several[Word] = []
    """Commands without which a cluster does not start."""
    env: dict[Variable, Value] = {}
    """Variables for its scripts and logins. They may use `$PATH` and the `$TIGON_` ones."""
    head: Script = ""
    """A shell script that root runs in the head, before the other VMs can mount its folders."""
    compute: Script = ""
    """One for each other VM, once it has mounted them."""
    every: Script = ""
    """One for every VM, after those."""
    ready: Script = ""
    """One that the head repeats until it succeeds. Only then is the cluster ready."""


def _outbound(value: Any) -> Any:
    words = {"none": [], "internet": ["0.0.0.0/0"]}
    if isinstance(value, list):
        return [each for item in value for each in words.get(str(item).lower(), [item])]
    return words.get(value.lower(), value) if isinstance(value, str) else value


class Vms(Section):
    outbound: Annotated[Several[Subnet], BeforeValidator(_outbound)] = []
    """What a user's own image may reach: `none`, `internet`, or subnets. It never reaches the cluster."""
    never: Several[Subnet] = []
    """Further subnets that such an image may not reach, such as the campus's public ones."""
    disk: Size = 20 * 1024
    """The size of a VM's disk, if its image is smaller. Only what the VM writes takes space."""
    start_time: Annotated[Seconds, Field(ge=1)] = 600
    """How long a VM may take to boot."""
    save_rate: Annotated[Size, Field(ge=1)] = 200
    """What a node can write to the home folders in a second. It sets how early a VM hibernates."""
    audit: Annotated[Audit | None, BeforeValidator(switch)] = None
    """Watch the system files of VMs from the operator's images, and scan their disks afterwards. `true` will do."""
    services: dict[Name, Service] = {}
    """The site's own recipes for virtual clusters. One that has the name of Tigon's replaces it."""
    verify_hpl: bool = False
    """Put HPL on the hypervisors and in built images, so that `verify.yml` compares the two."""
