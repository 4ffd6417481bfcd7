"""A Site together with the inventory's hosts: who does what, and which nodes there are."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tigon.base.nodelist import natural, node_prefix, short_name

from . import sizing
from .schema.clouds import USUAL_SUBNET
from .schema.operations import STATE, STATE_PATH
from .schema.site import SERVICE_GROUPS, Account, Filesystem, Partition, Pool, Site, User
from .schema.vms import SHIPPED, Image

DEFAULT_ACCOUNT = "general"
PROOF_USER = "tigon-proof"  # the ordinary user who runs verify.yml's jobs
PROOF_UID = 64900


@dataclass(frozen=True)
class Inventory:
    """The parts of an Ansible inventory that describe a cluster, as plain data."""

    variables: Mapping[str, Any]
    groups: Mapping[str, Sequence[str]]
    addresses: Mapping[str, str] = field(default_factory=dict)  # ansible_host, where it is set
    machines: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each host's `mac` and `interfaces`
    foreign: Sequence[str] = ()  # variables that begin with cluster_ and are not Tigon's


def is_address(text: str) -> bool:
    try:
        ipaddress.IPv4Address(text)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Cluster:
    site: Site
    inventory: Inventory

    def group(self, name: str) -> list[str]:
        return list(self.inventory.groups.get(name, ()))

    @property
    def controller(self) -> str:
        return self.group("controller")[0]

    @property
    def controllers(self) -> list[str]:
        """The primary first."""
        return self.group("controller")

    def holding(self, group: str) -> list[str]:
        """The hosts that do a group's job, which are the controller's unless it has any."""
        usual = {"database": [self.database], "storage": [self.storage], "login": self.logins}
        return usual.get(group) or self.group(group)

    @property
    def database(self) -> str:
        return (self.group("database") or self.group("controller"))[0]

    @property
    def storage(self) -> str:
        return (self.group("storage") or self.group("controller"))[0]

    @property
    def logins(self) -> list[str]:
        return self.group("login") or self.group("controller")

    @cached_property
    def pool_of(self) -> dict[str, str]:
        """The pool of each compute host."""
        return {host: name for name, pool in self.site.pools.items() if not pool.cloud for host in self.group(name)}

    @cached_property
    def diskless(self) -> list[str]:
        return [host for host, pool in self.pool_of.items() if self.site.pools[pool].netboot]

    @cached_property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys([*(host for name in SERVICE_GROUPS for host in self.group(name)), *self.pool_of]))

    @cached_property
    def pool_nodes(self) -> dict[str, list[str]]:
        return {
            name: (
                [f"{node_prefix(name)}{n:03}" for n in range(1, pool.static + pool.elastic + 1)]
                if pool.cloud
                else sorted(map(short_name, self.group(name)), key=natural)
            )
            for name, pool in self.site.pools.items()
        }

    def members(self, partition: Partition) -> list[str]:
        pooled = (node for pool in partition.pools for node in self.pool_nodes.get(pool, ()))
        return list(dict.fromkeys([*pooled, *partition.nodes]))

    @cached_property
    def ordinary_partitions(self) -> dict[str, Partition]:
        """All but those of real-time jobs and pilots, where no job goes unless it asks to."""
        special = [rule.name for rule in (self.site.realtime, self.site.pilots) if rule]
        return {name: partition for name, partition in self.site.partitions.items() if name not in special}

    @cached_property
    def flavours(self) -> dict[str, list[sizing.Flavour]]:
        """For each cloud."""
        return {
            name: sizing.flavours(c.host, c.reserve, c.flavours, c.huge_pages) if c.host else []
            for name, c in self.site.clouds.items()
        }

    @property
    def node_image(self) -> Image:
        return self.site.images.get("node", Image())

    @cached_property
    def hypervisors(self) -> dict[str, Pool]:
        return {name: pool for name, pool in self.site.pools.items() if pool.hypervisor}

    @cached_property
    def vm_images(self) -> dict[str, Image]:
        """The operator's images. The audit scans disks from one that Tigon builds."""
        images = {name: image for name, image in self.site.images.items() if name != "node"}
        if not images or (self.site.vm.audit and all(image.file for image in images.values())):
            images[SHIPPED[0] if SHIPPED[0] not in images else "tigon-scanner"] = Image(base="debian13")
        return images if self.hypervisors else {}

    @cached_property
    def lab_guests(self) -> set[str]:
        """The hosts that have a kernel of their own in a lab."""
        clouds = self.site.clouds.values() if self.site.lab.openstack else ()
        return {*self.site.lab.virtual, *(host for cloud in clouds for host in cloud.servers)}

    def state_paths(self, host: str) -> list[str]:
        """What would be lost with the host."""
        paths = (
            ["/var/lib/slurm", "/var/lib/tigon-cloud"] if host in self.controllers and not self.site.failover else []
        )
        if host == self.database:
            paths.append("/var/lib/mysql")
        return paths + sorted(
            fs.path or "" for fs in self.filesystems.values() if host == self.storage and not fs.source
        )

    def pools_in(self, cloud: str) -> dict[str, Pool]:
        return {name: pool for name, pool in self.site.pools.items() if pool.cloud == cloud}

    def cloud_network(self, name: str) -> tuple[str, str | None]:
        """The name of a cloud's network, and its subnet if Tigon may make it."""
        cloud = self.site.clouds[name]
        return cloud.network or self.site.name, cloud.subnet or (None if cloud.network else USUAL_SUBNET)

    @cached_property
    def accounts(self) -> dict[str, Account]:
        named = [
            *(account for user in self.users.values() for account in user.accounts),
            *(account for partition in self.site.partitions.values() for account in partition.accounts),
        ]
        return {name: Account() for name in named if name != "root"} | (self.site.accounts or {})

    def lineage(self, account: str) -> list[str]:
        """The account and those above it. It stops short of root where parents form a loop."""
        line: list[str] = []
        while account not in line:
            line.append(account)
            account = self.accounts[account].parent if account in self.accounts else account
        return line

    @cached_property
    def users(self) -> dict[str, User]:
        """The declared users, and the proof user, who may use every partition."""
        private = (partition.accounts[0] for partition in self.site.partitions.values() if partition.accounts)
        proof = User(uid=PROOF_UID, name="Tigon's proof jobs", accounts=list(dict.fromkeys([PROOF_USER, *private])))
        needed = [partition.qos[0] for partition in self.ordinary_partitions.values() if partition.qos]
        proof = proof.model_copy(update={"qos": list(dict.fromkeys(["normal", *needed]))})
        return {
            name: user.model_copy(update={"accounts": user.accounts or [DEFAULT_ACCOUNT], "gid": user.gid or user.uid})
            for name, user in (self.site.users | {PROOF_USER: proof}).items()
        }

    @cached_property
    def filesystems(self) -> dict[str, Filesystem]:
        network = "storage" if "storage" in self.site.networks else self.network_for("slurm")
        declared = dict(self.site.filesystems)
        if failover := self.site.failover:
            declared[STATE] = Filesystem(**failover.model_dump(exclude={"after"}), path=STATE_PATH, pools=[])
        return {
            name: fs.model_copy(update={"path": fs.path or f"/{name}", "network": fs.network or network})
            for name, fs in declared.items()
        }

    def mounted(self, host: str | None, pool: str | None = None) -> dict[str, Filesystem]:
        """What a host must see, or any node of a pool, in the order of their paths."""
        pool = pool or self.pool_of.get(host or "")

        def needs(name: str, fs: Filesystem) -> bool:
            if name == STATE:
                return host in self.controllers
            return host in self.logins or bool(pool and (fs.pools is None or pool in fs.pools))

        by_path = sorted(self.filesystems.items(), key=lambda item: item[1].path or "")
        return {name: fs for name, fs in by_path if needs(name, fs)}

    def network_for(self, traffic: str) -> str | None:
        return self.site.network_for(traffic)
