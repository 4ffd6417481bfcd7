"""The checks of clouds and their pools that span several keys."""

from collections import Counter
from collections.abc import Iterator

from tigon.base.problems import Problem, no_such, some

from ..cluster import Cluster
from ..schema.clouds import Cloud
from ..schema.site import Pool
from ..sizing import DoesNotFit, Hypervisor
from . import market

Problems = Iterator[Problem]


def _written(cluster: Cluster, *path: str) -> list[str]:
    """The names under a key as they were written, so that a faulty entry still counts as there."""
    entries = cluster.inventory.variables.get("cluster_clouds")
    for key in path:
        entries = entries.get(key) if isinstance(entries, dict) else None
    return [str(name) for name in entries] if isinstance(entries, dict) else []


def _flavour(cluster: Cluster, path: str, cloud_name: str, flavour: str) -> Problems:
    cloud = cluster.site.clouds.get(cloud_name)
    if not cloud or not cloud.host:
        return  # only the cloud knows its flavours
    try:
        known = _written(cluster, cloud_name, "flavours") or [f.name for f in _hypervisor(cloud).ladder()]
    except DoesNotFit:
        return  # the cloud's own check says why
    if flavour not in known:
        yield Problem(path, no_such("flavour", flavour, known))


def _hypervisor(cloud: Cloud) -> Hypervisor:
    assert cloud.host
    return Hypervisor(cloud.host, cloud.reserve, cloud.huge_pages)


def pool(cluster: Cluster, name: str, given: Pool) -> Problems:
    path = f"cluster_pools.{name}"
    if not given.cloud:
        yield Problem(f"{path}.cloud", "is required with flavour, market, static or elastic")
        return
    if given.cloud not in _written(cluster):
        yield Problem(f"{path}.cloud", no_such("cloud", given.cloud, _written(cluster)))
    if given.hardware or given.hypervisor:
        yield Problem(path, "a cloud pool takes its size from its flavour: remove hardware and hypervisor")
    if "." in name:
        yield Problem(path, "a cloud pool's name begins its nodes' host names, so it cannot hold a dot")
    if hosts := cluster.group(name):
        yield Problem(path, f"a cloud pool's nodes are generated, yet its group holds {some(hosts)}")
    if (cloud := cluster.site.clouds.get(given.cloud)) and (cloud.sells or given.market):
        yield from market.pool(cluster, name, given, cloud)
    elif given.flavour:
        yield from _flavour(cluster, f"{path}.flavour", given.cloud, given.flavour)
    elif not given.market:
        yield Problem(f"{path}.flavour", "is required in a cloud pool")


def clouds(cluster: Cluster) -> Problems:
    homes = Counter(host for cloud in cluster.site.clouds.values() for host in cloud.servers)
    for name, cloud in cluster.site.clouds.items():
        path = f"cluster_clouds.{name}"
        yield from market.cloud(cluster, name, cloud)
        yield from _sizes(cluster, name, cloud)
        if cloud.servers and cloud.kind == "lab":
            yield Problem(f"{path}.servers", "a lab cloud holds only nodes: the lab starts the inventory's hosts")
        for host, server in cloud.servers.items():
            if host not in cluster.hosts:
                yield Problem(f"{path}.servers", no_such("host", host, cluster.hosts))
            elif host in cluster.inventory.addresses:
                yield Problem(f"{path}.servers.{host}", "the cloud gives it an address: remove its ansible_host")
            elif homes[host] > 1:
                yield Problem(f"{path}.servers.{host}", "is a server in another cloud too")
            yield from _flavour(cluster, f"{path}.servers.{host}.flavour", name, server.flavour)
            if server.volume is not None and server.volume < 1024:
                yield Problem(f"{path}.servers.{host}.volume", "must have 1 GiB at least (a bare number is MiB)")
        if cloud.disk < 8192:
            yield Problem(f"{path}.disk", "the image needs 8 GiB at least (a bare number is MiB)")


def _sizes(cluster: Cluster, name: str, cloud: Cloud) -> Problems:
    path = f"cluster_clouds.{name}"
    if not cloud.host:
        sizing = cloud.flavours or cloud.huge_pages or cloud.extra_specs or cloud.kind == "lab"
        if sizing and not _written(cluster, name, "host"):
            yield Problem(f"{path}.host", "is required, since Tigon's flavours are sized from it")
        return
    try:
        _hypervisor(cloud).ladder()
    except DoesNotFit as error:
        yield Problem(f"{path}.reserve", str(error))
        return
    for flavour, request in cloud.flavours.items():
        try:
            _hypervisor(cloud).flavour(flavour, request)
        except DoesNotFit as error:
            yield Problem(f"{path}.flavours.{flavour}", str(error))
