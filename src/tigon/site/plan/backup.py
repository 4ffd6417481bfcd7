"""Who can open a cluster's backups, and which host keeps their copies."""

from collections.abc import Collection, Iterator, Sequence

from tigon.base.problems import BadInput, Problem, no_such

from ..cluster import Cluster
from ..schema.backup import USABLE, recipient

_ADVICE = (
    f"Set it to the operators' public keys: {USABLE}. "
    "Each needs its private key in a file, since an SSH agent or a security key cannot decrypt."
)


def check(cluster: Cluster) -> Iterator[Problem]:
    if (host := cluster.site.backup.copy_to) is None:
        return
    if host not in cluster.hosts:
        yield Problem("cluster_backup.copy_to", no_such("host", host, cluster.hosts))
    elif host in cluster.diskless:
        yield Problem("cluster_backup.copy_to", f"{host} has no disk, and would forget the copies at each boot")
    elif host in cluster.controllers:
        yield Problem("cluster_backup.copy_to", f"{host} takes the backups. Name another host.")


def copy_host(cluster: Cluster, controller: str) -> str | None:
    """Hosts where users do not log in come first."""
    hosts = [cluster.storage, cluster.database, *cluster.group("monitor"), *cluster.controllers, *cluster.hosts]
    others = (host for host in hosts if host != controller and host not in cluster.diskless)
    return cluster.site.backup.copy_to or next(others, None)


def require_recipients_for_servers(cluster: Cluster) -> None:
    """Before any server is made: the only key that logs in to one is the cluster's own."""
    servers = {host for cloud in cluster.site.clouds.values() for host in cloud.servers}
    if servers.intersection(cluster.controllers) and not cluster.site.backup.recipients:
        raise BadInput(
            "cluster_backup.recipients: backups are encrypted, and a controller that is a server in a cloud "
            f"has no operator's key. {_ADVICE}"
        )


def login_recipients(logins: Sequence[str], clusters_own: Collection[str]) -> list[str]:
    """The cluster's own key is inside the backup, and would be lost with the controller."""
    return sorted({key for line in logins if (key := recipient(line)) and key not in clusters_own})


def require_openable(recipients: Sequence[str], in_files: Collection[str], controller: str) -> None:
    """A key that logs in may live in an agent or on a token, and then nobody could ever restore."""
    if not recipients:
        why = f"no key by which an operator logs in to {controller} is one that age takes"
    elif not any(key in in_files for key in recipients):
        why = f"this machine has no private key file for a key that logs in to {controller} and that age takes"
    else:
        return
    raise BadInput(f"cluster_backup.recipients: backups are encrypted, and {why}. {_ADVICE}")
