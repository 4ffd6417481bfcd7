"""The checks that span several keys of an inventory."""

import ipaddress
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from tigon.base.nodelist import MAX_FULL_NAME, MAX_NODES, name_fault, short_name
from tigon.base.problems import InvalidInventory, Problem, no_such, some, suggestion

from .. import slurm_settings
from ..cluster import DEFAULT_ACCOUNT, PROOF_USER, Cluster, Inventory, is_address
from ..plan import backup, nova, pilots, realtime
from ..schema.hardware import declared_shape
from ..schema.operations import STATE
from ..schema.parse import parse
from ..schema.site import SERVICE_GROUPS, Pool, Site
from ..sizing import DoesNotFit, Hypervisor
from . import clouds, market, operations, vms

Problems = Iterator[Problem]

_SYSTEM_PATHS = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/root", "/run", "/sbin", "/sys", "/usr/bin")
_SYSTEM_USERS = ("root", "slurm", "munge", "mysql", "nobody", "daemon", "bin", "sys", "sshd", PROOF_USER)


def validate(
    inventory: Inventory,
    earlier: Iterable[Problem] = (),
    further: Callable[[Site], Iterable[Problem]] = lambda site: (),
) -> Cluster:
    """The cluster that the inventory describes, or InvalidInventory with all that is wrong with it."""
    site, problems = parse(inventory.variables)
    cluster = Cluster(site, inventory)
    # A key that was faulty is missing from the Site, and to fault it again would mislead.
    faulty = {problem.path for problem in problems}
    earlier = list(earlier)
    unread = {problem.path for problem in earlier}
    problems = [problem for problem in problems if not (problem.path in unread and problem.message == "is required")]
    found = (problem for problem in _Checks(cluster).all() if problem.path not in faulty)
    if problems := [*earlier, *problems, *found, *further(site)]:
        raise InvalidInventory(problems)
    return realtime.expanded(pilots.expanded(cluster))


