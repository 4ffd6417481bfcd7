"""The plan: everything that follows from the inventory and from what its hosts have said."""

import ipaddress
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tigon.base.nodelist import fold, short_name
from tigon.base.problems import InvalidInventory, Problem, some

from .. import slurm_settings
from ..cluster import Cluster, is_address
from ..schema.clouds import UNREACHED, Survey
from ..schema.hardware import (
    HIDDEN_IN_AWS,
    HIDDEN_MEMORY,
    Hardware,
    Observed,
    Shape,
    declared_shape,
    match_gpus,
    observed_shape,
)
from ..schema.site import Pool, Switch
from ..sizing import DoesNotFit, Flavour, Hypervisor
from . import market
from .topology import switch_tree

_NOTHING_SEEN = Observed()


@dataclass(frozen=True)
class NodeGroup:
    """Nodes that share one line of slurm.conf."""

    pool: str
    shape: Shape | None  # None until a host whose pool declares no hardware has been asked
    names: list[str]
    addresses: dict[str, str]  # for all of them or for none
    elastic: bool = False


@dataclass(frozen=True)
class CloudClients:
    """What a cloud pool's nodes need of the other hosts' firewalls and exports."""

    nodes: str
    subnets: list[str]
    filesystems: list[str]


@dataclass(frozen=True)
class Plan:
    cluster: Cluster
    observed: Mapping[str, Observed] = field(default_factory=dict)
    live: bool = False  # for a run: leave out nodes that Slurm could not reach, since they would stall it
    lab_cpus: int | None = None  # in a lab, the CPUs that its hosts really have
    leaving: Mapping[str, str] = field(default_factory=dict)  # the former pool of each host whose jobs may still run
    surveys: Mapping[str, Survey] = field(default_factory=dict)  # the clouds that have answered
    former_pools: Sequence[CloudClients] = ()  # cloud pools that have left, and whose jobs may still run

    @cached_property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys([*self.cluster.hosts, *self.leaving]))

    def pool_of(self, host: str) -> str | None:
        return self.cluster.pool_of.get(host) or self.leaving.get(host)

    @property
    def in_lab(self) -> bool:
        return self.lab_cpus is not None

    def in_containers(self, cloud: str) -> bool:
        """Whether a lab has containers for its servers."""
        site = self.cluster.site
        return self.surveys[cloud].kind == "lab" and not (site.lab.virtual_instances and site.clouds[cloud].sells)

    @cached_property
    def _subnets(self) -> dict[str, ipaddress.IPv4Network]:
        return {name: ipaddress.IPv4Network(net.subnet) for name, net in self.cluster.site.networks.items()}

    def address(self, host: str, network: str | None) -> str | None:
        """The host's address on a named network, or for None the one that Ansible connects to."""
        seen = self.observed.get(host, _NOTHING_SEEN)
        declared = self.cluster.inventory.addresses.get(host, "")
        reached = [declared] if is_address(declared) and not declared.startswith("127.") else []
        if network is None:
            # Behind NAT, the host's own view is the one that its neighbours share.
            return seen.address or next(iter(reached), None)
        candidates = [*filter(None, [seen.address]), *seen.addresses, *reached]
        return next((a for a in candidates if ipaddress.IPv4Address(a) in self._subnets[network]), None)

    @cached_property
    def slurm_addresses(self) -> dict[str, str]:
        network = self.cluster.network_for("slurm")
        return {host: address for host in self.hosts if (address := self.address(host, network))}

    @cached_property
    def controller_addresses(self) -> list[str]:
        """On Slurm's network, the primary's first."""
        return list(filter(None, map(self.slurm_addresses.get, self.cluster.controllers)))

    @cached_property
    def subnets(self) -> list[str]:
        """The networks that the inventory and its clouds declare."""
        return sorted({*map(str, self._subnets.values()), *self.cloud_subnets})

    @cached_property
    def own_addresses(self) -> list[str]:
        """Those that the hosts reach each other from. Unless Slurm's network is declared, that may be any of theirs."""
        seen = {address for host in self.hosts for address in self.observed.get(host, _NOTHING_SEEN).addresses}
        if self.cluster.network_for("slurm"):
            seen = set(filter(self._declares, seen))
        return sorted({*self.slurm_addresses.values(), *seen}, key=ipaddress.IPv4Address)

    def _declares(self, address: str) -> bool:
        return any(ipaddress.IPv4Address(address) in subnet for subnet in self._subnets.values())

    @property
    def boot_interface(self) -> str:
        assert self.cluster.site.boot
        if not self.in_lab:
            return self.cluster.site.boot.interface
        return "en*" if self.cluster.controller in self.cluster.lab_guests else "eth0"

    @cached_property
    def kit_pools(self) -> dict[str, Pool]:
        """Those whose nodes boot the image, and are then given a kit."""
        return {name: pool for name, pool in self.cluster.site.pools.items() if pool.netboot} | self.cloud_pools

    @cached_property
    def groups(self) -> list[NodeGroup]:
        return [
            group
            for name, pool in self.cluster.site.pools.items()
            for group in (self._cloud_groups(name, pool) if pool.cloud else self._host_groups(name, pool))
            if group.names
            and not (self.live and (group.shape is None or not (group.addresses or name in self.cloud_pools)))
        ]

    @cached_property
    def cloud_pools(self) -> dict[str, Pool]:
        """Those whose nodes can be booted."""
        return {name: pool for name, pool in self.cluster.site.pools.items() if pool.cloud in self.surveys}

    @cached_property
    def market_pools(self) -> dict[str, Pool]:
        return {name: pool for name, pool in self.cloud_pools.items() if pool.market}

    @cached_property
    def cloud_subnets(self) -> list[str]:
        present = (subnet for survey in self.surveys.values() for subnet in survey.subnets)
        return sorted({*present, *(subnet for pool in self.former_pools for subnet in pool.subnets)})

    @cached_property
    def cloud_clients(self) -> dict[str, CloudClients]:
        return {
            name: CloudClients(
                fold(self.cluster.pool_nodes[name]),
                self.surveys[pool.cloud or ""].subnets,
                list(self.cluster.mounted(None, name)),
            )
            for name, pool in self.cloud_pools.items()
        }

    def _cloud_groups(self, name: str, pool: Pool) -> Iterator[NodeGroup]:
        assert pool.cloud
        offered = self.surveys[pool.cloud].flavours if pool.cloud in self.surveys else {}
        flavour = ({**offered} | {f.name: f for f in self.cluster.flavours[pool.cloud]}).get(pool.flavour or "")
        flavour = market.node_size(pool.market, offered) if pool.market else flavour
        hidden = HIDDEN_IN_AWS if self.cluster.site.clouds[pool.cloud].kind == "aws" else HIDDEN_MEMORY
        shape = declared_shape(flavour.hardware(), pool.kept_memory, [], hidden) if flavour else None
        names = self.cluster.pool_nodes[name]
        yield NodeGroup(name, shape, names[: pool.static], {})
        yield NodeGroup(name, shape, names[pool.static :], {}, elastic=True)

    def _host_groups(self, name: str, pool: Pool) -> Iterator[NodeGroup]:
        usual = declared_shape(pool.hardware, pool.kept_memory, []) if pool.hardware else None
        alike: dict[tuple[Shape | None, bool], list[str]] = defaultdict(list)
        for host in sorted(self.cluster.group(name)):
            seen, shape = self.observed.get(host, _NOTHING_SEEN), usual
            if pool.hardware and seen.gpus:
                shape = declared_shape(pool.hardware, pool.kept_memory, seen.gpus)
            elif not pool.hardware and seen.hardware:
                shape = observed_shape(seen.hardware, pool.kept_memory, seen.gpus)
            alike[shape, host in self.slurm_addresses].append(host)
        for (shape, reachable), hosts in alike.items():
            addresses = {short_name(host): self.slurm_addresses[host] for host in hosts if reachable}
            yield NodeGroup(name, shape, [short_name(host) for host in hosts], addresses)

    @cached_property
    def nodes(self) -> dict[str, NodeGroup]:
        return {name: group for group in self.groups for name in group.names}

    @cached_property
    def partitions(self) -> dict[str, list[str]]:
        """The nodes of each."""
        return {
            name: [node for node in self.cluster.members(partition) if node in self.nodes]
            for name, partition in self.cluster.site.partitions.items()
        }

    @cached_property
    def default_partition(self) -> str | None:
        declared = self.cluster.ordinary_partitions

        def rank(name: str) -> tuple[bool, bool, bool]:
            return not declared[name].default, not self.cluster.members(declared[name]), bool(declared[name].accounts)

        return min(declared, key=rank, default=None)

    @cached_property
    def switches(self) -> dict[str, Switch]:
        return switch_tree(self.cluster, self.nodes)

    @cached_property
    def vm_sizes(self) -> dict[str, list[Flavour]]:
        """For each pool of hypervisors. Where its hosts differ, the sizes are those of the smallest."""
        sizes = {}
        for name, pool in self.cluster.site.pools.items():
            if pool.hypervisor and (hardware := pool.hardware or self._smallest(name)):
                try:
                    sizes[name] = Hypervisor(hardware, pool.reserve).ladder(f"{name}.")
                except DoesNotFit as error:
                    raise InvalidInventory([Problem(f"cluster_pools.{name}.reserve", str(error))]) from None
        return sizes

    def _smallest(self, pool: str) -> Hardware | None:
        machines = [
            Hardware.model_construct(**seen.model_dump(exclude={"memory_kib"}), memory=seen.memory_kib // 1024)
            for host in self.cluster.group(pool)
            if (seen := self.observed.get(host, _NOTHING_SEEN).hardware)
        ]
        return min(machines, key=lambda machine: (machine.cores, machine.memory), default=None)

    def warnings(self) -> Iterator[str]:
        if not self.partitions:
            yield "There is no partition, so no job can be submitted."
        for name in dict.fromkeys(g.pool for g in self.groups if g.shape and g.shape.real_memory < g.shape.cpus):
            yield f"cluster_pools.{name}.hardware: jobs get less than 1 MiB for each CPU. Give its memory."
        yield from self._single_points()
        yield from market.warnings(self.cluster)
        if foreign := self.cluster.inventory.foreign:
            yield f"Tigon has no such keys, and leaves them to the site's own roles: {some(foreign, 20)}."
        if not (self.cluster.node_image.nvidia or self.cluster.node_image.roles) and not self.in_lab:
            for name in dict.fromkeys(
                g.pool for g in self.groups if g.pool in self.kit_pools and g.shape and g.shape.gpus
            ):
                yield f"{name}'s nodes have GPUs, and their image has no driver: set cluster_images.node.nvidia."
        for name, pool in self.cluster.site.pools.items():
            absent = [node for node in self.cluster.pool_nodes[name] if node not in self.nodes]
            if absent and pool.cloud:
                why = UNREACHED[self.cluster.site.clouds[pool.cloud].kind]
                yield f"{fold(absent)} left out: the cloud {pool.cloud} {why}."
            elif absent:
                yield f"{fold(absent)} left out: not yet seen. A run that reaches a host adds it."
            elif pool.from_image and (unbaked := self._unbaked_roles(pool)):
                yield f"{name}'s nodes get no Ansible run: name {some(unbaked)} in cluster_images.node.roles."
            if pool.hardware and not self.in_lab:
                differing = defaultdict(list)
                for host in self.cluster.group(name):
                    for difference in self._differences(pool, self.observed.get(host, _NOTHING_SEEN)):
                        differing[difference].append(host)
                for difference, hosts in differing.items():
                    yield f"cluster_pools.{name}.hardware: {some(hosts)} reported {difference}."

    def _single_points(self) -> Iterator[str]:
        cluster = self.cluster
        if len(cluster.controllers) > 1 and cluster.database in cluster.controllers:
            yield f"Without {cluster.database}, accounting waits and no playbook runs. Put another host in database."
        served = [name for name, fs in cluster.site.filesystems.items() if not fs.source]
        if len(cluster.controllers) > 1 and served and cluster.storage in cluster.controllers:
            yield f"Without {cluster.storage}, jobs wait for {some(served)}. Put another host in storage."

    def _unbaked_roles(self, pool: Pool) -> list[str]:
        baked = self.cluster.node_image.roles
        return [role for role in [*self.cluster.site.software.roles, *pool.roles] if role not in baked]

    @staticmethod
    def _differences(pool: Pool, seen: Observed) -> Iterator[str]:
        assert pool.hardware
        if not seen.hardware:
            return
        declared, real = declared_shape(pool.hardware, pool.kept_memory, []), observed_shape(seen.hardware, 0, [])
        if real.cpus != declared.cores * declared.threads_per_core:
            yield f"{real.sockets} sockets x {real.cores_per_socket} cores x {real.threads_per_core} threads"
        if real.real_memory < declared.real_memory:
            yield f"only {real.real_memory} MiB of memory, so Slurm will not use it"
        if match_gpus(pool.hardware.gpus, seen.gpus) is None:
            yield f"other GPUs: {some(gpu.type for gpu in seen.gpus) or 'none (is the driver installed?)'}"

    def require_addresses(self) -> None:
        """Refuses a run in which a host that others must reach has no address on the network that they use."""
        cluster, problems = self.cluster, []
        slurm = cluster.network_for("slurm")
        vital = (*cluster.controllers, cluster.database)
        needs = {(host, slurm) for host in (*vital, *self.observed.keys() - self.leaving)}
        for fs in cluster.filesystems.values():
            if not fs.source:
                needs |= {(cluster.storage, fs.network)}
        lacking = defaultdict(list)
        for host, network in sorted(needs, key=str):
            if host not in self.observed and not self.address(host, network):
                problems.append(Problem(f"hosts.{host}", "has never answered, and the other hosts need its address"))
            elif not self.address(host, network):
                lacking[network].append(host)
        for network, hosts in lacking.items():
            where = f"in {self._subnets[network]}" if network else "that other hosts could reach"
            problems.append(
                Problem(f"cluster_networks.{network or 'management'}", f"{some(hosts)}: no address {where}")
            )
        problems += self._cloud_problems()
        if problems:
            raise InvalidInventory(problems)

    def _cloud_problems(self) -> Iterator[Problem]:
        site = self.cluster.site
        if self.cloud_pools:
            yield from slurm_settings.refusals("cluster_slurm", site.slurm, slurm_settings.POWER_OWNED)
        for name, survey in self.surveys.items():
            if self.cluster.pools_in(name) and survey.routing.beyond == "nat":
                for why in filter(None, map(survey.routing.obstacle, self.controller_addresses)):
                    yield Problem(f"cluster_clouds.{name}.network", why)
