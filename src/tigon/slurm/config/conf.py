"""Slurm's configuration files, written from the plan."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator

from tigon.base.nodelist import expand, fold, short_name
from tigon.base.units import UNLIMITED, format_duration
from tigon.site import slurm_settings
from tigon.site.plan import market
from tigon.site.plan.plan import NodeGroup, Plan
from tigon.site.schema.hardware import UNTYPED, Gpu

from . import output, power, routing
from .syntax import pairs

HEADER = "Written by Tigon from the inventory. The next run undoes any change made here."
_PRIVATE_FOLDERS = {
    # On the disk that is for jobs. slurmd takes every numbered folder in it for its own, so it is not $TMPDIR's parent.
    "BasePath": "/var/local/tmp/.private",
    "AutoBasePath": "true",
    "Dirs": "/tmp,/var/tmp,/dev/shm",
    "Shared": "true",  # or a job would not see what is mounted after it has started
}


def files(plan: Plan) -> dict[str, str]:
    """What the controller keeps beside slurm.conf, by name."""
    return {
        "slurm.conf": slurm_conf(plan),
        "gres.conf": _file(_gres_lines(plan)),
        "topology.conf": _file(_switch_lines(plan)),
        "cgroup.conf": _file(pairs(_cgroup_settings(plan))),
        "job_container.conf": _file([" ".join(pairs(_PRIVATE_FOLDERS))]),
        "routing.lua": f"-- {HEADER}\n{routing.table(plan)}",
    }


def hook_name(kind: str, index: int, path: str) -> str:
    """Slurm sends a script to the nodes only if it lies beside slurm.conf under a bare name."""
    return f"site-{kind}-{index + 1}-{re.sub(r'[^A-Za-z0-9_.-]', '_', posixpath.basename(path))}"


def slurm_conf(plan: Plan) -> str:
    hooks = plan.cluster.site.hooks
    prologs = ["tigon-prolog", *(hook_name("prolog", *hook) for hook in enumerate(hooks.prolog))]
    epilogs = [*(hook_name("epilog", *hook) for hook in enumerate(hooks.epilog)), "tigon-epilog"]
    addresses = {host: f"({address})" for host, address in plan.slurm_addresses.items()}
    return _file(
        [
            *(f"SlurmctldHost={short_name(host)}{addresses.get(host, '')}" for host in plan.cluster.controllers),
            *pairs(_cluster_settings(plan)),
            *(f"Prolog={name}" for name in prologs),
            *(f"Epilog={name}" for name in epilogs),
            *([f"PrologSlurmctld={power.AWAIT_NODES}"] if plan.cloud_pools else ()),
            "",
            *(line for group in plan.groups for line in _node_lines(plan, group)),
            "",
            *(_partition_line(plan, name) for name in plan.partitions),
            *(" ".join(pairs(values)) for values in power.partitions(plan)),
        ]
    )


def _file(lines: Iterable[str]) -> str:
    return "\n".join([f"# {HEADER}", *lines, ""])


def _cluster_settings(plan: Plan) -> dict[str, str]:
    cluster, site = plan.cluster, plan.cluster.site
    ours = {
        "ClusterName": site.name,
        "AccountingStorageHost": plan.slurm_addresses.get(cluster.database, short_name(cluster.database)),
        **slurm_settings.CLUSTER_DEFAULTS,
        "TaskProlog": "/usr/local/libexec/tigon/task-prolog",
        "HealthCheckInterval": str(site.health.every),
    }
    if cluster.diskless:
        ours["RebootProgram"] = "/usr/local/libexec/tigon/reboot"
    ours |= output.cluster_settings(site)
    if site.failover:
        ours["SlurmctldTimeout"] = str(site.failover.after)
    # Backfill must look as far ahead as the longest job, or large jobs starve.
    limits = (p.max_time for p in site.partitions.values() if p.max_time and p.max_time != UNLIMITED)
    window = min(max([1440, *limits]), 43200)
    ours["SchedulerParameters"] += f",bf_window={window},bf_resolution={max(60, window // 72)}"
    if site.users or site.accounts or any(partition.accounts for partition in site.partitions.values()):
        ours["AccountingStorageEnforce"] = "associations,limits,qos"
    if any(a.core_hours is not None or a.gpu_hours is not None for a in cluster.accounts.values()):
        ours["AccountingStorageEnforce"] += ",safe"
    if any(qos.preempts for qos in site.qos.values()):
        ours |= {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"}
    if site.realtime:
        ours = slurm_settings.combine(ours, {"SchedulerParameters": "batch_sched_delay=1"})
        ours |= {"KillWait": str(site.realtime.grace_time)} if site.realtime.grace_time else {}
    types = sorted({gpu.type for group in plan.groups if group.shape for gpu in group.shape.gpus})
    others = [name.partition(":")[0] for pool in site.pools.values() for name in pool.all_gres]
    # Always, so that a limit on GPUs can be set before the first one joins.
    ours["AccountingStorageTRES"] = ",".join(["gres/gpu", *(f"gres/gpu:{name}" for name in types if name != UNTYPED)])
    ours["GresTypes"] = ",".join(dict.fromkeys(["gpu", *others]))
    if plan.cloud_pools:
        ours = slurm_settings.combine(ours, power.cluster_settings(plan))
    if plan.switches:
        ours["TopologyPlugin"] = "topology/tree"
    if plan.in_lab and not _true_to_size(plan):
        ours["SlurmdParameters"] = "config_overrides"
    if _overclaimed(plan):
        ours["TaskPlugin"] = "task/cgroup"
    # Our check runs the site's own program.
    return slurm_settings.combine(
        slurm_settings.combine(ours, site.slurm), {"HealthCheckProgram": slurm_settings.HEALTH_CHECK}
    )


def _true_to_size(plan: Plan) -> bool:
    """Whether a lab's nodes are all guests that have the hardware which their pools declare."""
    cluster = plan.cluster
    machines = (cluster.site.pools[pool].hardware for pool in cluster.pool_of.values())
    fitting = all((m.sockets, m.cores, m.threads_per_core) == (1, 2, 1) and m.memory <= 4096 for m in machines if m)
    made_up = any(survey.kind == "lab" for survey in plan.surveys.values())
    return fitting and set(cluster.pool_of) <= set(cluster.site.lab.virtual) and not made_up


