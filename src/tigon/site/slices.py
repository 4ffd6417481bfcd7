"""The plan as roles read it: what all hosts share, and each host's own part. Roles only loop over these values."""

import posixpath
from collections.abc import Iterator
from typing import Any

from . import proofs
from .cluster import PROOF_USER, Cluster
from .nodelist import fold, short_name
from .plan import Plan
from .schema import Filesystem

Values = dict[str, Any]


def shared(plan: Plan, lab_key: str | None = None) -> Values:
    cluster, site = plan.cluster, plan.cluster.site
    pools = [name for name, pool in site.pools.items() if not pool.cloud]
    login = "login" if cluster.group("login") else "controller"
    database = "database" if cluster.group("database") else "controller"
    storage = "storage" if cluster.group("storage") else "controller"
    services = [name for name in ("controller", "login", "database", "storage", "monitor") if cluster.group(name)]
    return {
        "cluster": site.name,
        "all_hosts": [*services, *pools],
        "database_hosts": [database],
        "storage_hosts": [storage] if _exports(plan) else ["!all"],
        "sharing_hosts": [storage, login, *pools],
        "slurm_hosts": ["controller", database, login, *pools],
        "login_hosts": [login],
        "compute_hosts": pools or ["!all"],
        "researcher_hosts": [login, *pools],
        "vital": [cluster.controller, cluster.database],
        "controller_address": plan.slurm_addresses.get(cluster.controller),
        "controller_addresses": sorted(
            {plan.address(cluster.controller, n) for n in (None, *site.networks)} - {None}, key=str
        ),
        "database_address": plan.slurm_addresses.get(cluster.database),
        "addresses": list(_addresses(plan)),
        "trusted_hosts": [host for host in cluster.hosts if host in cluster.pool_of or host in cluster.logins],
        "users": list(_users(cluster, lab_key)),
        "groups": list(_groups(cluster)),
        "accounts": list(_accounts(cluster)),
        "exports": _exports(plan),
        "node_groups": _node_groups(plan),
        "mpi_subnet": site.networks[mpi].subnet
        if (mpi := cluster.network_for("mpi") or cluster.network_for("slurm"))
        else "",
        "proof_user": PROOF_USER,
        "proof_jobs": list(proofs.jobs(plan)),
        "in_lab": plan.in_lab,
    }


def for_host(plan: Plan, host: str) -> Values:
    cluster, site = plan.cluster, plan.cluster.site
    pool = site.pools.get(cluster.pool_of.get(host, ""))
    login = host in cluster.logins
    container = plan.in_lab and host not in site.lab.virtual
    if host != cluster.controller:
        time_servers: list[str] | None = [plan.slurm_addresses[cluster.controller]]
    else:
        time_servers = [] if plan.in_lab else site.time_servers
    return {
        "node": short_name(host),
        "is_controller": host == cluster.controller,
        "is_compute": pool is not None,
        "is_login": login,
        "has_slurm": pool is not None or login or host in (cluster.controller, cluster.database),
        "needs_sackd": pool is None and host not in (cluster.controller, cluster.database),
        "shares_kernel": container,
        "time_servers": time_servers,
        "time_clients": _time_clients(plan) if host == cluster.controller else [],
        "mounts": [] if container else [_mount(plan, name, fs) for name, fs in _mounted(cluster, host).items()],
        "shared_paths": [fs.path for fs in _mounted(cluster, host, served_too=True).values()],
        "folders": list(_folders(plan, host)),
        "rdma": bool(pool and pool.rdma),
        "packages": [*site.software.packages, *(pool.packages if pool else ())] if pool or login else [],
        "site_roles": [*site.software.roles, *(pool.roles if pool else ())],
    }


def _addresses(plan: Plan) -> Iterator[Values]:
    """A host's own name stands for its address on Slurm's network, and NAME-NETWORK for the others."""
    cluster = plan.cluster
    for host, address in plan.slurm_addresses.items():
        node, seen = short_name(host), plan.observed.get(host)
        key = seen.host_key if seen else None
        yield {
            "address": address,
            "names": list(dict.fromkeys([host, node, f"{node}.{cluster.site.name}"])),
            "key": key,
        }
        for network in cluster.site.networks:
            if (other := plan.address(host, network)) and other != address:
                yield {"address": other, "names": [f"{node}-{network}"], "key": key}


def _time_clients(plan: Plan) -> list[str]:
    """Slurm's whole network if it has a name, so that a new node needs no restart of the time server."""
    network = plan.cluster.network_for("slurm")
    return [plan.cluster.site.networks[network].subnet] if network else sorted(set(plan.slurm_addresses.values()))


