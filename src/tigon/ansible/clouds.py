"""The steps of a run that concern its clouds: finding them, and planning what each is to hold."""

import math
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from tigon.base.errors import Failed
from tigon.clouds.protocol import CloudError, owner_tag
from tigon.inventory import clouds, servers
from tigon.inventory.clouds import Access
from tigon.inventory.folders import servers_folder
from tigon.inventory.keys import cluster_keys
from tigon.inventory.store import Store
from tigon.lab import control, stand_in
from tigon.lab.layout import OPENSTACK
from tigon.site.cluster import Cluster
from tigon.site.plan import security_groups
from tigon.site.plan.flavours import nova_flavours
from tigon.site.plan.plan import Plan
from tigon.site.schema.clouds import UNREACHED, Survey

from . import run

Values = dict[str, Any]


def access(name: str) -> Access | None:
    values = run.get("access", name, None)
    return Access(**values) if values else None


def surveys() -> dict[str, Survey]:
    return {name: Survey(**values) for name, values in run.get("run", "surveys", {}).items()}


def find(store: Store, check_mode: bool) -> list[str]:
    """Asks each cloud that can be reached, and returns warnings."""
    source, stored, found, builds, shops, notes = run.source(), store.surveys(), {}, [], [], []
    cluster = source.cluster
    for name in cluster.site.clouds:
        if not (reached := stand_in.cloud_access(source, name)):
            continue
        run.put("access", name, asdict(reached))
        try:
            found[name] = clouds.survey(cluster, name, reached)
        except CloudError as error:
            wanted = set(clouds.named_flavours(cluster, name).values()) if not cluster.site.clouds[name].host else set()
            if name not in stored or wanted - stored[name].flavours.keys():
                raise Failed(f"The cloud {name}: {error}") from None
            found[name] = stored[name]
            notes.append(f"The cloud {name} did not answer. To go on without changing it, add --skip-tags cloud.")
        if reached.kind == "openstack":
            builds.append(_build(cluster, name, reached, found[name], store, check_mode))
        elif reached.kind != "lab":
            in_lab = found[name].kind == "lab"  # whose instances boot a tree that is not uploaded
            image = image_name(cluster) if cluster.pools_in(name) and not in_lab else None
            shops.append({"cloud": name, "image": image, "in_lab": in_lab, "used": bool(cluster.pools_in(name))})
    run.put("shared", "market_clouds", shops)
    run.put("run", "surveys", {name: survey.model_dump() for name, survey in found.items()})
    run.put("shared", "cloud_builds", builds)
    if not check_mode and stored | found != stored:
        store.save_surveys(stored | found)
    return notes


def flavour_of(cluster: Cluster, name: str, survey: Survey, flavour: str) -> Values:
    if flavour in survey.flavours:
        return survey.flavours[flavour].model_dump(include={"id", "vcpus", "ram_mib"}) | {"name": flavour}
    ours = nova_flavours(cluster, name)[flavour]
    return {"id": ours["name"], **{key: ours[key] for key in ("name", "vcpus", "ram_mib")}}


def image_name(cluster: Cluster) -> str:
    return f"{cluster.site.name}.{run.get('shared', 'image')['disk']['name']}"


def pool_image(cluster: Cluster, survey: Survey) -> str:
    return str(run.get("shared", "image")["tree"]["name"]) if survey.kind == "lab" else image_name(cluster)


def exposed(cluster: Cluster, name: str, survey: Survey) -> list[str]:
    """The file systems that Tigon would export to other projects' servers. NFS believes whatever uid they give."""
    if not survey.shared_network or cluster.site.clouds[name].trust_network:
        return []
    mounted = (fs for pool in cluster.pools_in(name) for fs in cluster.mounted(None, pool).values())
    return sorted({fs.path or "" for fs in mounted if not fs.source})


