"""Every `cluster_*` key of an inventory. The docstrings become the reference page and editors' hints."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from ..sizing import Reserve
from .backup import Backup
from .clouds import Cloud
from .fields import (
    AbsolutePath,
    AnyCase,
    ClusterName,
    Count,
    Duration,
    GresCount,
    GresName,
    Lines,
    Login,
    LowerName,
    Name,
    Nodes,
    Number,
    Package,
    Positive,
    Seconds,
    Section,
    Settings,
    Several,
    Size,
    SshKey,
    Subnet,
    Text,
    UnixId,
    Word,
    switch,
)
from .hardware import Hardware
from .market import Budget, Market
from .nova import Nova
from .operations import Boot, Failover, Firewall, Health, Monitoring
from .pilots import Pilots
from .policy import Directory, GroupName, Limits, Qos, Reservation
from .portal import Portal
from .realtime import Realtime
from .vms import FEATURE, LOAN_GRES, SHARED_FEATURE, VF_GRES, Image, PoolVms, Vms

SERVICE_GROUPS = ("controller", "login", "database", "storage", "monitor")


class Pool(Section):
    hardware: Hardware | None = None
    """What each node has. Unless given, each host is asked once."""
    system_memory: Size | None = None
    """Memory that jobs may not use. Unless given, 1% of the node's, from 256 MiB to 4 GiB, or with `netboot` 3 GiB."""
    netboot: bool = False
    """These nodes boot the node image over the network, and keep it in memory. Each needs a `mac`."""
    local_disk: Size | None = None
    """Space for jobs under `/var/local/tmp`, which they ask for with `--tmp`."""
    features: Several[Name] = []
    """Words that jobs ask for with `--constraint`. The pool's name is always one."""
    gres: dict[GresName, GresCount] = {}
    """Countable resources other than GPUs that each node has: `{tmpfs: 400}`."""
    weight: Number | None = None
    """Slurm fills the nodes with the lowest weight first. Unless given, a `market` pool comes last."""
    rdma: bool = False
    """Install the RDMA libraries and let MPI use them."""
    nodes_per_switch: Positive | None = None
    """Put the nodes, in order of name, on leaf switches of this size."""
    hypervisor: bool = False
    """These nodes also run VM jobs."""
    vm: PoolVms = PoolVms()
    """How they run them."""
    reserve: Reserve = Reserve()
    """What `tigon plan` leaves to a hypervisor itself, when it lists the sizes of VM that fill one."""
    cloud: Name | None = None
    """The cloud that holds these nodes. Their names are generated: `rc001`, `rc002`, ..."""
    flavour: Text | None = None
    """The cloud's flavour that each node has: one of Tigon's, or an existing one if the cloud declares no `host`."""
    market: Market | None = None
    """In AWS or Google, in place of a flavour: the instance types, and how to choose among them."""
    static: Count = 0
    """Cloud nodes that are always on."""
    elastic: Count = 0
    """Cloud nodes that exist only while jobs need them."""
    idle_time: Seconds = 300
    """How long an elastic node stays with no job, before its server is deleted."""
    packages: Several[Package] = []
    """Further packages for these nodes."""
    roles: Several[Name] = []
    """The site's own roles, run on these nodes."""
    slurm: Settings = {}
    """Further settings for the pool's `NodeName` lines."""

    @property
    def kept_memory(self) -> int | None:
        return 3072 if self.netboot and self.system_memory is None else self.system_memory

    @property
    def from_image(self) -> bool:
        """Whether its nodes get no Ansible run, but boot the image and are given a kit."""
        return bool(self.cloud or self.netboot)

    @property
    def all_features(self) -> list[str]:
        marks = [FEATURE, *([] if self.vm.whole_node else [SHARED_FEATURE])] if self.hypervisor else []
        return [*self.features, *marks]

    @property
    def all_gres(self) -> dict[str, str]:
        own = {VF_GRES: sum(each.count for each in self.vm.sriov.values()), LOAN_GRES: int(self.vm.passthrough)}
        return self.gres | {name: str(count) for name, count in own.items() if count}


