"""The plan as roles read it: what all hosts share, and each host's own part. Roles only loop over these values."""

import posixpath
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from tigon.base.nodelist import fold, node_prefix, short_name

from ..cluster import PROOF_USER, Cluster
from ..plan import proofs
from ..plan.plan import Plan
from ..schema.operations import EXPORTER_PORT, STATE
from ..schema.site import SERVICE_GROUPS, Filesystem, Pool
from . import firewall, health, monitoring

Values = dict[str, Any]
THIS_NODE = "@this-node@"


def patterns(cluster: Cluster, chosen: list[str] | None) -> dict[str, list[str]]:
    """The hosts of each play: all that it is for, or only those among the chosen."""
    pools = [name for name, pool in cluster.site.pools.items() if not pool.from_image]
    login, database, storage = (
        name if cluster.group(name) else "controller" for name in ("login", "database", "storage")
    )
    groups = {
        "all": [*filter(cluster.group, SERVICE_GROUPS), *pools],
        "controller": ["controller"],
        "database": [database],
        "sharing": [storage, login, *pools, *(["controller"] if cluster.site.failover else [])],
        "slurm": ["controller", database, login, *pools],
        "login": [login],
        "monitor": list(filter(cluster.group, ["monitor"])),
        "compute": pools,
        "researcher": [login, *pools],
    }
    if chosen is not None:
        hosts = {key: {host for name in names for host in cluster.group(name)} for key, names in groups.items()}
        groups = {key: [host for host in chosen if host in members] for key, members in hosts.items()}
    return {f"{key}_hosts": names or ["!all"] for key, names in groups.items()}


def shared(plan: Plan, lab_key: str | None = None) -> Values:
    cluster, site = plan.cluster, plan.cluster.site
    mpi = cluster.network_for("mpi") or cluster.network_for("slurm")
    return {
        "cluster": site.name,
        "storage": cluster.storage,
        "present": plan.hosts,
        "controller_address": plan.slurm_addresses.get(cluster.controller),
        "conf_servers": ",".join(plan.controller_addresses),
        "controller_addresses": sorted(
            {plan.address(host, n) for host in cluster.controllers for n in (None, *site.networks)} - {None}, key=str
        ),
        "exporter_port": EXPORTER_PORT if cluster.group("monitor") else None,
        "database_address": plan.slurm_addresses.get(cluster.database),
        "names": _names(plan) | {"firewall": firewall.hosts_file(plan)},
        "host_list": _host_list(plan),
        "time_clients": _time_clients(plan),
        "password_admins": [],
        "users": list(_users(cluster, lab_key)),
        "groups": list(_groups(cluster)),
        "directory": _directory(cluster),
        "exports": _exports(plan),
        "node_groups": _node_groups(plan),
        "cloud_prefixes": [node_prefix(name) for name in plan.cloud_pools],
        "mpi_subnet": site.networks[mpi].subnet if mpi else "",
        "proof_user": PROOF_USER,
        "proof_jobs": list(proofs.jobs(plan)),
    }


