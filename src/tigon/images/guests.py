"""The operator's images for VM jobs: what goes into each, and building those that the cache lacks."""

import functools
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from tigon.base.programs import require
from tigon.base.share import PACKAGE, cache, share
from tigon.host.disks import header
from tigon.inventory.roles import find_role
from tigon.site.cluster import Cluster
from tigon.site.schema.site import Site
from tigon.site.schema.vms import SERVICES_FOLDER, Image, Service

from . import disk, tree
from .build import bootable
from .cache import once
from .recipe import Recipe, digest, installing, mirror, software


def recipes(cluster: Cluster, folder: Path, files: Mapping[str, bytes], roles_path: Iterable[str]) -> dict[str, Recipe]:
    """Each has an `id` that stands for its content."""
    return {
        name: _given(folder / image.file) if image.file else _built(cluster, name, image, files, roles_path)
        for name, image in cluster.vm_images.items()
    }


def services(site: Site) -> dict[str, Service]:
    return _shipped_services() | site.vm.services


@functools.cache
def _shipped_services() -> dict[str, Service]:
    ours = yaml.safe_load((share() / "images/services.yml").read_text())
    return {name: Service.model_validate(recipe) for name, recipe in ours.items()}


def _for_services(site: Site, image: Image) -> dict[str, Any]:
    wanted = {name: services(site)[name] for name in sorted(image.services)}
    return {
        "packages": sorted({package for each in wanted.values() for package in each.packages}),
        "bundles": [{"spec": s.conda, "prefix": f"{SERVICES_FOLDER}/{name}"} for name, s in wanted.items() if s.conda],
    }


def _built(cluster: Cluster, name: str, image: Image, files: Mapping[str, bytes], roles_path: Iterable[str]) -> Recipe:
    site, system = cluster.site, image.base or name
    ours = yaml.safe_load((share() / "images/guest.yml").read_text())
    site_roles = [find_role(f"cluster_images.{name}.roles", role, roles_path) for role in image.roles]
    base = {
        "suite": ours["suites"][system],
        "packages": [*ours["packages"], *(ours["hpl"] if site.vm.verify_hpl else [])],
        "mirror": mirror(site),
        "revision": image.revision,
    }
    stage: dict[str, Any] = {
        # The control host's store of packages, and the site's repositories, are for the nodes' release.
        "software": software(site, files) | {"through": "control" if system == "debian13" else "host"},
        "roles": ours["roles"] + (["nvidia"] if image.nvidia else []),
        "datasources": ["NoCloud"],
    }
    if image.services:  # first, while the tree can still resolve names
        stage |= {"roles": ["vm_services", *stage["roles"]], "services": _for_services(site, image)}
    own = {"roles": [], "packages": image.packages, "site_roles": list(map(str, site_roles))}
    code = [PACKAGE / "images/tree.py", PACKAGE / "images/disk.py", *installing(stage["roles"]), *site_roles]
    return {
        "id": f"{system}-{digest([base, stage, image.packages], code)}",
        "format": "qcow2",
        "base": base,
        # The site's part comes first, while the tree can still resolve names.
        "stages": [*([stage | own] if image.packages or site_roles else []), stage],
    }


def _given(file: Path) -> Recipe:
    """A large file is read again only when it has changed."""
    status = file.stat()
    known = json.dumps([str(file.resolve()), status.st_ino, status.st_size, status.st_ctime_ns])
    note = cache() / "digests" / hashlib.sha256(known.encode()).hexdigest()
    with file.open("rb") as content:
        if not (note.exists() and note.stat().st_size):
            note.parent.mkdir(parents=True, exist_ok=True)
            note.write_text(hashlib.file_digest(content, "sha256").hexdigest()[:24])
        return {"id": f"file-{note.read_text()}", "format": header(content.fileno()).format, "file": str(file)}


def build(recipe: Recipe) -> dict[str, Any]:
    """Needs root."""
    qcow2 = cache() / "images" / f"{recipe['id']}.qcow2"
    if changed := not qcow2.exists():
        require(disk.TOOLS)

    def make(made: Path) -> Path:
        return bootable(recipe["stages"], tree.plain_debian(recipe["base"], made), qcow2)

    return {"changed": changed, "file": str(once(qcow2, f"Building the image {recipe['id']}", make))}
