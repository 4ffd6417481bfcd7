"""The plan as `tigon plan --json` prints it. Keys are only ever added."""

from dataclasses import asdict
from typing import Any

from tigon.base.nodelist import fold
from tigon.base.units import UNLIMITED, format_duration

from .plan import NodeGroup, Plan

VERSION = 1


def report(plan: Plan) -> dict[str, Any]:
    cluster, site = plan.cluster, plan.cluster.site
    return {
        "version": VERSION,
        "name": site.name,
        "controller": cluster.controller,
        "controllers": cluster.controllers,
        "login": cluster.logins,
        "pools": {
            name: {
                "nodes": fold(cluster.pool_nodes[name]),
                "count": len(cluster.pool_nodes[name]),
                "cloud": pool.cloud,
                "flavour": pool.flavour,
                "groups": [_group(group) for group in plan.groups if group.pool == name],
                "vm_sizes": [asdict(size) for size in plan.vm_sizes.get(name, ())],
            }
            for name, pool in site.pools.items()
        },
        "partitions": {
            name: {
                "nodes": fold(nodes),
                "count": len(nodes),
                "default": name == plan.default_partition,
                "max_time": format_duration(site.partitions[name].max_time or UNLIMITED),
                "accounts": site.partitions[name].accounts,
            }
            for name, nodes in plan.partitions.items()
        },
        "realtime": site.realtime and site.realtime.model_dump(),
        "flavours": [asdict(f) | {"cloud": cloud} for cloud, flavours in cluster.flavours.items() for f in flavours],
        "warnings": list(plan.warnings()),
    }


def _group(group: NodeGroup) -> dict[str, Any]:
    shape = group.shape
    hardware = shape and {
        "sockets": shape.sockets,
        "cores_per_socket": shape.cores_per_socket,
        "threads_per_core": shape.threads_per_core,
        "cpus": shape.cpus,
        "real_memory_mib": shape.real_memory,
        "gpus": shape.gpu_counts,
    }
    return {"nodes": fold(group.names), "count": len(group.names), "elastic": group.elastic, "hardware": hardware}
