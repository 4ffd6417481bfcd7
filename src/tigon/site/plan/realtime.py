"""What `cluster_realtime` needs of the other keys, and the partition, QOS and settings that it stands for."""

from collections.abc import Iterator
from dataclasses import replace

from tigon.base.problems import Problem, no_such

from ..cluster import Cluster
from ..schema.hardware import declared_shape
from ..schema.policy import Limits, Qos
from ..schema.realtime import Realtime
from ..schema.site import Partition

_KEY = "cluster_realtime"
_AMPLE = 2**31 - 1
_TOP_TIER = "65533"


def _pools(cluster: Cluster, rule: Realtime) -> list[str]:
    return rule.pools or [name for name, pool in cluster.site.pools.items() if not pool.cloud]


def check(cluster: Cluster) -> Iterator[Problem]:
    if not (rule := cluster.site.realtime):
        return
    site, written = cluster.site, cluster.inventory.variables
    if not (written[_KEY].get("users") or written[_KEY].get("accounts")):
        yield Problem(_KEY, "give the users or the accounts that may submit real-time jobs")
    for key, known in (("users", site.users), ("accounts", cluster.accounts), ("pools", site.pools)):
        declared = written.get(f"cluster_{key}")
        for name in getattr(rule, key):
            if name not in known and not (isinstance(declared, dict) and name in declared):
                yield Problem(f"{_KEY}.{key}", no_such(key[:-1], name, known))
    if not _pools(cluster, rule):
        yield Problem(f"{_KEY}.pools", "is required, since the cluster has no bare-metal pool")
    if rule.name in ("normal", "default") or rule.name in site.partitions:
        yield Problem(f"{_KEY}.name", f'"{rule.name}" is taken. Tigon makes this partition: give it another name.')
    for name, own in ((n, entry.qos) for kind in (site.users, cluster.accounts) for n, entry in kind.items()):
        if own[:1] == [rule.name]:
            yield Problem(f"{_KEY}.name", f"is the default QOS of {name}, all of whose jobs would be real-time ones")
    for name in (name for name, qos in site.qos.items() if rule.name in qos.preempts):
        yield Problem(f"cluster_qos.{name}.preempts", "real-time jobs cannot be preempted")
    yield from _settings(cluster, rule)
    if rule.policy == "pause" and "memory" not in written[_KEY]:
        yield Problem(f"{_KEY}.memory", "is required: a paused job keeps its memory, so some must be left for this one")
    for name, pool in ((name, site.pools[name]) for name in _pools(cluster, rule) if name in site.pools):
        if rule.memory and pool.hardware:
            shape = declared_shape(pool.hardware, pool.kept_memory, [])
            if rule.memory > shape.real_memory - shape.cpus * rule.pauses:
                yield Problem(f"{_KEY}.memory", f"is too much: jobs have {shape.real_memory} MiB on a node of {name}")


def _settings(cluster: Cluster, rule: Realtime) -> Iterator[Problem]:
    for name, value in cluster.site.slurm.items():
        key, words = name.lower(), value.lower()
        if key == "killwait" and rule.grace_time:
            yield Problem(f"cluster_slurm.{name}", f"is what {_KEY}.grace_time sets: give one of them")
        if key == "selecttypeparameters" and rule.pauses and "memory" not in words:
            yield Problem(f"cluster_slurm.{name}", "must count memory, or Tigon cannot tell where a job may be paused")
        fitting = {"preempttype": ["preempt/qos"], "preemptmode": ["requeue", "cancel"]}.get(key)
        if fitting and rule.policy != "drain" and words not in fitting:
            yield Problem(f"cluster_slurm.{name}", f"must be {' or '.join(fitting)} with {_KEY}")


def expanded(cluster: Cluster) -> Cluster:
    """With the real-time partition and QOS among the declared ones. A QOS of that name gives what Tigon does not."""
    if not (rule := cluster.site.realtime):
        return cluster
    site, pools = cluster.site, _pools(cluster, rule)
    partition = Partition().model_copy(
        update={
            "pools": pools,
            "qos": [rule.name],
            "max_time": rule.max_time,
            "max_nodes": rule.max_nodes,
            "slurm": {"PriorityTier": _TOP_TIER} | ({"DefMemPerNode": str(rule.memory)} if rule.memory else {}),
        }
    )
    # A QOS's limits displace an account's. Were those to hold, jobs could be cancelled for one that cannot start.
    limits = Limits(**dict.fromkeys(Limits.model_fields, _AMPLE))
    others = [name for name in dict.fromkeys(["normal", *site.qos]) if name != rule.name]
    qos = site.qos.get(rule.name, Qos()).model_copy(
        update={
            "preempts": [] if rule.policy == "drain" else others,
            "limits": limits.model_copy(update={"nodes": rule.max_nodes or _AMPLE}),
            "user_limits": limits,
        }
    )
    changes = {
        "realtime": rule.model_copy(update={"pools": pools}),
        "partitions": site.partitions | {rule.name: partition},
        "qos": site.qos | {rule.name: qos},
    }
    return replace(cluster, site=site.model_copy(update=changes))


def entitled_accounts(cluster: Cluster, rule: Realtime) -> list[str]:
    return [name for name in cluster.accounts if set(rule.accounts).intersection(cluster.lineage(name))]
