"""Tigon's 1:1 flavours as Nova is told them."""

import hashlib
import json
import math
from typing import Any

from ..cluster import Cluster
from ..sizing import Flavour


def nova_flavours(cluster: Cluster, cloud_name: str) -> dict[str, dict[str, Any]]:
    """By their names in the inventory. Nova cannot resize a flavour, so its name there stands for its content."""
    flavours = {}
    for flavour in cluster.flavours[cloud_name]:
        values = {
            "vcpus": flavour.vcpus,
            "ram_mib": flavour.ram_mib,
            "disk_gib": math.ceil(cluster.site.clouds[cloud_name].disk / 1024),
            "extra_specs": _extra_specs(cluster, cloud_name, flavour),
        }
        digest = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:6]
        flavours[flavour.name] = {"name": f"{cluster.site.name}.{flavour.name}.{digest}", **values}
    return flavours


def _extra_specs(cluster: Cluster, cloud_name: str, flavour: Flavour) -> dict[str, str]:
    cloud = cluster.site.clouds[cloud_name]
    specs = {
        "hw:cpu_policy": "dedicated",
        "hw:numa_nodes": flavour.numa_nodes,
        "hw:cpu_sockets": flavour.numa_nodes,
        "hw:cpu_cores": flavour.cores // flavour.numa_nodes,
        "hw:cpu_threads": flavour.threads_per_core,
        # Only with a page size does Nova count memory for each NUMA node.
        "hw:mem_page_size": {None: "small", 2: "2MB", 1024: "1GB"}[cloud.huge_pages],
    }
    if flavour.threads_per_core > 1:
        specs["hw:cpu_thread_policy"] = "require"
    if flavour.gpus:
        aliases = (f"{cloud.gpu_aliases.get(model, model)}:{count}" for model, count in flavour.gpus.items())
        specs["pci_passthrough:alias"] = ",".join(aliases)
    return {key: str(value) for key, value in specs.items()} | cloud.extra_specs
