"""All that goes into an image. Its name is a digest of that, so the same recipe is never built twice."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from tigon.base.share import PACKAGE, share
from tigon.inventory.roles import find_role
from tigon.site.plan import lab_network
from tigon.site.schema.clouds import USUAL_METADATA
from tigon.site.schema.site import Site
from tigon.site.schema.vms import Image
from tigon.supply.debian import Repository
from tigon.supply.mirrors import DEBIAN, Mirror

Recipe = dict[str, Any]  # plain data, since it crosses sudo

_DATASOURCES = {"aws": "Ec2", "gce": "GCE"}
_NOT_IN_IMAGES = ("templates", "meta", "defaults", "main.yml", "configure.yml")


def mirror(site: Site) -> Mirror | None:
    main, security = site.software.mirror, site.software.security_mirror
    return Mirror(main=main or DEBIAN, security=security) if main or security else None


def software(site: Site, files: Mapping[str, bytes]) -> dict[str, Any]:
    """Where packages come from."""
    repositories = [
        Repository(name, r.url, r.suite, r.components, files[r.key].hex())
        for name, r in site.software.repositories.items()
    ]
    return {"mirror": mirror(site), "repositories": list(map(asdict, repositories))}


def recipe(site: Site, files: Mapping[str, bytes], roles_path: Iterable[str], monitored: bool = False) -> Recipe:
    ours = yaml.safe_load((share() / "images/node.yml").read_text())
    image = site.images.get("node", Image())
    sources = software(site, files)
    site_roles = [find_role("cluster_images.node.roles", name, roles_path) for name in image.roles]
    base = {"packages": ours["base"], "mirror": mirror(site), "revision": image.revision}
    base["name"] = "debian-" + digest(base, [PACKAGE / "images/tree.py"])
    groups = [ours["roles"]]
    if any(pool.hypervisor for pool in site.pools.values()):
        groups.append(ours["hypervisor"])
    if any(pool.netboot for pool in site.pools.values()):
        groups.append(ours["netboot"])
    if monitored:
        groups.append(ours["monitored"])
    roles = [role for group in groups for role in group]
    tree = {
        "software": sources,
        "layers": [[package for role in group for package in _listed(role, f"{role}_packages")] for group in groups],
        "roles": roles,
        "packages": [*site.software.packages, *image.packages, *_for_kits(site)],
    }
    code = [share() / "playbooks/image_roles.yml", PACKAGE / "host", PACKAGE / "base/files.py"]
    tree["name"] = "node-" + digest([base, tree], [*code, *installing(roles), *site_roles])
    services = _metadata_services(site)
    nvidia = ours["disk"]["nvidia"] if image.nvidia else []
    disk = {
        "software": sources,
        "roles": ours["disk"]["roles"] + nvidia,
        "datasources": image.datasources or [*ours["disk"]["datasources"], *(_DATASOURCES[kind] for kind in services)],
        "metadata": _metadata(services),
        "bought": bool(services),
    }
    disk["name"] = "node-" + digest([tree, disk], [PACKAGE / "images/disk.py", *installing(disk["roles"])])
    net = {"software": sources, "roles": ours["net"] + nvidia}
    net["name"] = f"{tree['name']}-net{digest(net, [PACKAGE / 'images/netboot.py', *installing(net['roles'])])[:6]}"
    return {"base": base, "tree": tree | {"site_roles": list(map(str, site_roles))}, "disk": disk, "net": net}


def _metadata_services(site: Site) -> dict[str, str]:
    """For each kind of cloud that sells. A disk that a lab boots must never look for any but the lab's."""
    clouds = (site.clouds[pool.cloud] for pool in site.pools.values() if pool.cloud and pool.market)
    urls: dict[str, str] = {cloud.kind: cloud.metadata_url for cloud in sorted(clouds, key=lambda cloud: cloud.kind)}
    if site.lab.virtual_instances:
        return {kind: lab_network.stand_in_url(site, kind) for kind in urls}
    return {} if site.lab.only or site.lab.virtual or site.lab.openstack else urls


def _metadata(services: Mapping[str, str]) -> dict[str, Any]:
    """cloud-init's settings for those that are not at the usual address."""
    moved = {kind: url.rstrip("/") for kind, url in services.items() if url != USUAL_METADATA}
    return {
        _DATASOURCES[kind]: {"metadata_urls": [url]}
        if kind == "aws"
        else {"metadata_url": f"{url}/computeMetadata/v1/"}
        for kind, url in moved.items()
    }


def _listed(role: str, key: str) -> Any:
    return yaml.safe_load((share() / "roles" / role / "vars/debian13.yml").read_text())[key]


def _for_kits(site: Site) -> list[str]:
    """What a run would install on a host. A node that gets a kit must find it in its image."""
    packages = set()
    for name, pool in ((name, pool) for name, pool in site.pools.items() if pool.from_image):
        packages |= {*pool.packages, *(_listed("mpi", "mpi_rdma_packages") if pool.rdma else ())}
        packages |= {*(_listed("directory", "directory_packages") if site.directory else ())}
        packages |= {*(_listed("market_node", "market_node_data_packages") if pool.market and pool.market.data else ())}
        for fs in (fs for fs in site.filesystems.values() if fs.pools is None or name in fs.pools):
            usual = [] if fs.type == "nfs" else _listed("filesystems", "filesystems_clients")[fs.type]
            packages |= {*(usual if fs.packages is None else fs.packages)}
    return sorted(packages)


def installing(roles: Iterable[str]) -> list[Path]:
    """The parts of our roles that an image is made from."""
    folders = [share() / "roles" / role for role in roles]
    return [f for role in folders for f in _files(role) if not set(f.relative_to(role).parts) & set(_NOT_IN_IMAGES)]


def _files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(f for f in path.rglob("*") if f.is_file() and not {"__pycache__", ".git"} & set(f.parts))


def digest(values: object, paths: Iterable[Path]) -> str:
    contents = [
        (str(file.relative_to(path.parent)), hashlib.sha256(file.read_bytes()).hexdigest())
        for path in paths
        for file in _files(path)
    ]
    return hashlib.sha256(json.dumps([values, contents], sort_keys=True).encode()).hexdigest()[:12]