def for_host(plan: Plan, host: str, ssh_port: int = 22) -> Values:
    cluster, site = plan.cluster, plan.cluster.site
    former = Pool() if host in plan.leaving else None  # it is a node until its jobs have ended
    pool = site.pools.get(plan.pool_of(host) or "", former)
    login, seen = host in cluster.logins, plan.observed[host].hardware if host in plan.observed else None
    container = plan.in_lab and host not in cluster.lab_guests
    controls, group = host in cluster.controllers, plan.nodes.get(short_name(host))
    mounted = {name: fs for name, fs in _mounted(plan, host).items() if name != STATE}
    time_servers = ([] if plan.in_lab else site.time_servers) if controls else plan.controller_addresses
    return {
        "node": short_name(host),
        "is_controller": controls,
        "is_compute": pool is not None,
        "is_login": login,
        "has_slurm": pool is not None or login or controls or host == cluster.database,
        "needs_sackd": pool is None and not controls,
        "shares_kernel": container,
        "time_servers": time_servers,
        "time_peer": plan.controller_addresses[0] if host in cluster.controllers[1:] else "",
        "mounts": [] if container else [_mount(plan, name, fs) for name, fs in _mounted(plan, host).items()],
        "shared_paths": [fs.path for name, fs in cluster.mounted(host, plan.pool_of(host)).items() if name != STATE],
        "health": health.settings(
            plan, plan.pool_of(host) or "", group.shape if group else None, (fs.path for fs in mounted.values())
        ),
        "firewall": firewall.rules(plan, host, plan.pool_of(host), ssh_port),
        "prometheus": monitoring.prometheus(plan, host),
        "folders": list(_folders(plan, host)),
        "makes_homes": _makes(cluster, host, "home"),
        "volume_paths": cluster.state_paths(host) if _has_volume(plan, host) else [],
        "state_reserve": None if container else _state_reserve(plan, host),
        "database_cache_mib": _database_cache_mib(seen.memory_kib // 1024 if seen else 0),
        "rdma": bool(pool and pool.rdma),
        "packages": [*site.software.packages, *(pool.packages if pool else ())] if pool or login else [],
        "site_roles": [*site.software.roles, *(pool.roles if pool else ())],
    }


def _database_cache_mib(memory_mib: int) -> int:
    """Slurm's guide asks for 4 GiB and 5% of the memory. A small host gives a quarter, since it runs slurmctld too."""
    return max(min(memory_mib // 4, max(4096, memory_mib // 20)) // 128 * 128, 128)


def _state_reserve(plan: Plan, host: str) -> Values | None:
    """The folders that the scheduler must be able to write, and those on the same host that users can fill."""
    cluster = plan.cluster
    served = {name: fs.path for name, fs in cluster.filesystems.items() if host == cluster.storage and not fs.source}
    state = [served.pop(STATE)] if STATE in served else []
    if host in cluster.controllers and not cluster.site.failover:
        state += ["/var/lib/slurm", "/var/lib/tigon-cloud", "/var/lib/tigon-nodes"]
    if host == cluster.database:
        state.append("/var/lib/mysql")
    writable = list(served.values())
    if host in cluster.logins or host in cluster.pool_of:
        writable += ["/var/tmp", "/var/local/tmp", _folder_of(cluster, "home")]
    return {"state": state, "writable": list(dict.fromkeys(writable))} if state and writable else None


def _has_volume(plan: Plan, host: str) -> bool:
    clouds = (plan.cluster.site.clouds[name] for name, survey in plan.surveys.items() if survey.kind != "lab")
    return any(host in cloud.servers and cloud.servers[host].volume for cloud in clouds)


def for_kit_node(plan: Plan, name: str) -> Values:
    """What a node of this pool would be given if it were a host. It puts its own name in when it joins."""
    cluster, pool = plan.cluster, plan.kit_pools[name]
    mounted = near = cluster.mounted(None, name)
    container, own = plan.in_lab and cluster.lab_guests.isdisjoint(cluster.group(name)), {}
    if pool.cloud:
        container, own = (
            plan.in_containers(pool.cloud),
            {"mpi_subnet": ",".join(plan.cloud_clients[name].subnets)},
        )
        # A cloud's network is routed to Slurm's, and may not be to the others.
        near = {key: fs.model_copy(update={"network": cluster.network_for("slurm")}) for key, fs in mounted.items()}
    shape = next((group.shape for group in plan.groups if group.pool == name), None)
    return own | {
        "node": THIS_NODE,
        "is_controller": False,
        "is_compute": True,
        "is_login": False,
        "has_slurm": True,
        "shares_kernel": container,
        "time_servers": plan.controller_addresses,
        "time_peer": "",
        "health": health.settings(plan, name, shape, (fs.path for fs in mounted.values())),
        "firewall": firewall.rules(plan, None, name),
        "mounts": [] if container else [_mount(plan, key, fs) for key, fs in near.items()],
        "shared_paths": [fs.path for fs in mounted.values()],
        "folders": [] if _holder(cluster, "home") else list(_homes(cluster)),
        "makes_homes": not _holder(cluster, "home"),
        "rdma": pool.rdma,
        "market_node": _market_node(plan, pool),
        "metadata_service": _metadata_service(plan, pool),
        "slurm_conf_digest": "",
        "admin": "root",
        "hidden_home": "",
    }


def _metadata_url(plan: Plan, cloud: str) -> str:
    return plan.surveys[cloud].metadata_url or plan.cluster.site.clouds[cloud].metadata_url


def _metadata_service(plan: Plan, pool: Pool) -> Values | None:
    if not pool.cloud:
        return None
    parts = urlsplit(_metadata_url(plan, pool.cloud))
    return {"host": parts.hostname, "port": parts.port or {"http": 80, "https": 443}[parts.scheme]}


def _market_node(plan: Plan, pool: Pool) -> Values | None:
    if not pool.cloud or not pool.market:
        return None
    cloud, survey = plan.cluster.site.clouds[pool.cloud], plan.surveys[pool.cloud]
    markets = [each.market for each in plan.cluster.pools_in(pool.cloud).values() if each.market]
    return {
        "node": THIS_NODE,
        "kind": cloud.kind,
        "metadata_url": _metadata_url(plan, pool.cloud),
        "subnets": survey.stand_in_subnets or survey.subnets,
        "several_zones": len({zone for market in markets for zone in market.zones or survey.placing}) > 1,
        "orphan_seconds": cloud.orphan_time,
        "data": pool.market.data and pool.market.data.model_dump(include={"source", "path", "results", "max_results"}),
    }


def _names(plan: Plan) -> dict[str, str]:
    """Lines for /etc/hosts, for SSH's known hosts, and for the hosts that users may come from without a key."""
    cluster, hosts, keys = plan.cluster, [], []
    for host, address in plan.slurm_addresses.items():
        # A host's own name stands for its address on Slurm's network, and NAME-NETWORK for the others.
        node, seen = short_name(host), plan.observed.get(host)
        entries = {plan.address(host, network): [f"{node}-{network}"] for network in cluster.site.networks}
        entries[address] = list(dict.fromkeys([host, node, f"{node}.{cluster.site.name}"]))
        for each, names in entries.items():
            hosts += [f"{each} {' '.join(names)}\n"] if each else []
            keys += [f"{','.join(names).lower()},{each} {seen.host_key}\n"] if each and seen and seen.host_key else []
    trusted = (f"{host}\n" for host in plan.slurm_addresses if plan.pool_of(host) or host in cluster.logins)
    return {"hosts": "".join(hosts), "keys": "".join(keys), "trusted": "".join(trusted)}


def _host_list(plan: Plan) -> Values:
    serving = {*firewall.serving(plan), *plan.cluster.logins}
    return {
        short_name(host): {
            "address": address,
            "key": plan.observed[host].host_key if host in plan.observed else None,
            "only_computes": host not in serving,
        }
        for host, address in plan.slurm_addresses.items()
    }


def _time_clients(plan: Plan) -> list[str]:
    network = plan.cluster.network_for("slurm")
    own = [plan.cluster.site.networks[network].subnet] if network else plan.own_addresses
    return list(dict.fromkeys([*own, *plan.cloud_subnets]))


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


def _directory(cluster: Cluster) -> Values | None:
    if not (directory := cluster.site.directory):
        return None
    groups = list(dict.fromkeys(a.directory_group for a in cluster.accounts.values() if a.directory_group))
    values = directory.model_dump(exclude={"bind_password"}) | {"has_password": directory.bind_password is not None}
    return values | {
        "groups": list(dict.fromkeys(groups + directory.login_groups)),
        "home": _folder_of(cluster, "home"),
    }


def _node_groups(plan: Plan) -> dict[str, str]:
    """For the parallel shell. Where a pool and a partition share a name, it means the pool."""
    cluster = plan.cluster
    lasting = {name for name, group in plan.nodes.items() if not group.elastic}
    groups = {name: list(lasting.intersection(nodes)) for name, nodes in plan.partitions.items()}
    groups |= {
        "compute": list(lasting),
        "login": list(map(short_name, cluster.logins)),
        "all": list(map(short_name, plan.slurm_addresses)),
    }
    groups |= {name: list(lasting.intersection(nodes)) for name, nodes in cluster.pool_nodes.items()}
    return {name: fold(nodes) for name, nodes in groups.items() if nodes}


def _mounted(plan: Plan, host: str) -> dict[str, Filesystem]:
    needed = plan.cluster.mounted(host, plan.pool_of(host))
    return {name: fs for name, fs in needed.items() if fs.source or host != plan.cluster.storage}


def _mount(plan: Plan, name: str, fs: Filesystem) -> Values:
    return {
        "name": name,
        "path": fs.path,
        "type": fs.type,
        "source": fs.source or f"{plan.address(plan.cluster.storage, fs.network)}:{fs.path}",
        "options": fs.options,
        "has_secret": fs.secret is not None,
        "packages": fs.packages,
    }


def _exports(plan: Plan) -> list[Values]:
    """Each file system that we serve goes to the hosts that mount it, and to no other address."""
    cluster = plan.cluster
    if plan.in_lab and cluster.storage not in cluster.lab_guests:
        return []
    clients: dict[str, list[str]] = {name: [] for name, fs in cluster.filesystems.items() if not fs.source}
    for host in plan.hosts:
        for name, fs in _mounted(plan, host).items():
            if name in clients and (address := plan.address(host, fs.network)):
                clients[name].append(address)
    for name, addresses in clients.items():  # a cloud node may get any address of its network
        pools = (*plan.cloud_clients.values(), *plan.former_pools)
        addresses += sorted({subnet for pool in pools if name in pool.filesystems for subnet in pool.subnets})
    return [
        {"path": cluster.filesystems[name].path, "clients": addresses, "trusts_root": name == STATE}
        for name, addresses in clients.items()
    ]


def _holder(cluster: Cluster, name: str) -> Filesystem | None:
    return next((fs for fs in cluster.filesystems.values() if fs.path == _folder_of(cluster, name)), None)


def _makes(cluster: Cluster, host: str, name: str) -> bool:
    """One host makes each shared folder: the server if it is ours, or else the first login node."""
    if not (fs := _holder(cluster, name)):
        return name == "home" and (host in cluster.logins or host in cluster.pool_of)
    return fs.make_folders and host == (cluster.logins[0] if fs.source else cluster.storage)


def _folder(path: str, owner: int, group: int | None, mode: str) -> Values:
    return {"path": path, "state": "directory", "owned": True, "owner": str(owner), "group": str(group), "mode": mode}


def _homes(cluster: Cluster) -> Iterator[Values]:
    for user in _users(cluster, None):
        yield _folder(user["home"], user["uid"], user["gid"], "0700") | {"skeleton": "/etc/skel"}


def _folders(plan: Plan, host: str) -> Iterator[Values]:
    cluster = plan.cluster
    if _makes(cluster, host, "home"):
        yield from _homes(cluster)
    if _makes(cluster, host, "project"):
        for group in _groups(cluster):
            path = posixpath.join(_folder_of(cluster, "project"), group["name"])
            yield _folder(path, 0, group["gid"], "2770")
    if _makes(cluster, host, "scratch"):
        for name, person in cluster.users.items():
            if name != PROOF_USER:
                path = posixpath.join(_folder_of(cluster, "scratch"), name)
                yield _folder(path, person.uid, person.gid, "0700")
