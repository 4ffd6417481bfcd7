"""The steps of a run that concern its clouds: finding them, and planning what they and the controller are given."""

import json
import math
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tigon.clouds.protocol import CloudError, owner_tag
from tigon.elastic import places, settings
from tigon.inventory import clouds, servers
from tigon.inventory.clouds import Access
from tigon.inventory.keys import cluster_keys
from tigon.inventory.store import Store, servers_folder
from tigon.lab import control, stand_in
from tigon.lab.layout import OPENSTACK
from tigon.programs import Failed
from tigon.share import PACKAGE
from tigon.site import slices
from tigon.site.clouds import Survey
from tigon.site.cluster import Cluster
from tigon.site.flavours import nova_flavours
from tigon.site.nodelist import expand, fold
from tigon.site.plan import Plan

from . import run

Values = dict[str, Any]

# What the controller runs.
_CODE = (
    "__init__.py",
    "programs.py",
    "share.py",
    "site/__init__.py",
    "site/nodelist.py",
    "site/problems.py",
    "slurm/__init__.py",
    "slurm/commands.py",
    "slurm/live.py",
    "host/*.py",
    "clouds/**/*.py",
    "elastic/*.py",
)


def access(name: str) -> Access | None:
    values = run.get("access", name, None)
    return Access(**values) if values else None


def surveys() -> dict[str, Survey]:
    return {name: Survey(**values) for name, values in run.get("run", "surveys", {}).items()}


def find(store: Store, check_mode: bool) -> list[str]:
    """Asks each cloud that can be reached, and returns warnings."""
    source, stored, found, builds, notes = run.source(), store.surveys(), {}, [], []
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
    run.put("run", "surveys", {name: survey.model_dump() for name, survey in found.items()})
    run.put("shared", "cloud_builds", builds)
    if not check_mode and stored | found != stored:
        store.save_surveys(stored | found)
    return notes


def _flavour(cluster: Cluster, name: str, survey: Survey, flavour: str) -> Values:
    if flavour in survey.flavours:
        return survey.flavours[flavour].model_dump(include={"id", "vcpus", "ram_mib"}) | {"name": flavour}
    ours = nova_flavours(cluster, name)[flavour]
    return {"id": ours["name"], **{key: ours[key] for key in ("name", "vcpus", "ram_mib")}}


def _image(cluster: Cluster) -> str:
    return f"{cluster.site.name}.{run.get('shared', 'image')['disk']['name']}"


def _build(cluster: Cluster, name: str, reached: Access, survey: Survey, store: Store, check_mode: bool) -> Values:
    """What the role `cloud` keeps in one OpenStack."""
    cloud, owner, pools = cluster.site.clouds[name], owner_tag(cluster.site.name, name), cluster.pools_in(name).values()

    def size(flavour: str | None, count: int) -> Values:
        found = _flavour(cluster, name, survey, flavour or "")
        return {"vcpus": found["vcpus"], "ram_mib": found["ram_mib"], "count": count}

    near = dict.fromkeys(
        ["members", *survey.subnets, *cloud.allow, *(net.subnet for net in cluster.site.networks.values())]
    )
    groups = [{"name": owner, "rules": [{"source": source} for source in near]}]
    if cloud.servers:
        groups.append({"name": f"{owner}.ssh", "rules": [{"source": source, "port": 22} for source in cloud.ssh_from]})
    return {
        "cloud": name,
        "owner": owner,
        "network": {"name": reached.network, "subnet": reached.subnet, "external": cloud.external_network},
        "groups": groups,
        "flavours": list(nova_flavours(cluster, name).values()),
        "images": [_image(cluster)] if pools or cloud.servers else [],
        "always": [*(size(p.flavour, p.static) for p in pools), *(size(s.flavour, 1) for s in cloud.servers.values())],
        "elastic": [size(pool.flavour, pool.elastic) for pool in pools],
        "servers": list(_servers(cluster, name, survey, [group["name"] for group in groups], store, check_mode)),
        "zone": cloud.zone,
        "disk_gib": math.ceil(cloud.disk / 1024),
        "boot_seconds": cloud.boot_time,
    }


