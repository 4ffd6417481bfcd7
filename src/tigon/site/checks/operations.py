"""The checks of failover, network boot and the firewall that span several keys."""

from collections.abc import Iterator

from tigon.base.problems import Problem, no_such, some

from .. import slurm_settings
from ..cluster import Cluster
from ..plan import machines
from ..schema.operations import STATE
from ..schema.site import SERVICE_GROUPS


def check(cluster: Cluster) -> Iterator[Problem]:
    yield from _controllers(cluster)
    yield from _network_boot(cluster)
    if "cluster_monitoring" in cluster.inventory.variables and not cluster.group("monitor"):
        yield Problem("cluster_monitoring", "needs a host in the inventory group monitor")
    known = dict.fromkeys(["all", *SERVICE_GROUPS, *cluster.inventory.groups, *cluster.site.pools, *cluster.hosts])
    for index, opening in enumerate(cluster.site.firewall.open):
        for name in (name for name in opening.hosts if name not in known):
            yield Problem(f"cluster_firewall.open.{index}.hosts", no_such("host, group or pool", name, known))


def _controllers(cluster: Cluster) -> Iterator[Problem]:
    controllers, failover = cluster.controllers, cluster.site.failover
    if len(controllers) > 2:
        yield Problem("controller", f"this group takes a primary and at most one backup, not {some(controllers)}")
    if len(controllers) == 2 and cluster.inventory.variables.get("cluster_failover") is None:
        yield Problem(
            "cluster_failover",
            "two controllers need a place for their state. Give its source, or write {} to use the storage host.",
        )
    if failover and controllers:
        server = failover.source.partition(":")[0] if failover.source else cluster.storage
        own = {name for host in controllers for name in (host, host.partition(".")[0])}
        if server in own | {cluster.inventory.addresses.get(host) for host in controllers}:
            yield Problem(
                "cluster_failover.source",
                f"the state would be lost with the controller {server}. "
                "Put another host in the group storage, or name another server.",
            )
        owned = {"SlurmctldTimeout": "use cluster_failover.after"}
        yield from (
            p for p in slurm_settings.refusals("cluster_slurm", cluster.site.slurm, owned) if "failover" in p.message
        )
    if STATE in cluster.site.filesystems:
        yield Problem(f"cluster_filesystems.{STATE}", "this name is kept for cluster_failover")


def _network_boot(cluster: Cluster) -> Iterator[Problem]:
    for name, pool in ((name, pool) for name, pool in cluster.site.pools.items() if pool.netboot):
        path = f"cluster_pools.{name}.netboot"
        if pool.cloud:
            yield Problem(path, "a cloud boots its own nodes")
            continue
        if not pool.hardware:
            yield Problem(path, "needs the pool's hardware, since its nodes cannot be asked before they boot")
        if pool.hypervisor:
            yield Problem(path, "a hypervisor needs a disk of its own, for its templates and its guests' disks")
        if "cluster_boot" not in cluster.inventory.variables:
            yield Problem(path, "needs cluster_boot.interface and cluster_boot.admit")
        serving = {host for group in SERVICE_GROUPS for host in cluster.group(group)}
        if both := [host for host in cluster.group(name) if host in serving]:
            yield Problem(path, f"{some(both)} would forget all at each boot, and so can only be compute nodes")
    if cluster.controllers:
        yield from machines.problems(cluster)
