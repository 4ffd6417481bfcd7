"""The files that a node boots over the network: the root tree with a kernel, packed to run from memory."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tigon.base.programs import require, run

from . import cache, tree
from .build import build as build_tree
from .recipe import Recipe

FILES = ("vmlinuz", "initrd.img", "root.squashfs")


def build(recipe: Recipe) -> dict[str, Any]:
    """Needs root."""
    folder, root = cache.images() / recipe["net"]["name"], None
    if changed := not folder.exists():
        require({"mksquashfs": "squashfs-tools"})
        root = Path(build_tree(recipe, with_disk=False)["tree"])
    cache.once(
        folder, f"Building {folder.name}, to boot over the network", lambda made: _make(recipe["net"], made), root
    )
    return {"changed": changed}


def _make(stage: Recipe, made: Path) -> Path:
    tree.apply_roles(stage, made)
    (files := made.with_name("files")).mkdir()
    (files / "packages").write_text(tree.package_list(made))
    for name in FILES[:2]:
        shutil.copyfile(max((made / "boot").glob(f"{name}-*")), files / name)
    packing = ["-comp", "zstd", "-Xcompression-level", "6", "-quiet", "-no-progress", "-wildcards", "-e", "boot/*"]
    run(["mksquashfs", made, files / FILES[2], *packing])
    return files


def in_cache(names: Sequence[str]) -> dict[str, str]:
    """From each file's place beneath the boot service's folder to its place here."""

    def found() -> Iterator[Path]:
        for folder in filter(Path.exists, (cache.images() / name for name in names)):
            yield from (folder / file for file in FILES)

    return {f"{path.parent.name}/{path.name}": str(path) for path in found()}
