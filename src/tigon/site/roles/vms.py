"""What hypervisors and login nodes are told about VM jobs."""

import re
from collections.abc import Mapping
from typing import Any

from tigon.base.nodelist import short_name

from ..cluster import is_address
from ..plan.plan import Plan
from ..schema.vms import PLAIN, SERVICES_FOLDER, Service
from .firewall import merged

VERSION = 1


def for_host(
    plan: Plan,
    host: str,
    images: Mapping[str, Any],
    shared_paths: list[str],
    services: Mapping[str, Service] | None = None,
) -> dict[str, Any]:
    """`images` has the id and format of each of the operator's images."""
    site = plan.cluster.site
    pool = site.pools.get(plan.pool_of(host) or "")
    values: dict[str, Any] = {"version": VERSION, "cluster": site.name, "images": images, "hypervisor": None}
    values["services"] = {
        name: service.model_dump(exclude={"packages", "conda"})
        | {"prefix": f"{SERVICES_FOLDER}/{name}", "images": having}
        for name, service in (services or {}).items()
        if (having := _images_with(plan, name))
    }
    values["sriov"] = any(each.hypervisor and each.vm.sriov for each in site.pools.values())
    if not (pool and pool.hypervisor):
        return values
    shape = group.shape if (group := plan.nodes.get(short_name(host))) else None
    built = [name for name, image in plan.cluster.vm_images.items() if not image.file]
    audit = site.vm.audit and site.vm.audit.model_dump(exclude={"alert"}) | {"scanner": built[0]}
    hypervisor = pool.vm.model_dump() | site.vm.model_dump(include={"disk", "start_time", "save_rate"})
    return values | {
        "hypervisor": hypervisor
        | {
            "node": short_name(host),
            "pool": plan.pool_of(host),
            "controller": plan.slurm_addresses[plan.cluster.controller],
            "backups": plan.controller_addresses[1:],
            "shares": shared_paths,
            "cpus": shape.cpus if shape else 0,
            "threads_per_cpu": shape.cores * shape.threads_per_core // shape.cpus if shape else 1,
            "memory": shape.real_memory if shape else 0,
            "gpus": [list(gpu.files) for gpu in shape.gpus] if shape else [],
            "outbound": bool(site.vm.outbound),
            "audit": audit,
            "clusters": bool(values["services"]),
        }
    }


def _images_with(plan: Plan, service: str) -> list[str]:
    images = plan.cluster.vm_images.items()
    return [name for name, image in images if service in image.services or (service == PLAIN and image.services)]


# Addresses that `internet` does not mean: private, shared, multicast and reserved ones.
_NOT_PUBLIC = ["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "224.0.0.0/3"]


def outbound(plan: Plan) -> dict[str, Any]:
    """Where a user's own image may and may not connect. The first list that holds an address decides."""
    site = plan.cluster.site
    servers = [name for fs in plan.cluster.filesystems.values() for name in _servers(fs.source or "")]
    own = [
        *(network.subnet for network in site.networks.values()),
        *site.vm.never,
        *plan.cloud_subnets,
        *(address for seen in plan.observed.values() for address in seen.addresses),
        *plan.slurm_addresses.values(),
        *filter(is_address, servers),
        "127.0.0.0/8",
        "169.254.0.0/16",
    ]
    return {
        "never": merged(own),
        "never_named": sorted({name for name in servers if not is_address(name)}),
        "allowed": merged([subnet for subnet in site.vm.outbound if subnet != "0.0.0.0/0"]),
        "not_public": _NOT_PUBLIC,
        "internet": "0.0.0.0/0" in site.vm.outbound,
    }


def _servers(source: str) -> list[str]:
    """Of `nas:/home`, `mon1:6789,mon2:6789:/` or `10.0.0.1@o2ib:10.0.0.2@o2ib:/work`."""
    words = (word.partition("@")[0] for word in re.split("[,:]", source.partition("/")[0]))
    return [word for word in words if word and not word.isdigit()]