def _in_containers(plan: Plan) -> bool:
    return any(map(plan.in_containers, plan.surveys))


def _overclaimed(plan: Plan) -> bool:
    """Whether a lab's nodes claim cores that it lacks, which no job can be pinned to."""
    return plan.lab_cpus is not None and any(g.shape and g.shape.cpus > plan.lab_cpus for g in plan.groups)


def _node_lines(plan: Plan, group: NodeGroup) -> Iterator[str]:
    pool, shape, names = plan.cluster.site.pools[group.pool], group.shape, fold(group.names)
    values: dict[str, object] = {"NodeName": names}
    if shape:
        values |= {
            "CPUs": shape.cpus,
            "Sockets": shape.sockets,
            "CoresPerSocket": shape.cores_per_socket,
            "ThreadsPerCore": shape.threads_per_core,
            "RealMemory": shape.real_memory,
        }
    else:
        yield "# The hardware of these nodes is not yet known."
    gpus = {"gpu" if name == UNTYPED else f"gpu:{name}": n for name, n in (shape.gpu_counts if shape else {}).items()}
    own = [slurm_settings.OWN_FEATURE, slurm_settings.BAR_FEATURE] if plan.market_pools and not pool.market else []
    values |= {
        "Gres": ",".join(f"{name}:{count}" for name, count in [*gpus.items(), *pool.all_gres.items()]) or None,
        "TmpDisk": pool.local_disk,
        "Weight": market.weight(plan.cluster, pool),
        "Features": ",".join(dict.fromkeys([group.pool, *pool.all_features, *own])),
        "State": "CLOUD" if pool.cloud else None,
        **pool.slurm,
        "NodeAddr": ",".join(group.addresses[name] for name in expand(names)) if group.addresses else None,
    }
    yield " ".join(pairs(values))


def _partition_line(plan: Plan, name: str) -> str:
    partition = plan.cluster.site.partitions[name]
    values = {
        "PartitionName": name,
        "Nodes": fold(plan.partitions[name]),
        "Default": "YES" if name == plan.default_partition else None,
        "MaxTime": format_duration(partition.max_time or UNLIMITED),
        "DefaultTime": partition.default_time and format_duration(partition.default_time),
        "MinNodes": partition.min_nodes,
        "MaxNodes": partition.max_nodes,
        "AllowAccounts": ",".join(partition.accounts) or None,
        "AllowQos": ",".join(partition.qos) or None,
        "QOS": partition.limits_from,
        "DefMemPerCPU": routing.default_memory_per_cpu(plan, name),
    }
    ours = {key: str(value) for key, value in values.items() if value is not None}
    return " ".join(pairs(slurm_settings.combine(ours, partition.slurm)))


def _gres_lines(plan: Plan) -> Iterator[str]:
    yield "AutoDetect=off"
    for group in plan.groups:
        for resource, count in plan.cluster.site.pools[group.pool].all_gres.items():
            name, *kind = (part for part in resource.split(":") if part != "no_consume")
            flags = None if name in ("mps", "shard") else "CountOnly"
            line = {"Name": name, "Type": next(iter(kind), None), "Count": count, "Flags": flags}
            yield " ".join(pairs({"NodeName": fold(group.names), **line}))
        if group.shape and group.shape.gpus:
            names = fold(group.names)
            yield from (" ".join(pairs({"NodeName": names, **_gres(gpu)})) for gpu in group.shape.gpus)


def _gres(gpu: Gpu) -> dict[str, object]:
    runs = [[core for _, core in run] for _, run in itertools.groupby(enumerate(gpu.cores), lambda at: at[1] - at[0])]
    return {
        "Name": "gpu",
        "Type": None if gpu.type == UNTYPED else gpu.type,
        "MultipleFiles" if len(gpu.files) > 1 else "File": ",".join(gpu.files),
        "Cores": ",".join(f"{run[0]}-{run[-1]}" for run in runs) or None,
        "Flags": "nvidia_gpu_env",
    }


def _switch_lines(plan: Plan) -> Iterator[str]:
    for name, switch in plan.switches.items():
        beneath = f"Nodes={fold(switch.nodes)}" if switch.nodes else f"Switches={fold(switch.switches)}"
        yield f"SwitchName={name} {beneath}"


def _cgroup_settings(plan: Plan) -> dict[str, str]:
    # Slurm does not detect the hybrid layout that a host with cgroup v1 has.
    alike = [*plan.cluster.pool_of, *([plan.cluster.controller] if _in_containers(plan) else [])]
    versions = {plan.observed[host].cgroup for host in alike if host in plan.observed}
    return {
        "CgroupPlugin": "cgroup/v1" if versions == {1} else "autodetect",
        "ConstrainCores": "no" if _overclaimed(plan) else "yes",
        **dict.fromkeys(("ConstrainRAMSpace", "ConstrainSwapSpace"), "yes" if routing.counts_memory(plan) else "no"),
        "ConstrainDevices": "yes",
    }