def _servers(
    cluster: Cluster, name: str, survey: Survey, groups: list[Any], store: Store, check_mode: bool
) -> Iterator[Values]:
    for host, server in cluster.site.clouds[name].servers.items():
        keys = cluster_keys(cluster.site, stored := store.secrets())
        if keys.generated and not check_mode:  # before a server is told to accept it
            store.save_secrets(stored | keys.generated)
        flavour = _flavour(cluster, name, survey, server.flavour)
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
        raise Failed(f"The cluster has nodes in the cloud {lost[0]}, for which clouds.yaml has no entry here. Add it.")


def for_controller(plan: Plan, wanted: bool) -> Values:
    """The shared values that the role `cloud_nodes` reads. Its secrets are put aside by name."""
    cluster, pools, files = plan.cluster, {}, []
    if not wanted:
        return {"cloud_runtime": None}
    for name, pool in plan.cloud_pools.items():
        assert pool.cloud
        cloud, own = cluster.site.clouds[pool.cloud], slices.for_cloud_node(plan, name)
        run.put("host", run.kit_host(name), own)
        pools[name] = {
            "cloud": pool.cloud,
            "flavour": _flavour(cluster, pool.cloud, plan.surveys[pool.cloud], pool.flavour or "")["id"],
            "image": _image(cluster),
            "nodes": fold(cluster.pool_nodes[name]),
            "static": pool.static,
            "shared": own["shared_paths"],
            "boot_seconds": cloud.boot_time,
            "answer_seconds": cloud.answer_time,
            "retry_seconds": cloud.retry_time,
        }
        files.append({"path": f"{places.SETTINGS}/kits/{name}.json", "secret": run.kit_host(name)})
    _keep_to_reach(pools)
    used = sorted({pool["cloud"] for pool in pools.values()})
    for name in used:
        files += _cloud_files(cluster, name)
    document = {
        "version": settings.VERSION,
        "controller": plan.slurm_addresses[cluster.controller],
        "clouds": used,
        "pools": pools,
    }
    files.append({"path": f"{places.SETTINGS}/plan.json", "content": json.dumps(document, indent=1)})
    code = [path for pattern in _CODE for path in sorted(PACKAGE.glob(pattern))]
    timeout = {key.lower(): value for key, value in cluster.site.slurm.items()}.get("prologepilogtimeout", "")
    return {
        "cloud_runtime": {
            "pools": list(pools),
            "kinds": sorted({plan.surveys[name].kind for name in used}),
            "files": [file | {"owner": "slurm", "mode": "0600"} for file in files],
            "code": [
                {"path": f"/usr/local/lib/tigon/tigon/{p.relative_to(PACKAGE)}", "content": p.read_text()} for p in code
            ],
            "port": places.JOIN_PORT,
            "await_seconds": max(int(timeout) - 10, 0) if timeout.isdigit() else 36_000,
        }
    }


def _keep_to_reach(pools: dict[str, Values]) -> None:
    """A run that leaves out the cloud, or takes nothing away, must not tell the reconciler otherwise."""
    before, reach = (run.get("run", "stored_record") or {}).get("cloud_pools", {}), run.get("run", "reach")
    for name in (before.keys() | pools.keys()) if reach["controller"] else ():
        old, new = before.get(name), pools.get(name)
        resized = bool(old and new and old["flavour"] != new["flavour"])
        shrunk = bool(old and (not new or set(expand(old["nodes"])) - set(expand(new["nodes"]))))
        if reach["limited"] and (resized or shrunk):
            raise Failed(f"The pool {name} shrinks or changes its flavour, which needs a run with no --limit.")
        if reach["cloudless"] and (resized or not old):
            raise Failed(f"The pool {name} is new or changes its flavour, which needs a run with the tag cloud.")
        if reach["cloudless"] and new:
            new["image"] = old["image"]
    given = {name: {key: pool[key] for key in ("flavour", "image", "nodes")} for name, pool in pools.items()}
    run.put("run", "cloud_pools", given if reach["controller"] else before)


def _cloud_files(cluster: Cluster, name: str) -> Iterator[dict[str, str]]:
    reached, place = access(name), f"{places.SETTINGS}/clouds/{name}"
    assert reached
    credentials = dict(reached.controllers)
    for key in ("cacert", "verify"):
        if isinstance(path := credentials.get(key), str):
            credentials[key] = f"{place}.pem"
            yield {"path": f"{place}.pem", "content": Path(path).expanduser().read_text()}
    run.put(
        "secret", f"cloud_{name}", json.dumps(clouds.settings(cluster, name, reached) | {"credentials": credentials})
    )
    yield {"path": f"{place}.json", "secret": f"cloud_{name}"}
