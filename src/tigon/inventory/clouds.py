"""How the control host reaches a cloud, and what the cloud says of its network and flavours."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from tigon.base.problems import InvalidInventory, Problem, no_such
from tigon.clouds.kinds import open_catalogue
from tigon.clouds.protocol import owner_tag
from tigon.site.cluster import Cluster
from tigon.site.schema.clouds import Cloud, Offered, Survey

from . import aws_profiles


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
    if cloud.sells:
        key = _seller_key(cloud, name)
        sold = key | {"endpoint": cloud.endpoint} if key else None
        return Access(cloud.kind, cloud.network or "", None, sold, sold) if sold else None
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


def _seller_key(cloud: Cloud, name: str) -> dict[str, Any] | None:
    if cloud.kind == "gce":
        return {"key": json.loads(cloud.service_account.get_secret_value())} if cloud.service_account else None
    if cloud.access_key:
        return {"id": cloud.access_key.id, "secret": cloud.access_key.secret.get_secret_value().strip()}
    return aws_profiles.key(name)


def settings(cluster: Cluster, name: str, access: Access, survey: Survey | None = None) -> dict[str, Any]:
    """What `tigon.clouds.kinds.connect` takes."""
    cloud = cluster.site.clouds[name]
    selling = {
        **cloud.model_dump(include={"region", "bucket"}),
        "subnets": [] if access.subnet else cloud.subnets,  # a lab has a network of its own
        "groups": [] if access.subnet else cloud.security_groups,
        "unjoined_seconds": cloud.boot_time + cloud.orphan_time,
        "placing": survey.placing if survey else {},
    }
    return (selling if cloud.sells else {}) | {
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
    pools: dict[str, str] = {}
    for key, pool in cluster.pools_in(name).items():
        types = pool.market.types if pool.market else ()
        pools |= {f"cluster_pools.{key}.market.types.{each}": each for each in types}
        pools |= {f"cluster_pools.{key}.flavour": pool.flavour} if pool.flavour else {}
    servers = cluster.site.clouds[name].servers.items()
    return pools | {f"cluster_clouds.{name}.servers.{host}.flavour": server.flavour for host, server in servers}


def survey(cluster: Cluster, name: str, access: Access) -> Survey:
    cloud, named = cluster.site.clouds[name], named_flavours(cluster, name)
    if cloud.sells:
        return _seller_survey(cluster, name, access)
    if access.kind == "lab":
        stand_in = {} if cloud.host else {each: Offered(id=each, vcpus=2, ram_mib=2048) for each in named.values()}
        return Survey(kind="lab", subnets=[access.subnet or ""], flavours=stand_in)
    from tigon.clouds.openstack import flavours, network, routing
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
    shared = bool(found and (found["shared"] or found["project_id"] != api.project))
    routes = routing.of(api, found) if found else routing.to_be(api, subnets[0], cloud.external_network)
    return Survey(kind=access.kind, subnets=subnets, flavours=sizes, shared_network=shared, routing=routes)


def _seller_survey(cluster: Cluster, name: str, access: Access) -> Survey:
    named = named_flavours(cluster, name)
    found = Survey(kind=access.kind, **open_catalogue(settings(cluster, name, access)).survey(set(named.values())))
    region = cluster.site.clouds[name].region
    problems = [
        Problem(key, f"{region} has no x86-64 instance type of this name in the network's zones")
        for key, each in named.items()
        if each not in found.flavours or not found.zones[each]
    ]
    for key, market in ((key, pool.market) for key, pool in cluster.pools_in(name).items() if pool.market):
        path = f"cluster_pools.{key}.market"
        unknown = (zone for zone in market.zones if zone not in found.placing)
        problems += [Problem(f"{path}.zones", no_such("zone with a subnet", zone, found.placing)) for zone in unknown]
        if len({str(found.flavours[each].gpus) for each in market.types if each in found.flavours}) > 1:
            problems.append(Problem(f"{path}.types", "must all have the same GPUs: make a pool for each kind"))
    if problems:
        raise InvalidInventory(problems)
    in_lab = {"kind": "lab", "subnets": [access.subnet], "metadata_url": access.controllers["endpoint"]}
    return found.model_copy(update=in_lab | {"stand_in_subnets": found.subnets}) if access.subnet else found