class Partition(Section):
    pools: Several[Name] = []
    """Pools whose nodes belong to it."""
    nodes: Nodes = []
    """Further nodes, as Slurm writes them: `phys[001-004]`."""
    default: bool = False
    """Where jobs go that name no partition. If none is marked, the first open one with nodes is."""
    max_time: Duration | None = None
    """The longest time limit that a job may have."""
    default_time: Duration | None = None
    """The limit of a job that gives none."""
    min_nodes: Positive | None = None
    """The fewest nodes that a job may have."""
    max_nodes: Positive | None = None
    """The most nodes that a job may have."""
    accounts: Several[LowerName] = []
    """Makes it private: only these accounts, and those beneath them, may use it."""
    qos: Several[LowerName] = []
    """Only jobs with one of these QOS may use it."""
    limits_from: LowerName | None = None
    """A QOS whose limits hold for every job in it."""
    replaces: Several[Name] = []
    """Former partitions whose waiting jobs, and whatever is still submitted to them, come here."""
    slurm: Settings = {}
    """Further settings for its `PartitionName` line."""


class User(Section):
    uid: UnixId
    """The same on every host."""
    gid: UnixId | None = None
    """The id of the user's own group. Unless given, the uid."""
    name: Text = ""
    """The person's full name."""
    ssh_keys: Lines[SshKey] = []
    """Public keys that may log in."""
    accounts: Several[LowerName] = []
    """Accounts that the user's jobs may be charged to, the default first. Unless given, `general`."""
    shares: Number | None = None
    """The user's fair share within each of those accounts. Unless given, 1."""
    qos: Several[LowerName] = []
    """The QOS that the user may use, the default first. Unless given, the account's."""
    limits: Limits = Limits()
    """The user's limits within each of those accounts."""
    shell: AbsolutePath = "/bin/bash"
    """The login shell."""


class Account(Section):
    parent: LowerName = "root"
    """The account above it in the fair-share tree."""
    shares: Number = 1
    """Its fair share, relative to the other accounts under its parent."""
    gid: UnixId | None = None
    """Gives its members a Unix group of the account's name, and a folder under `/project`."""
    qos: Several[LowerName] = []
    """The QOS that its users may use, the default first. Unless given, its parent's."""
    limits: Limits = Limits()
    """The limits of the account as a whole."""
    core_hours: Number | None = None
    """What it may use in each `cluster_allocation_period`, after charge factors."""
    gpu_hours: Number | None = None
    """The same for GPUs."""
    directory_group: GroupName | None = None
    """A group in `cluster_directory` whose members may use it."""
    replaces: Several[LowerName] | None = None
    """Former accounts whose usage it takes over. Unless given, one with much the same members that goes now."""


class Network(Section):
    subnet: Subnet
    """Each host's address in it is read from the host."""
    carries: Several[Annotated[Literal["slurm", "mpi"], AnyCase]] = []
    """Unless given, Slurm uses the network named `management`, and MPI the one named `interconnect`."""

    @model_validator(mode="before")
    @classmethod
    def _subnet_alone(cls, value: Any) -> Any:
        return {"subnet": value} if isinstance(value, str) else value


class Filesystem(Section):
    path: AbsolutePath | None = None
    """Where it is mounted. Unless given, `/` and its name."""
    type: Annotated[Literal["nfs", "cephfs", "lustre", "beegfs"], AnyCase] = "nfs"
    """The kind of server."""
    source: Word | None = None
    """An existing server, as `mount` takes it (for BeeGFS, the management host). Unless given, Tigon serves it."""
    options: Several[Word] = []
    """Mount options."""
    secret: SecretStr | None = None
    """CephFS's key, or BeeGFS's shared secret. Keep it in Vault."""
    network: Name | None = None
    """The network that it travels on. Unless given, the one named `storage`, or else Slurm's."""
    pools: Several[Name] | None = None
    """The pools that mount it: all unless given. Login nodes always do."""
    packages: Several[Package] | None = None
    """The client's packages, where they are not the usual ones for its type."""
    make_folders: bool = True
    """Make the users' and accounts' folders on it. Turn it off where the server does not trust root."""


