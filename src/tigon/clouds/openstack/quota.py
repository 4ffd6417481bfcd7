"""Whether the servers that a cluster always has will fit its project's quota."""

from collections.abc import Mapping, Sequence

from ..protocol import Cause, CloudError
from . import servers
from .changes import Job

Size = Mapping[str, int]  # vcpus, ram_mib and count

LIMITS = {
    "servers": ("maxTotalInstances", "totalInstancesUsed"),
    "cores": ("maxTotalCores", "totalCoresUsed"),
    "MiB of memory": ("maxTotalRAMSize", "totalRAMUsed"),
}


def _sum(sizes: Sequence[Size]) -> list[int]:
    return [sum(size["count"] * size.get(key, 1) for size in sizes) for key in ("", "vcpus", "ram_mib")]


def check(job: Job, always: Sequence[Size], elastic: Sequence[Size]) -> None:
    """What the cluster's present servers use counts as free, since they are replaced or among those wanted."""
    limits = job.api.call("compute", "GET", "/limits")["limits"]["absolute"]
    own = [
        {"vcpus": row["flavor"]["vcpus"], "ram_mib": row["flavor"]["ram"], "count": 1}
        for row in servers.ours(job, job.owner)
    ]
    refusals = []
    for (what, (limit, used)), ours, least, more in zip(
        LIMITS.items(), _sum(own), _sum(always), _sum(elastic), strict=True
    ):
        others = limits[used] - ours
        sums = f"the quota is {limits[limit]}, of which others use {others}"
        if 0 <= limits[limit] < others + least and least > ours:
            refusals.append(f"{least} {what}, and {sums}")
        elif 0 <= limits[limit] < others + least + more:
            job.notes.append(f"With every elastic node up, the cluster needs {least + more} {what}, and {sums}.")
    if refusals:
        raise CloudError(Cause.QUOTA, f"The servers that are always on need {'; '.join(refusals)}. None was created.")
