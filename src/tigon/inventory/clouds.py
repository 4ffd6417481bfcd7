"""How the control host reaches a cloud, and what the cloud says of its network and flavours."""

import math
from dataclasses import dataclass, field
from typing import Any

from tigon.clouds.protocol import owner_tag
from tigon.site.clouds import Offered, Survey
from tigon.site.cluster import Cluster
from tigon.site.problems import InvalidInventory, Problem, no_such


@dataclass(frozen=True)
class Access:
    kind: str
    network: str
    subnet: str | None  # for a network that may be made
    credentials: dict[str, Any] = field(repr=False)
    controllers: dict[str, Any] = field(repr=False)  # the same rights, as the controller uses them
    admin: dict[str, Any] | None = field(repr=False, default=None)


def real_access(cluster: Cluster, name: str) -> Access | None:
    """None for a cloud that is declared only to be planned."""
    cloud = cluster.site.clouds[name]
    if cloud.kind == "lab":
        return None
    from tigon.inventory.clouds_yaml import entry  # the SDK takes a second to load

    if given := cloud.application_credential:
        auth = {
            "application_credential_id": given.id,
            "application_credential_secret": given.secret.get_secret_value().strip(),
        }
        credentials: dict[str, Any] | None = {
            "auth_type": "v3applicationcredential",
            "auth": {"auth_url": given.auth_url, **auth},
            "region_name": given.region,
        }
    else:
        credentials = entry(name)
    admin = entry(cloud.admin) if cloud.admin else None
    if not credentials and cloud.servers:
        raise InvalidInventory(
            [Problem(f"cluster_clouds.{name}", "has no entry in clouds.yaml, and no application_credential")]
        )
    if credentials and cloud.admin and not admin:
        raise InvalidInventory([Problem(f"cluster_clouds.{name}.admin", f'clouds.yaml has no entry "{cloud.admin}"')])
    return Access(cloud.kind, *cluster.cloud_network(name), credentials, credentials, admin) if credentials else None


def settings(cluster: Cluster, name: str, access: Access) -> dict[str, Any]:
    """What `tigon.clouds.kinds.connect` takes."""
    cloud = cluster.site.clouds[name]
    return {
        "version": 1,
        "kind": access.kind,
        "owner": owner_tag(cluster.site.name, name),
        "credentials": access.credentials,
        "network": access.network,
        "zone": cloud.zone,
        "disk_gib": math.ceil(cloud.disk / 1024),
        "answer_seconds": cloud.answer_time,
    }


def named_flavours(cluster: Cluster, name: str) -> dict[str, str]:
    """By the key that names each."""
    pools = {f"cluster_pools.{key}.flavour": pool.flavour or "" for key, pool in cluster.pools_in(name).items()}
    servers = cluster.site.clouds[name].servers.items()
    return pools | {f"cluster_clouds.{name}.servers.{host}.flavour": server.flavour for host, server in servers}


def survey(cluster: Cluster, name: str, access: Access) -> Survey:
    cloud, named = cluster.site.clouds[name], named_flavours(cluster, name)
    if access.kind == "lab":
        stand_in = {} if cloud.host else {each: Offered(id=each, vcpus=2, ram_mib=2048) for each in named.values()}
        return Survey(kind="lab", subnets=[access.subnet or ""], flavours=stand_in)
    from tigon.clouds.openstack import flavours, network
    from tigon.clouds.openstack.api import Api

    api = Api(access.credentials, cloud.answer_time)
    found = network.find(api, access.network) if access.subnet else network.required(api, access.network)
    subnets = (network.subnets(api, found) if found else []) or [*filter(None, [access.subnet])]
    if not subnets:
        raise InvalidInventory([Problem(f"cluster_clouds.{name}.network", f"{access.network} has no IPv4 subnet")])
    offered = {} if cloud.host else flavours.listed(api)
    if unknown := [
        Problem(key, no_such("flavour", each, offered))
        for key, each in named.items()
        if not cloud.host and each not in offered
    ]:
        raise InvalidInventory(unknown)
    sizes = {
        each: Offered(**flavours.size(offered[each], cloud.gpu_aliases)) for each in named.values() if not cloud.host
    }
    return Survey(kind=access.kind, subnets=subnets, flavours=sizes)
