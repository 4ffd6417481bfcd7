"""Builds the parts of the node image that the cache lacks."""

import os
import platform
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.programs import require
from tigon.supply.debian import Supply

from . import cache, disk, layers, tree
from .recipe import Recipe


def build(recipe: Recipe, with_disk: bool, check: bool = False) -> dict[str, Any]:
    """Needs root. Returns where the image's parts are, and whether any had to be built."""
    base, root = cache.trees() / recipe["base"]["name"], cache.trees() / recipe["tree"]["name"]
    qcow2 = cache.images() / f"{recipe['disk']['name']}.qcow2"
    parts = {"base": base, "tree": root, "tree_packages": _listing(root), "base_packages": _listing(base)}
    if with_disk:
        parts |= {"disk": qcow2, "disk_packages": qcow2.with_suffix(".packages")}
    result = {"name": root.name, "changed": not all(path.exists() for path in parts.values())}
    result |= {name: str(path) for name, path in parts.items()}
    if check:
        return result
    for path in filter(Path.exists, parts.values()):
        os.utime(path)
    if not result["changed"]:
        return result
    if with_disk and not qcow2.exists():
        require(disk.TOOLS)
        if platform.machine() != "x86_64":
            raise Failed(f"The bootable disk is built only on x86-64, and this is {platform.machine()}.")

    cache.once(base, "Making plain Debian 13", lambda made: tree.plain_debian(recipe["base"], made))
    if not root.exists():
        _build_tree(recipe["tree"], base, root)
    for each in (base, root):
        if not _listing(each).exists():
            _listing(each).write_text(tree.package_list(each))
    if with_disk:
        if not parts["disk_packages"].exists():
            qcow2.unlink(missing_ok=True)
        cache.once(qcow2, f"Building the disk {qcow2.name}", lambda made: bootable([recipe["disk"]], made, qcow2), root)
    cache.forget_unused()
    return result


def _listing(root: Path) -> Path:
    return cache.images() / f"{root.name}.packages"


def _build_tree(stage: Recipe, base: Path, root: Path) -> None:
    def make(made: Path) -> Path:
        tree.apply_roles(stage, made)
        (made / "etc/tigon-image").write_text(root.name + "\n")
        return made

    packages = layers.stacked(base, stage["layers"], Supply.of(stage["software"]), stage.get("lists_since", 0))
    cache.once(root, f"Building the image {root.name}", make, packages)


def bootable(stages: list[Recipe], made: Path, qcow2: Path) -> Path:
    for stage in stages:
        tree.apply_roles(stage, made)
    qcow2.with_suffix(".packages").write_text(tree.package_list(made))
    disk.write(made, written := made.with_name("disk.qcow2"), made.parent)
    return written
