"""Builds what the cache lacks. Each part gets its name only when it is complete, so a crash leaves no half image."""

import contextlib
import os
import platform
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tigon.programs import Failed, locked, require, run, say
from tigon.share import cache

from . import disk, tree
from .recipe import Recipe

_UNUSED_DAYS = 30


def build(recipe: Recipe, with_disk: bool, check: bool = False) -> dict[str, Any]:
    """Needs root. Returns where the image's parts are, and whether any had to be built."""
    # A tree holds setuid programs that will not be patched, so only root may reach it.
    trees, images = cache() / "trees", cache() / "images"
    base, root = trees / recipe["base"]["name"], trees / recipe["tree"]["name"]
    qcow2 = images / f"{recipe['disk']['name']}.qcow2"
    parts = {"base": base, "tree": root, "tree_packages": images / f"{root.name}.packages"}
    parts["base_packages"] = images / f"{base.name}.packages"
    if with_disk:
        parts |= {"disk": qcow2, "disk_packages": qcow2.with_suffix(".packages")}
    result = {"name": root.name, "changed": not all(path.exists() for path in parts.values())}
    result |= {name: str(path) for name, path in parts.items()}
    if check:
        return result
    for path in filter(Path.exists, parts.values()):
        os.utime(path)
    if not result["changed"]:  # without waiting for another image's build
        return result
    if with_disk and not qcow2.exists():
        require(disk.TOOLS)
        if platform.machine() != "x86_64":
            raise Failed(f"The bootable disk is built only on x86-64, and this is {platform.machine()}.")

    os.umask(0o022)
    with locked(images):
        trees.mkdir(mode=0o700, exist_ok=True)
        if not base.exists():
            say("Making plain Debian 13")
            with draft(trees) as made:
                tree.plain_debian(recipe["base"], made)
                made.rename(base)
        if not parts["base_packages"].exists():
            parts["base_packages"].write_text(tree.package_list(base))
        if not root.exists():
            say(f"Building the image {root.name}")
            with draft(trees, base) as made:
                tree.apply_roles(recipe["tree"], made)
                (made / "etc/tigon-image").write_text(root.name + "\n")
                made.rename(root)
        if not parts["tree_packages"].exists():
            parts["tree_packages"].write_text(tree.package_list(root))
        if with_disk and not (qcow2.exists() and parts["disk_packages"].exists()):
            say(f"Building the disk {qcow2.name}")
            with draft(trees, root) as made:
                tree.apply_roles(recipe["disk"], made)
                parts["disk_packages"].write_text(tree.package_list(made))
                disk.write(made, made.with_name("disk.qcow2"), made.parent)
                made.with_name("disk.qcow2").rename(qcow2)
        _forget_unused([*trees.iterdir(), *images.iterdir()])
    return result


@contextlib.contextmanager
def draft(trees: Path, copy_of: Path | None = None) -> Iterator[Path]:
    work = trees / "draft"
    run(["rm", "-rf", "--one-file-system", work])
    work.mkdir()
    try:
        if copy_of:
            run(["cp", "--archive", "--reflink=auto", copy_of, work / "root"])
        yield work / "root"
    finally:
        run(["rm", "-rf", "--one-file-system", work])


def _forget_unused(paths: list[Path]) -> None:
    """A lab that stands on an image leaves a link to itself under `in-use`."""
    used = {link.name.partition("@")[0] for link in cache().glob("in-use/*") if link.exists()}
    for path in paths:
        if path.name not in used and time.time() - path.stat().st_mtime > _UNUSED_DAYS * 86_400:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
