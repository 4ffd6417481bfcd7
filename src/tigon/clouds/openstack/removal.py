"""Takes away all that a cluster has in a cloud, and nothing else."""

from . import flavours, images, network, servers
from .api import Api, wait
from .changes import Job


def remove(job: Job, admin: Api, keep_volumes: bool) -> None:
    # The controller first, or it would replace its nodes.
    leaving = list(servers.hosts(job).values())
    servers.delete(job, leaving)
    rest = [row for row in servers.ours(job, job.owner) if row["id"] not in {host["id"] for host in leaving}]
    servers.delete(job, rest)
    job.spared = {row["id"] for row in [*leaving, *rest]} if job.check else set()
    for port in network.ours(job, "port"):
        servers.release(job, port)
    for row in servers.volumes(job):
        if keep_volumes:
            job.notes.append(f"The volume {row['name']} stays.")
        elif job.change(f"- volume {row['name']}, with all that is on it"):
            _delete_volume(job, f"/volumes/{row['id']}")
    network.remove(job)
    images.ensure(job, [], prune=True)
    flavours.ensure(job, admin, [], prune=True)


def _delete_volume(job: Job, place: str) -> None:
    def status() -> str:
        return str(job.api.call("block_storage", "GET", place, allow=[404]).get("volume", {}).get("status", ""))

    wait("a volume to be detached", 300, lambda: status() not in ("in-use", "detaching", "reserved"))
    job.api.call("block_storage", "DELETE", place, allow=[404])
    wait("a volume to go", 900, lambda: not status())
