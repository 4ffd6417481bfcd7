"""What `cluster_pilots` needs of the other keys, and the user, partition and QOS that it stands for."""

from collections.abc import Iterator
from dataclasses import replace

from tigon.base.problems import Problem, no_such

from ..cluster import Cluster
from ..schema.pilots import PILOT_USER, Pilots
from ..schema.policy import Qos
from ..schema.site import Partition, User

_KEY = "cluster_pilots"


def _pools(cluster: Cluster, rule: Pilots) -> list[str]:
    pools = cluster.site.pools.items()
    return rule.pools or [name for name, pool in pools if not pool.cloud and (pool.hypervisor or not rule.vm_image)]


def check(cluster: Cluster) -> Iterator[Problem]:
    if not (rule := cluster.site.pilots):
        return
    site = cluster.site
    for name in rule.pools:
        if name not in site.pools:
            yield Problem(f"{_KEY}.pools", no_such("pool", name, site.pools))
        elif site.pools[name].elastic:
            yield Problem(f"{_KEY}.pools", f"{name} has elastic nodes, which pilots would keep running")
        elif rule.vm_image and not site.pools[name].hypervisor:
            yield Problem(f"{_KEY}.pools", f"{name} runs no VMs: set its hypervisor, or remove vm_image")
    if not _pools(cluster, rule):
        yield Problem(f"{_KEY}.pools", "is required, since the cluster has no bare-metal pool that could run them")
    if rule.vm_image and rule.vm_image not in cluster.vm_images:
        yield Problem(f"{_KEY}.vm_image", no_such("image", rule.vm_image, cluster.vm_images))
    taken = ["normal", "default", "root", *site.partitions, *site.qos, *cluster.accounts]
    if rule.name in taken or (site.realtime and site.realtime.name == rule.name):
        yield Problem(f"{_KEY}.name", f'"{rule.name}" is taken. Tigon makes a partition, QOS and account of this name.')
    for name, user in cluster.users.items():
        if name == PILOT_USER or rule.uid in (user.uid, user.gid):
            yield Problem(f"{_KEY}.uid", f"{name} has the name or the id of the pilots' user")
    for name, value in site.slurm.items():
        fitting = {"preempttype": ["preempt/qos"], "preemptmode": ["requeue", "cancel"]}.get(name.lower())
        if fitting and value.lower() not in fitting:
            yield Problem(f"cluster_slurm.{name}", f"must be {' or '.join(fitting)} with {_KEY}")


def expanded(cluster: Cluster) -> Cluster:
    """Every other QOS preempts the pilots'."""
    if not (rule := cluster.site.pilots):
        return cluster
    site, pools = cluster.site, _pools(cluster, rule)
    values = {"pools": pools, "qos": [rule.name], "max_time": rule.max_time, "slurm": {"PriorityTier": "0"}}
    above = {
        name: qos.model_copy(update={"preempts": [*qos.preempts, rule.name]})
        for name, qos in ({"normal": Qos()} | site.qos).items()
    }
    user = User(uid=rule.uid, name="HTCondor pilots", accounts=[rule.name], qos=[rule.name], shell="/usr/sbin/nologin")
    changes = {
        "pilots": rule.model_copy(update={"pools": pools}),
        "partitions": site.partitions | {rule.name: Partition().model_copy(update=values)},
        "qos": above | {rule.name: Qos(charge_factor=0)},
        "users": site.users | {PILOT_USER: user},
    }
    return replace(cluster, site=site.model_copy(update=changes))