def _build(cluster: Cluster, name: str, reached: Access, survey: Survey, store: Store, check_mode: bool) -> Values:
    """What the role `cloud` keeps in one OpenStack."""
    cloud, owner, pools = cluster.site.clouds[name], owner_tag(cluster.site.name, name), cluster.pools_in(name).values()

    def size(flavour: str | None, count: int) -> Values:
        found = flavour_of(cluster, name, survey, flavour or "")
        return {"vcpus": found["vcpus"], "ram_mib": found["ram_mib"], "count": count}

    groups = security_groups.wanted(cluster, name, owner, survey.subnets)
    return {
        "cloud": name,
        "owner": owner,
        "network": {
            "name": reached.network,
            "subnet": reached.subnet,
            "external": cloud.external_network,
            "dns_servers": cloud.dns_servers,
        },
        # In a lab, the network is the lab's own.
        "exposed": [] if run.get("run", "lab") else exposed(cluster, name, survey),
        "groups": groups,
        "flavours": list(nova_flavours(cluster, name).values()),
        "images": [image_name(cluster)] if pools or cloud.servers else [],
        "always": [*(size(p.flavour, p.static) for p in pools), *(size(s.flavour, 1) for s in cloud.servers.values())],
        "elastic": [size(pool.flavour, pool.elastic) for pool in pools],
        "servers": list(_servers(cluster, name, survey, [group["name"] for group in groups], store, check_mode)),
        "zone": cloud.zone,
        "disk_gib": math.ceil(cloud.disk / 1024),
        "boot_seconds": cloud.boot_time,
    }


def with_hosts(plan: Plan) -> list[Values]:
    """The builds, with the security groups that follow once the hosts have told their addresses."""
    return [
        build
        | {"groups": security_groups.wanted(plan.cluster, name, build["owner"], plan.cloud_subnets, plan.own_addresses)}
        for build in run.get("shared", "cloud_builds", [])
        for name in [build["cloud"]]
    ]


def _servers(
    cluster: Cluster, name: str, survey: Survey, groups: list[Any], store: Store, check_mode: bool
) -> Iterator[Values]:
    for host, server in cluster.site.clouds[name].servers.items():
        keys = cluster_keys(cluster.site, stored := store.secrets())
        if keys.generated and not check_mode:  # before a server is told to accept it
            store.save_secrets(stored | keys.generated)
        flavour = flavour_of(cluster, name, survey, server.flavour)
        yield {
            "name": host,
            "flavour": flavour["id"],
            "flavour_name": flavour["name"],
            "groups": groups,
            "public": server.public,
            "volume_gib": math.ceil((server.volume or 0) / 1024),
            "keeps_state": bool(cluster.state_paths(host)),
            "user_data": servers.user_data(cluster, host, keys.admin_public, run.get("run", "lab")),
        }


def reach(store: Store) -> list[str]:
    """Tells SSH where the hosts that are servers are, and returns those that do not exist."""
    source, hosts, lab = run.source(), dict[str, dict[str, str]](), stand_in.lab_for_run(run.source())
    cluster, folder = source.cluster, servers_folder(source.folder, in_lab=bool(lab))
    wanted = {
        name: c.servers
        for name, c in cluster.site.clouds.items()
        if c.servers and (a := access(name)) and a.kind != "lab"
    }
    if not wanted:
        return []
    from tigon.clouds.openstack.servers import reachable

    from .openstack import job_for

    for name, declared in wanted.items():
        try:
            found = reachable(job_for(name, owner_tag(cluster.site.name, name), check=True))
        except CloudError:
            if (folder / "hosts").exists():
                return []  # they are where they were
            raise
        hosts |= {host: found[host] | {"cloud": name} for host in declared if host in found}
    proxy = shlex.join(control.ssh_command(lab, OPENSTACK, "-oControlPath=none", "-W%h:22")) if lab else None
    if hosts:
        servers.write_ssh_config(folder, hosts, cluster_keys(cluster.site, store.secrets()).files["admin_key"], proxy)
    return [host for declared in wanted.values() for host in declared if host not in hosts]


def guard(cluster: Cluster, known: list[str]) -> None:
    """A run that cannot see a cloud would take its nodes out of Slurm."""
    if lost := [name for name in known if name in cluster.site.clouds and name not in surveys()]:
        if (cloud := cluster.site.clouds[lost[0]]).sells:
            raise Failed(f"The cluster has nodes in the cloud {lost[0]}, which here {UNREACHED[cloud.kind]}.")
        raise Failed(f"The cluster has nodes in the cloud {lost[0]}, for which clouds.yaml has no entry here. Add it.")
