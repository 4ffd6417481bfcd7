"""Builds the images of the scenarios that are named, in that order, while an earlier scenario runs."""

import shutil
import sys
import tempfile

from tigon.base.root import as_root
from tigon.images import guests, netboot, openstack
from tigon.images.build import build
from tigon.images.recipe import recipe
from tigon.images.updates import Names
from tigon.inventory import offline

from .lab import INVENTORY, PROJECT

ROLES = [f"{PROJECT}/roles", f"{PROJECT}/molecule/roles"]


def prebuild(folder):
    source, names = offline.load([folder]), Names()
    cluster, lab = source.cluster, source.cluster.site.lab
    for name, wanted in guests.recipes(cluster, source.folder, source.files, ROLES).items():
        as_root(guests.build, recipe=(guest := names.of_guest(name, wanted)))
        names.note_guest(guest)
    node = names.of_node(recipe(cluster.site, source.files, ROLES, bool(cluster.group("monitor"))))
    with_disk = bool(lab.openstack or lab.virtual_instances or set(lab.virtual) - set(cluster.diskless))
    as_root(build, recipe=node, with_disk=with_disk)
    if cluster.diskless:
        as_root(netboot.build, recipe=node)
    names.note_node(node)
    if lab.openstack:
        as_root(openstack.build, mirror=None)


for scenario in sys.argv[1:]:
    with tempfile.TemporaryDirectory() as inventory:
        shutil.copytree(PROJECT / "molecule" / scenario / "cluster", inventory, dirs_exist_ok=True)
        shutil.copy(INVENTORY / "controller.yml", inventory)
        prebuild(inventory)