class Route(Section):
    partition: Name
    """Where the job goes, if it fits there and may use it."""
    gpus: bool = False
    """Whether the rule is for jobs with GPUs or for jobs without."""
    min_nodes: Positive | None = None
    """Only jobs that need at least this many of the partition's nodes."""
    max_nodes: Positive | None = None
    """Only jobs that need at most this many."""


class Switch(Section):
    nodes: Nodes = []
    """The nodes on a leaf switch."""
    switches: Several[Name] = []
    """The switches beneath a higher one."""


class Hooks(Section):
    prolog: Lines[Text] = []
    """Scripts that run as root on each node before a job. Paths start from the inventory's folder."""
    epilog: Lines[Text] = []
    """Scripts that run as root on each node after a job."""
    task_prolog: Lines[Text] = []
    """Scripts that run as the user before each task, and may print `export NAME=value`."""
    submit: Lines[Text] = []
    """Files in the form of Slurm's `job_submit.lua`. They run in order, before routing."""


class Repository(Section):
    url: Word
    """Where it is."""
    suite: Word = "trixie"
    """Its suite, or `./` for a flat repository."""
    components: Several[Word] = ["main"]
    """Its components."""
    key: Text
    """The file with its signing key. The path starts from the inventory's folder."""


class Software(Section):
    packages: Several[Package] = []
    """Further packages for every login and compute node, and for the image."""
    roles: Several[Name] = []
    """The site's own roles, run on every host after Tigon's."""
    repositories: dict[Name, Repository] = {}
    """The site's own package repositories."""
    mirror: Word | None = None
    """A Debian mirror, in place of the usual one."""
    security_mirror: Word | None = None
    """Where Debian's security updates are, or `none`. Unless given, they are [looked for](images.md#mirrors)."""
    through: Literal["control", "host"] = "control"
    """Who fetches Debian's packages: the control host, or each host from its own sources."""


class Secrets(Section):
    slurm_key: SecretStr | None = None
    """At least 32 characters that Slurm's daemons prove themselves with. Unless given, it is generated."""
    admin_key: SecretStr | None = None
    """The private SSH key of the controller's parallel shell. Unless given, it is generated."""
    host_seed: SecretStr | None = None
    """At least 32 characters that the SSH keys of `netboot` nodes are made from. Unless given, it is generated."""
    former_slurm_key: SecretStr | None = None
    """While keys are rotated, the `slurm_key` that the cluster has had until now."""
    former_admin_key: SecretStr | None = None
    """The same for `admin_key`."""
    former_host_seed: SecretStr | None = None
    """The same for `host_seed`."""


class Lab(Section):
    only: bool = False
    """These hosts exist only in a lab, so a run is refused while the lab is down."""
    plain: Several[Name] = []
    """Hosts that start as plain Debian, with only SSH and Python."""
    virtual: Several[Name] = []
    """Hosts that boot the image's disk under QEMU, with a kernel of their own."""
    virtual_instances: bool = False
    """AWS's and Google's instances boot the disk under QEMU, from the lab's metadata services. Only with `only`."""
    openstack: bool = False
    """Start a real OpenStack for the clouds of that kind. Otherwise a `lab` cloud stands in for them."""


def _three_filesystems() -> dict[str, Filesystem]:
    return {name: Filesystem() for name in ("home", "project", "scratch")}


def _not_empty(value: dict[str, Any]) -> dict[str, Any]:
    if not value:
        raise ValueError("a cluster needs at least one")
    return value


