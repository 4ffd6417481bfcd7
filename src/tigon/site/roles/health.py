"""What a node checks about itself."""

import json
from collections.abc import Iterable

from ..plan.plan import Plan
from ..schema.hardware import Shape

VERSION = 1


def settings(plan: Plan, pool_name: str, shape: Shape | None, mounts: Iterable[str | None]) -> str:
    """As the file that the check reads. A lab's hosts claim memory and links that they lack."""
    site = plan.cluster.site
    pool, given = site.pools.get(pool_name), {key.lower(): value for key, value in site.slurm.items()}
    wanted = {
        "mounts": list(mounts),
        "memory": shape.real_memory if shape and not plan.in_lab else 0,
        "disk": site.health.min_disk,
        "gpus": sorted({file for gpu in shape.gpus for file in gpu.files}) if shape else [],
        "clock": site.health.max_clock_offset,
        "rdma": bool(pool and pool.rdma and not plan.in_lab),
    }
    document = {
        "version": VERSION,
        "checks": {name: value for name, value in wanted.items() if value and name not in site.health.skip},
        "replaceable": bool(pool and pool.cloud),
        "then": given.get("healthcheckprogram"),
    }
    return json.dumps(document, indent=1)
