"""The names that a run's images have, with Debian's updates taken into account."""

import shutil
from typing import Any

from tigon.images import guests
from tigon.images.recipe import recipe, software
from tigon.images.updates import Names
from tigon.inventory.source import Source
from tigon.inventory.store import Store
from tigon.supply.debian import Supply

from . import run


def name_all(source: Source, store: Store, roles_path: list[str], whole: bool, check_mode: bool) -> list[str]:
    """Returns warnings. Only a `whole` run, with no limit or tags, looks for updates."""
    cluster, site = source.cluster, source.cluster.site
    if site.software.mirror and site.software.through == "control" and shutil.which("apt-get"):
        Supply.of(software(site, source.files)).require_security()
    run.put("run", "takes_updates", whole)
    run.put("shared", "image", recipe(site, source.files, roles_path, bool(cluster.group("monitor"))))
    names = Names(store, asks=whole, writes=not check_mode)
    booted = any(pool.from_image for pool in site.pools.values()) or any(c.servers for c in site.clouds.values())
    if booted or "node" in site.images:
        node_image(names)
    wanted = guests.recipes(cluster, source.folder, source.files, roles_path)
    run.put("run", "vm_images", {name: names.of_guest(name, each) for name, each in wanted.items()})
    return names.notes


def node_image(names: Names) -> dict[str, Any]:
    """A cluster that boots no image does not ask the mirror about it, until a playbook builds it."""
    image: dict[str, Any] = run.get("shared", "image")
    if "edition" not in image["tree"]:
        run.put("shared", "image", image := names.of_node(image))
    return image