class Site(Section):
    model_config = Section.model_config | {"alias_generator": lambda name: f"cluster_{name}"}

    name: ClusterName
    """The cluster's name in Slurm's accounting."""
    pools: Annotated[dict[Name, Pool], AfterValidator(_not_empty)]
    """Sets of like nodes. A bare-metal pool takes its hosts from the inventory group of the same name."""
    partitions: dict[Name, Partition]
    """Slurm's queues. A node may be in several."""
    clouds: dict[Name, Cloud] = {}
    """Clouds, and the flavours that fill their hosts 1:1."""
    users: dict[Login, User] = {}
    """People who may log in and submit jobs."""
    accounts: dict[LowerName, Account] | None = None
    """The fair-share tree. Unless given, each account that a user or partition names has one share."""
    qos: dict[LowerName, Qos] = {}
    """Qualities of service: a priority, limits and a price that a job asks for with `--qos`."""
    reservations: dict[Name, Reservation] = {}
    """Nodes set aside for a time."""
    allocation_period: Annotated[Literal["monthly", "quarterly", "yearly", "none"], AnyCase] = "yearly"
    """When accounts' core-hours and GPU-hours begin again."""
    directory: Directory | None = None
    """An LDAP server that users come from, beside the declared ones."""
    accounting_dump: Text | None = None
    """A dump of an existing accounting database, plain or gzipped. It is loaded only into an empty one."""
    networks: dict[Name, Network] = {}
    """Subnets. Without them, everything uses the address that Ansible connects to."""
    filesystems: dict[Name, Filesystem] = Field(default_factory=_three_filesystems)
    """Shared file systems. Unless given, Tigon serves `/home`, `/project` and `/scratch` by NFS."""
    routing: list[Route] = []
    """Rules that place a job which names no partition. The first that suits it wins."""
    switches: dict[Name, Switch] = {}
    """The interconnect's switches, so that Slurm keeps a job's nodes close together."""
    hooks: Hooks = Hooks()
    """The site's own scripts, which chain with Tigon's."""
    software: Software = Software()
    """The site's own packages and roles."""
    images: dict[Name, Image] = {}
    """Additions to the image named `node`, and the images for VM jobs. Unless any is named, those have `debian13`."""
    vm: Vms = Vms()
    """What holds for all VM jobs."""
    realtime: Realtime | None = None
    """Who may submit urgent jobs, and how other jobs make way for them."""
    budget: Budget = Budget()
    """What may be spent on AWS and Google."""
    pilots: Pilots | None = None
    """Idle nodes that are lent to an outside HTCondor pool."""
    portal: Annotated[Portal | None, BeforeValidator(switch)] = None
    """The web portal on the login nodes. `true` will do."""
    nova: Nova | None = None
    """An existing OpenStack that may start its servers on the hypervisors, as Slurm jobs."""
    failover: Failover | None = None
    """Where two controllers keep their state."""
    backup: Backup = Backup()
    """The encrypted backups that the controller takes."""
    boot: Boot | None = None
    """How the controllers boot the pools that have `netboot`."""
    health: Health = Health()
    """What each node checks about itself."""
    monitoring: Monitoring = Monitoring()
    """Prometheus, on the hosts of the group `monitor`."""
    firewall: Firewall = Firewall()
    """What each host lets in, beside what its roles need."""
    time_servers: Several[Word] | None = None
    """Where the controller gets the time: Debian's pool unless given. The other hosts follow the controller."""
    secrets: Secrets = Secrets()
    """Secrets from Vault, in place of generated ones."""
    slurm: Settings = {}
    """Further settings for `slurm.conf`."""
    lab: Lab = Lab()
    """How `tigon lab` stands in for the hosts."""

    def network_for(self, traffic: str) -> str | None:
        usual = {"slurm": "management", "mpi": "interconnect"}[traffic]
        chosen = (name for name, network in self.networks.items() if traffic in network.carries)
        return next(chosen, usual if usual in self.networks else None)