class _Checks:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.site = cluster, cluster.site

    def all(self) -> Problems:
        yield from self.services()
        yield from self.pools()
        yield from clouds.clouds(self.cluster)
        yield from vms.check(self.cluster)
        yield from backup.check(self.cluster)
        yield from operations.check(self.cluster)
        if sum(pool.static + pool.elastic for pool in self.site.pools.values()) + len(self.cluster.hosts) > MAX_NODES:
            yield Problem("cluster_pools", f"more than {MAX_NODES:,} nodes")
            return
        yield from self.names()
        yield from self.partitions()
        yield from self.switches()
        yield from self.routing()
        yield from self.users()
        yield from self.accounts()
        yield from self.policy()
        yield from realtime.check(self.cluster)
        yield from market.budget(self.cluster)
        yield from pilots.check(self.cluster)
        yield from nova.check(self.cluster)
        yield from self.networks()
        yield from self.filesystems()
        yield from self.rest()

    def declared(self, key: str) -> list[str]:
        """The names under a key as they were written, so that a faulty entry still counts as there."""
        entries = self.cluster.inventory.variables.get(f"cluster_{key}")
        return [str(name) for name in entries] if isinstance(entries, dict) else []

    def refer(self, path: str, kind: str, names: Iterable[str], known: Iterable[str]) -> Problems:
        there = dict.fromkeys(known)
        missing = [name for name in names if name not in there]
        for name in missing[:5]:
            yield Problem(path, no_such(kind, name, there))
        if missing[5:]:
            yield Problem(path, f"no {kind} {some(missing[5:])} either")

    @property
    def nodes(self) -> list[str]:
        return [node for nodes in self.cluster.pool_nodes.values() for node in nodes]

    def services(self) -> Problems:
        if not self.cluster.group("controller"):
            yield Problem("controller", "the inventory needs a group of this name, with one or two hosts in it")
        for group in ("database", "storage"):
            if len(hosts := self.cluster.group(group)) > 1:
                yield Problem(group, f"this group takes one host, not {some(hosts)}")

    def pools(self) -> Problems:
        groups = self.cluster.inventory.groups
        pools_of = defaultdict(list)
        for name, pool in self.site.pools.items():
            path = f"cluster_pools.{name}"
            yield from slurm_settings.refusals(f"{path}.slurm", pool.slurm, slurm_settings.POOL_OWNED)
            if name not in self.declared("pools"):
                continue
            if name in (*SERVICE_GROUPS, "all", "ungrouped"):
                yield Problem(path, f'the group "{name}" has a meaning of its own: choose another name')
            elif pool.cloud or pool.flavour or pool.market or pool.static or pool.elastic:
                yield from clouds.pool(self.cluster, name, pool)
            elif name not in groups:
                hint = suggestion(name, set(groups) - {"all", "ungrouped", *SERVICE_GROUPS})
                yield Problem(path, f'the inventory has no group "{name}" to take its hosts from.{hint}')
            else:
                for host in groups[name]:
                    pools_of[host].append(name)
            if pool.hardware:
                yield from self.pool_hardware(path, pool)
        shared = defaultdict(list)
        for host, pools in pools_of.items():
            if len(pools) > 1:
                shared[tuple(pools)].append(host)
        for owners, hosts in shared.items():
            yield Problem(
                f"cluster_pools.{owners[1]}",
                f"{some(hosts)} cannot be in the pools {' and '.join(owners)}. "
                "A host has one pool; it may be in several partitions.",
            )

    def pool_hardware(self, path: str, pool: Pool) -> Problems:
        assert pool.hardware
        shape = declared_shape(pool.hardware, pool.kept_memory, [])
        if shape.real_memory < shape.cpus and not pool.hardware.real_memory:
            yield Problem(f"{path}.system_memory", f"leaves jobs nothing of the node's {pool.hardware.memory} MiB")
        if pool.hypervisor:
            try:
                Hypervisor(pool.hardware, pool.reserve).ladder()
            except DoesNotFit as error:
                yield Problem(f"{path}.reserve", str(error))

    def names(self) -> Problems:
        generated = {
            node: f"cluster_pools.{name}"
            for name, pool in self.site.pools.items()
            if pool.cloud
            for node in self.cluster.pool_nodes[name]
        }
        owners: dict[str, str] = {}
        too_long = []
        for host, path in [
            *((host, f"hosts.{host!r}".replace("'", "")) for host in self.cluster.hosts),
            *generated.items(),
        ]:
            node = short_name(host)
            if is_address(host):
                yield Problem(path, "give the host a name, and put its address in ansible_host")
            elif fault := name_fault(host):
                yield Problem(path, fault)
            elif node.upper() in ("ALL", "DEFAULT", "LOCALHOST"):
                yield Problem(path, f'"{node}" means something else to Slurm: choose another name')
            elif node.lower() in owners:
                yield Problem(path, f'{owners[node.lower()]} and {host} would both be the node "{node}"')
            elif len(node) + 1 + len(self.site.name) > MAX_FULL_NAME:
                too_long.append(f"{node}.{self.site.name}")
            owners[node.lower()] = host
        if too_long:
            yield Problem(
                "cluster_name",
                f"a node's full name may have {MAX_FULL_NAME} characters, and {too_long[0]} has {len(too_long[0])}. "
                "Shorten the cluster's name or the node's.",
            )
        for address, count in Counter(
            self.cluster.inventory.addresses.get(host) for host in self.cluster.hosts
        ).items():
            if address and count > 1 and is_address(address) and not address.startswith("127."):
                twins = (host for host in self.cluster.hosts if self.cluster.inventory.addresses.get(host) == address)
                yield Problem("ansible_host", f"{some(twins)} have the same address, {address}")

    def partitions(self) -> Problems:
        defaults = [name for name, partition in self.site.partitions.items() if partition.default]
        for name in defaults[1:]:
            yield Problem(f"cluster_partitions.{name}.default", f'"{defaults[0]}" is the default, and only one can be')
        for name, partition in self.site.partitions.items():
            path = f"cluster_partitions.{name}"
            if name.startswith(slurm_settings.POWER_PARTITION):
                yield Problem(path, f"names that begin with {slurm_settings.POWER_PARTITION} are kept for cloud pools")
            if name.upper() == "DEFAULT":
                yield Problem(path, "Slurm reads this name as settings for the other partitions: choose another")
            yield from self.refer(f"{path}.pools", "pool", partition.pools, self.declared("pools"))
            if partition.nodes:
                yield from self.refer(f"{path}.nodes", "node", partition.nodes, self.nodes)
            yield from slurm_settings.refusals(f"{path}.slurm", partition.slurm, slurm_settings.PARTITION_OWNED)
            yield from _ordered(path, "default_time", partition.default_time, "max_time", partition.max_time)
            yield from _ordered(path, "min_nodes", partition.min_nodes, "max_nodes", partition.max_nodes)

    def switches(self) -> Problems:
        switches = self.site.switches
        automatic = {
            n for name, p in self.site.pools.items() if p.nodes_per_switch for n in self.cluster.pool_nodes[name]
        }
        for name, switch in switches.items():
            path = f"cluster_switches.{name}"
            if switch.nodes and switch.switches:
                yield Problem(path, "a switch has nodes or switches beneath it, not both")
            if name.startswith("tigon-"):
                yield Problem(path, "names that begin with tigon- are kept for the switches that Tigon derives")
            if switch.nodes:
                yield from self.refer(f"{path}.nodes", "node", switch.nodes, self.nodes)
            if twice := [node for node in switch.nodes if node in automatic]:
                yield Problem(f"{path}.nodes", f"their pool's nodes_per_switch already places {some(twice)}")
            yield from self.refer(f"{path}.switches", "switch", switch.switches, self.declared("switches"))
            below, edge = set[str](), set(switch.switches)
            while edge:
                below |= edge
                edge = {child for parent in edge if parent in switches for child in switches[parent].switches} - below
            if name in below:
                yield Problem(f"{path}.switches", "the switch is beneath itself")

    def routing(self) -> Problems:
        written = self.cluster.inventory.variables.get("cluster_routing")
        intact = isinstance(written, list) and len(written) == len(self.site.routing)
        for index, rule in enumerate(self.site.routing):
            path = f"cluster_routing.{index}" if intact else "cluster_routing"
            yield from self.refer(f"{path}.partition", "partition", [rule.partition], self.declared("partitions"))
            yield from _ordered(path, "min_nodes", rule.min_nodes, "max_nodes", rule.max_nodes)

    def users(self) -> Problems:
        uids: dict[int, str] = {64030: "slurm", 65534: "nobody"}
        gids: dict[int | None, str] = {64030: "slurm", 65534: "nogroup"}
        for name, user in sorted(self.cluster.users.items(), key=lambda item: item[0] != PROOF_USER):
            path = f"cluster_users.{name}"
            if name in _SYSTEM_USERS and name in self.site.users:
                yield Problem(path, "this name belongs to the system")
            if ":" in user.name:
                yield Problem(f"{path}.name", "cannot hold a colon")
            if uids.setdefault(user.uid, name) != name:
                yield Problem(f"{path}.uid", f"{user.uid} is also the uid of {uids[user.uid]}")
            elif gids.setdefault(user.gid, name) != name:
                yield Problem(f"{path}.gid", f"{user.gid} is also the gid of {gids[user.gid]}")
        for name, account in self.cluster.accounts.items():
            if account.gid and name in self.cluster.users:
                yield Problem(f"cluster_accounts.{name}.gid", f"the user {name} already has a group of this name")
            elif account.gid and gids.setdefault(account.gid, name) != name:
                yield Problem(f"cluster_accounts.{name}.gid", f"{account.gid} is also the gid of {gids[account.gid]}")

    def accounts(self) -> Problems:
        if self.site.accounts is None:
            return
        known = [*(name.lower() for name in self.declared("accounts")), DEFAULT_ACCOUNT, "root"]
        for name, user in self.site.users.items():
            yield from self.refer(f"cluster_users.{name}.accounts", "account", user.accounts, known)
        for name, partition in self.site.partitions.items():
            yield from self.refer(f"cluster_partitions.{name}.accounts", "account", partition.accounts, known)
        for name, account in self.site.accounts.items():
            path = f"cluster_accounts.{name}"
            if name == "root":
                yield Problem(path, "root is Slurm's own account, above all others")
            elif name in self.cluster.lineage(account.parent):
                yield Problem(f"{path}.parent", "the account is beneath itself")
            yield from self.refer(f"{path}.parent", "account", [account.parent], [*self.declared_accounts(), "root"])

    def declared_accounts(self) -> list[str]:
        return [name.lower() for name in self.declared("accounts")]

    def policy(self) -> Problems:
        site, qos = self.site, ["normal", *(name.lower() for name in self.declared("qos"))]
        for section, entries in (("users", site.users), ("accounts", site.accounts or {})):
            for name, entry in entries.items():
                yield from self.refer(f"cluster_{section}.{name}.qos", "QOS", entry.qos, qos)
        for name, each in site.qos.items():
            yield from self.refer(f"cluster_qos.{name}.preempts", "QOS", each.preempts, set(qos) - {name})
        for name, account in (site.accounts or {}).items():
            if account.directory_group and "cluster_directory" not in self.cluster.inventory.variables:
                yield Problem(f"cluster_accounts.{name}.directory_group", "needs cluster_directory")
        grouped = any(account.directory_group for account in (site.accounts or {}).values())
        if site.directory and not site.directory.says_who_logs_in and not grouped:
            yield Problem(
                "cluster_directory.login_groups",
                "name the groups that may log in, or set login_everyone: true to admit the whole directory",
            )
        succeeded = Counter(old for account in (site.accounts or {}).values() for old in account.replaces or ())
        for name, account in (site.accounts or {}).items():
            for old in account.replaces or ():
                if (declared := old in (*self.cluster.accounts, "root")) or succeeded[old] > 1:
                    why = "is still declared" if declared else "is replaced twice"
                    yield Problem(f"cluster_accounts.{name}.replaces", f'"{old}" {why}')
        replaced = Counter(old for partition in site.partitions.values() for old in partition.replaces)
        for name, partition in site.partitions.items():
            for old in partition.replaces:
                if old in site.partitions or replaced[old] > 1:
                    why = "is still declared" if old in site.partitions else "is replaced twice"
                    yield Problem(f"cluster_partitions.{name}.replaces", f'"{old}" {why}')
        for name, reservation in site.reservations.items():
            path = f"cluster_reservations.{name}"
            yield from self.refer(f"{path}.pools", "pool", reservation.pools, self.declared("pools"))
            yield from self.refer(f"{path}.nodes", "node", reservation.nodes, self.nodes)

    def networks(self) -> Problems:
        for (first, a), (second, b) in itertools.combinations(self.site.networks.items(), 2):
            if ipaddress.ip_network(a.subnet).overlaps(ipaddress.ip_network(b.subnet)):
                yield Problem(f"cluster_networks.{second}.subnet", f"{b.subnet} overlaps {first}, {a.subnet}")
            for traffic in sorted(set(a.carries) & set(b.carries)):
                yield Problem(f"cluster_networks.{second}.carries", f"{first} already carries {traffic}")

    def filesystems(self) -> Problems:
        mounted: dict[str | None, str] = {}
        for name, fs in self.cluster.filesystems.items():
            path = "cluster_failover" if name == STATE else f"cluster_filesystems.{name}"
            if mounted.setdefault(fs.path, name) != name:
                yield Problem(f"{path}.path", f"{mounted[fs.path]} is already mounted on {fs.path}")
            if fs.path in ("/", "/usr", "/var", "/var/lib") or f"{fs.path}/".startswith(
                tuple(f"{system}/" for system in _SYSTEM_PATHS)
            ):
                yield Problem(f"{path}.path", f"a mount on {fs.path} would hide the operating system")
            if fs.type != "nfs" and not fs.source:
                yield Problem(f"{path}.source", f"is required: Tigon serves only NFS, not {fs.type}")
            if fs.secret and fs.type not in ("cephfs", "beegfs"):
                yield Problem(f"{path}.secret", f"{fs.type} takes no secret")
            if any(option.startswith("secret=") for listed in fs.options for option in listed.split(",")):
                yield Problem(f"{path}.options", "every user can read mount options: use the key secret")
            if fs.network:
                yield from self.refer(f"{path}.network", "network", [fs.network], self.declared("networks"))
            yield from self.refer(f"{path}.pools", "pool", fs.pools or (), self.declared("pools"))

    def rest(self) -> Problems:
        yield from slurm_settings.refusals("cluster_slurm", self.site.slurm, slurm_settings.CLUSTER_OWNED)
        yield from self.refer("cluster_lab.plain", "host", self.site.lab.plain, self.cluster.hosts)
        yield from self.refer("cluster_lab.virtual", "host", self.site.lab.virtual, self.cluster.hosts)
        if self.site.lab.virtual_instances and not self.site.lab.only:
            yield Problem(
                "cluster_lab.virtual_instances", "puts the lab's address into the image, so it needs only: true"
            )
        if both := sorted(set(self.site.lab.plain) & set(self.site.lab.virtual)):
            yield Problem("cluster_lab.virtual", f"{some(both)} cannot be both plain and virtual")
        for name, key in self.site.secrets:
            if key is not None and "admin" not in name and len(key.get_secret_value().strip()) < 32:
                yield Problem(f"cluster_secrets.{name}", "needs at least 32 characters")


def _ordered(path: str, low_key: str, low: int | None, high_key: str, high: int | None) -> Problems:
    if low and high and low > high:
        yield Problem(f"{path}.{low_key}", f"is more than {high_key}")
