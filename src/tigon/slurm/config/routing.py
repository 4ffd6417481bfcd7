"""The table that job_submit.lua reads. Lua runs under the controller's locks, so all is worked out here."""

from collections import defaultdict
from typing import Any

from tigon.base.nodelist import fold
from tigon.site import overhead
from tigon.site.plan import realtime
from tigon.site.plan.plan import NodeGroup, Plan
from tigon.site.schema.realtime import Realtime
from tigon.site.schema.site import Pool

from . import output


def counts_memory(plan: Plan) -> bool:
    settings = {name.lower(): value.lower() for name, value in plan.cluster.site.slurm.items()}
    return "memory" in settings.get("selecttypeparameters", "memory")


def default_memory_per_cpu(plan: Plan, partition: str) -> int | None:
    """Each CPU's share on the partition's poorest node. Without it, Slurm gives every job a whole node's memory."""
    if any(name.lower().startswith("defmemper") for name in plan.cluster.site.slurm) or not counts_memory(plan):
        return None
    rule = plan.cluster.site.realtime
    spared = dict.fromkeys(rule.pools, rule.memory) if rule and rule.pauses and rule.memory else {}
    shapes = [(group.shape, spared.get(group.pool, 0)) for group, _ in _kinds(plan, partition) if group.shape]
    return min((max((shape.real_memory - spare) // shape.cpus, 1) for shape, spare in shapes), default=None)


def _kinds(plan: Plan, partition: str) -> list[tuple[NodeGroup, list[str]]]:
    members = defaultdict(list)
    for node in plan.partitions[partition]:
        members[id(plan.nodes[node])].append(node)
    return [(group, members[id(group)]) for group in plan.groups if id(group) in members]


def table(plan: Plan) -> str:
    site = plan.cluster.site
    rules = [rule.model_dump() for rule in site.routing]
    partitions = {rule.partition: _partition(plan, rule.partition) for rule in site.routing}
    successors = {old: name for name, partition in site.partitions.items() for old in partition.replaces}
    whole = {"site_rules": len(site.hooks.submit), "rules": rules, "partitions": partitions, "successors": successors}
    whole["empties_output"] = output.managed(site) or None
    whole["notes"] = bool(plan.cloud_pools or site.realtime) or None
    whole["budgeted"] = _budgeted(plan) if plan.market_pools and site.budget.has_caps else None
    whole["realtime"] = _realtime(plan, site.realtime) if site.realtime else None
    whole["vm"] = _vms(plan) if plan.cluster.hypervisors else None
    return f"return {_lua(whole)}\n"


def _budgeted(plan: Plan) -> dict[str, bool]:
    """The partitions with nodes that are bought. The empty name stands for the default one."""
    names = [n for n, nodes in plan.partitions.items() if any(plan.nodes[e].pool in plan.market_pools for e in nodes)]
    return dict.fromkeys([*names, *([""] if plan.default_partition in names else [])], True)


def _realtime(plan: Plan, rule: Realtime) -> dict[str, object]:
    kinds = _partition(plan, rule.name)["kinds"]
    return rule.model_dump(include={"name", "max_nodes", "memory", "fallback_after"}) | {
        "pauses": rule.pauses,
        "uids": {plan.cluster.users[name].uid: True for name in rule.users},
        "accounts": dict.fromkeys(realtime.entitled_accounts(plan.cluster, rule), True),
        "kinds": [kind | {"folded": fold(kind["nodes"])} for kind in kinds],
    }


def _vms(plan: Plan) -> dict[str, object]:
    """A VM job that names no partition tries those of the routing rules, then the default one, then the others."""
    site, partitions = plan.cluster.site, dict[str, Any]()
    for name in plan.partitions:
        planned = _partition(plan, name)
        if kinds := sorted((kind for kind in planned["kinds"] if kind["vm"]), key=lambda kind: kind["vm"]["whole"]):
            partitions[name] = planned | {"kinds": kinds, "memory_per_cpu": default_memory_per_cpu(plan, name)}

    def order(gpus: bool) -> list[str]:
        ruled = [rule.partition for rule in site.routing if rule.gpus == gpus and (rule.min_nodes or 1) == 1]
        plain = sorted(partitions, key=lambda name: any(kind["gpus"]["*"] for kind in partitions[name]["kinds"]))
        names = dict.fromkeys([*ruled, plan.default_partition, *plain])
        return [name for name in names if name in partitions and name in plan.cluster.ordinary_partitions]

    return {
        "partitions": partitions,
        "order": order(gpus=False),
        "order_with_gpus": order(gpus=True),
        "cost_per_cpu": overhead.COST_PER_VCPU,
    }


def _vm(name: str, pool: Pool) -> dict[str, object] | None:
    ram = max(overhead.SMALLEST_RAM, pool.vm.huge_pages or 0)
    least = overhead.least_share(0, ram, pool.vm.emulation)
    values = {"pool": name, "whole": pool.vm.whole_node, "passthrough": pool.vm.passthrough}
    return values | {"sriov": bool(pool.vm.sriov), "least": least} if pool.hypervisor else None


def _partition(plan: Plan, name: str) -> dict[str, Any]:
    cluster = plan.cluster
    allowed = set(cluster.site.partitions[name].accounts)
    accounts = {a: True for a in [*cluster.accounts, "root"] if allowed.intersection(cluster.lineage(a))}
    kinds = [
        {
            "nodes": dict.fromkeys(nodes, True),
            "count": len(nodes),
            "cpus": group.shape.cpus,
            "threads": max(group.shape.cpus // group.shape.cores, 1),
            "sockets": group.shape.sockets,
            "memory": group.shape.real_memory,
            "disk": cluster.site.pools[group.pool].local_disk or 0,
            "gpus": {name.lower(): n for name, n in group.shape.gpu_counts.items()} | {"*": len(group.shape.gpus)},
            "features": dict.fromkeys([group.pool, *cluster.site.pools[group.pool].all_features], True),
            "vm": _vm(group.pool, cluster.site.pools[group.pool]),
        }
        for group, nodes in _kinds(plan, name)
        if group.shape
    ]
    return {"accounts": accounts if allowed else None, "kinds": kinds}


def _lua(value: object) -> str:
    """Only validated names reach this, and they need no escapes."""
    match value:
        case dict():
            return "{" + ", ".join(f"[{_lua(k)}]={_lua(v)}" for k, v in value.items() if v is not None) + "}"
        case list():
            return "{\n" + "".join(f"{_lua(item)},\n" for item in value) + "}"
        case str():
            return f'"{value}"'
        case _:
            return str(value).lower()
