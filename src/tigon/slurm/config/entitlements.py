"""The inventory's accounts, QOS and reservations, in sacctmgr's and scontrol's terms."""

from collections.abc import Mapping
from typing import Any

from tigon.base.nodelist import fold
from tigon.base.units import UNLIMITED, format_duration
from tigon.site.cluster import DEFAULT_ACCOUNT, PROOF_USER, Cluster
from tigon.site.plan import realtime
from tigon.site.plan.plan import Plan
from tigon.site.schema.policy import Limits, Qos
from tigon.site.schema.realtime import Realtime
from tigon.site.schema.site import Account, User

_AMPLE_MINUTES = 10**15


def policy(plan: Plan) -> dict[str, Any]:
    cluster, site = plan.cluster, plan.cluster.site
    # Slurm counts CPUs, which are usually threads.
    ratios = {group.shape.cpus / group.shape.cores for group in plan.groups if group.shape}
    per_core = ratios.pop() if len(ratios) == 1 else 1
    accounts = {
        name: cluster.accounts[name] for name in sorted(cluster.accounts, key=lambda n: len(cluster.lineage(n)))
    }
    made: dict[str, Any] = {
        "version": 2,
        "cluster": site.name,
        "period": site.allocation_period,
        "has_allocations": _has_allocations(cluster),
        "proof_user": PROOF_USER,
        "default_account": DEFAULT_ACCOUNT,
        "qos": {name: _qos(qos, _asks_full_price(cluster, qos)) for name, qos in site.qos.items()},
        "partition_qos": [name for p in site.partitions.values() for name in (*p.qos, p.limits_from) if name],
        "accounts": {
            name: {
                "parent": account.parent if "parent" in account.model_fields_set else None,
                "group": account.directory_group,
                "gid": account.gid,
                "replaces": account.replaces,
                "values": _association(account) | _allocation(account, per_core),
            }
            for name, account in accounts.items()
        },
        "users": {
            name: {"accounts": user.accounts, "values": _association(user)} for name, user in cluster.users.items()
        },
        "reservations": {
            name: {
                "start": each.start,
                "minutes": min(each.duration, 365 * 1440),
                "nodes": fold(
                    n for n in (*each.nodes, *(n for p in each.pools for n in cluster.pool_nodes[p])) if n in plan.nodes
                ),
                "users": ",".join(each.users or ([] if each.accounts else ["root"])),
                "accounts": ",".join(each.accounts),
                "flags": [flag.upper() for flag in each.flags],
            }
            for name, each in site.reservations.items()
        },
    }
    if site.realtime:
        _grant(cluster, site.realtime, made)
    return made


def _grant(cluster: Cluster, rule: Realtime, made: dict[str, Any]) -> None:
    """Gives the real-time QOS to those who may use it. With a `+`, Slurm adds it to whichever they inherit."""
    made["qos"][rule.name]["grptresmins"] = _tres(None, _AMPLE_MINUTES, _AMPLE_MINUTES)  # in place of an allocation
    accounts = realtime.entitled_accounts(cluster, rule)
    users = [name for name, user in cluster.users.items() if set(user.accounts).intersection(accounts)]
    for kind, named, heirs in (("accounts", rule.accounts, accounts), ("users", rule.users, users)):
        for name in dict.fromkeys([*named, *heirs]):
            values = made[kind][name]["values"]
            if "qos" in values:
                values["qos"] = ",".join(dict.fromkeys([*values["qos"].split(","), rule.name]))
            elif name in named:
                values["qos"] = f"+{rule.name}"


def _given(values: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in values.items() if value is not None}


def _tres(nodes: int | None, cpus: int | None, gpus: int | None) -> str | None:
    counts = _given({"cpu": cpus, "gres/gpu": gpus, "node": nodes})
    return ",".join(f"{name}={count}" for name, count in counts.items()) or None


def _limits(limits: Limits, jobs: str, submitted: str, tres: str) -> dict[str, str]:
    in_use = _tres(limits.nodes, limits.cpus, limits.gpus)
    return _given({jobs: limits.running_jobs, submitted: limits.submitted_jobs, tres: in_use})


def _association(entry: Account | User) -> dict[str, str]:
    shares = entry.shares if "shares" in entry.model_fields_set else None
    values = {"share": shares, "qos": ",".join(entry.qos) or None, "defaultqos": next(iter(entry.qos), None)}
    return _given(values) | _limits(entry.limits, "grpjobs", "grpsubmitjobs", "grptres")


def _allocation(account: Account, cpus_per_core: float) -> dict[str, str]:
    cpu = None if account.core_hours is None else round(account.core_hours * 60 * cpus_per_core)
    return _given({"grptresmins": _tres(None, cpu, None if account.gpu_hours is None else account.gpu_hours * 60)})


def _has_allocations(cluster: Cluster) -> bool:
    return any(_allocation(account, 1) for account in cluster.accounts.values())


def _asks_full_price(cluster: Cluster, qos: Qos) -> bool:
    """Whether Slurm is to apply the charge factor when it asks if a job can be paid for.

    It then applies it when it compares the job with a QOS's longest time too, and would hold a dear job for ever.
    """
    site = cluster.site
    if qos.charge_factor == 1 or not _has_allocations(cluster):
        return False
    limiting = [qos, *(site.qos[p.limits_from] for p in site.partitions.values() if p.limits_from in site.qos)]
    return qos.charge_factor < 1 or all(each.max_time in (None, UNLIMITED) for each in limiting)


def _qos(qos: Qos, full_price: bool) -> dict[str, str]:
    values = {
        "priority": qos.priority if "priority" in qos.model_fields_set else None,
        "usagefactor": f"{qos.charge_factor:.6f}" if "charge_factor" in qos.model_fields_set else None,
        "maxwall": format_duration(qos.max_time) if qos.max_time and qos.max_time != UNLIMITED else None,
        "maxtres": _tres(qos.max_nodes, qos.max_cpus, qos.max_gpus),
        "preempt": ",".join(qos.preempts) or None,
        "gracetime": qos.grace_time,
    }
    # Otherwise a job that is too large is accepted, and waits for ever.
    flags = {"DenyOnLimit": values["maxwall"] or values["maxtres"], "UsageFactorSafe": full_price}
    values["flags"] = ",".join(name for name, wanted in flags.items() if wanted) or None
    every, each = (
        _limits(qos.limits, "grpjobs", "grpsubmitjobs", "grptres"),
        _limits(qos.user_limits, "maxjobspu", "maxsubmitjobspu", "maxtrespu"),
    )
    return _given(values) | every | each