def _folder_of(cluster: Cluster, name: str) -> str:
    return (cluster.filesystems[name].path if name in cluster.filesystems else None) or f"/{name}"


def _users(cluster: Cluster, lab_key: str | None) -> Iterator[Values]:
    for name, user in cluster.users.items():
        yield {
            "name": name,
            "uid": user.uid,
            "gid": user.gid,
            "comment": user.name,
            "home": posixpath.join(_folder_of(cluster, "home"), name),
            "shell": user.shell,
            "keys": [*user.ssh_keys, *([lab_key] if lab_key else ())],
            "accounts": user.accounts,
        }


def _groups(cluster: Cluster) -> Iterator[Values]:
    for name, account in cluster.accounts.items():
        if account.gid:
            members = [login for login, user in cluster.site.users.items() if name in user.accounts]
            yield {"name": name, "gid": account.gid, "members": members}


def _accounts(cluster: Cluster) -> Iterator[Values]:
    """Parents before their children."""
    for name in sorted(cluster.accounts, key=lambda name: len(cluster.lineage(name))):
        yield {"name": name, "parent": cluster.accounts[name].parent, "shares": cluster.accounts[name].shares}


def _node_groups(plan: Plan) -> dict[str, str]:
    """For the parallel shell. Where a pool and a partition share a name, it means the pool."""
    cluster = plan.cluster
    groups = {name: list(nodes) for name, nodes in plan.partitions.items()}
    groups |= {name: [n for n in nodes if n in plan.nodes] for name, nodes in cluster.pool_nodes.items()}
    groups |= {
        "compute": list(plan.nodes),
        "login": list(map(short_name, cluster.logins)),
        "all": list(map(short_name, plan.slurm_addresses)),
    }
    return {name: fold(nodes) for name, nodes in groups.items() if nodes}


def _mounted(cluster: Cluster, host: str, served_too: bool = False) -> dict[str, Filesystem]:
    pool = cluster.pool_of.get(host)
    return {
        name: fs
        for name, fs in sorted(cluster.filesystems.items(), key=lambda item: item[1].path or "")
        if host in cluster.logins or (pool and (fs.pools is None or pool in fs.pools))
        if fs.source or served_too or host != cluster.storage
    }


def _mount(plan: Plan, name: str, fs: Filesystem) -> Values:
    return {
        "name": name,
        "path": fs.path,
        "type": fs.type,
        "source": fs.source or f"{plan.address(plan.cluster.storage, fs.network)}:{fs.path}",
        "options": fs.options,
        "has_secret": fs.secret is not None,
        "packages": fs.packages,
        "subnet": plan.cluster.site.networks[fs.network].subnet if fs.network else "",
    }


def _exports(plan: Plan) -> list[Values]:
    """Each file system that we serve goes to the hosts that mount it, and to no other address."""
    cluster = plan.cluster
    if plan.in_lab and cluster.storage not in cluster.site.lab.virtual:
        return []
    clients: dict[str, list[str]] = {name: [] for name, fs in cluster.filesystems.items() if not fs.source}
    for host in cluster.hosts:
        for name, fs in _mounted(cluster, host).items():
            if name in clients and (address := plan.address(host, fs.network)):
                clients[name].append(address)
    return [{"path": cluster.filesystems[name].path, "clients": addresses} for name, addresses in clients.items()]


def _folders(plan: Plan, host: str) -> Iterator[Values]:
    """One host makes each shared folder: the server if it is ours, or else the first login node."""
    cluster = plan.cluster

    def folder(path: str, owner: int, group: int | None, mode: str) -> Values:
        return {
            "path": path,
            "state": "directory",
            "once": True,
            "owner": str(owner),
            "group": str(group),
            "mode": mode,
        }

    def makes(name: str) -> bool:
        mounted_there = (fs for fs in cluster.filesystems.values() if fs.path == _folder_of(cluster, name))
        if not (fs := next(mounted_there, None)):
            return name == "home" and (host in cluster.logins or host in cluster.pool_of)
        return fs.make_folders and host == (cluster.logins[0] if fs.source else cluster.storage)

    if makes("home"):
        for user in _users(cluster, None):
            yield folder(user["home"], user["uid"], user["gid"], "0700") | {"skeleton": "/etc/skel"}
    if makes("project"):
        for group in _groups(cluster):
            path = posixpath.join(_folder_of(cluster, "project"), group["name"])
            yield folder(path, 0, group["gid"], "2770")
    if makes("scratch"):
        for name, person in cluster.users.items():
            if name != PROOF_USER:
                path = posixpath.join(_folder_of(cluster, "scratch"), name)
                yield folder(path, person.uid, person.gid, "0700")
