"""The root tree of the lab's OpenStack, with its databases made and empty."""

import os
import shutil
from pathlib import Path

import yaml

from tigon.programs import locked, run, say
from tigon.share import cache, share
from tigon.supply.mirrors import Mirror

from . import tree
from .build import draft
from .chroot import inside
from .recipe import digest


def build(mirror: Mirror | None) -> Path:
    """Needs root."""
    trees, files = cache() / "trees", share() / "images/openstack"
    wanted = yaml.safe_load((share() / "images/openstack.yml").read_text()) | {"mirror": mirror}
    packages = trees / f"openstack-packages-{digest(wanted, [])}"
    root = trees / f"openstack-{digest(wanted, [files / 'prepare.sh'])}"
    os.umask(0o022)
    with locked(cache() / "images"):
        trees.mkdir(mode=0o700, exist_ok=True)
        if not root.exists() and not packages.exists():
            say("Installing OpenStack")
            with draft(trees) as made:
                tree.plain_debian(wanted, made)
                made.rename(packages)
        if not root.exists():
            say("Making OpenStack's databases")
            with draft(trees, packages) as made:
                shutil.copyfile(files / "prepare.sh", made / "tmp/prepare.sh")
                run(["unshare", "--net", *inside(made, ["sh", "/tmp/prepare.sh"])])
                tree.scrub(made)
                made.rename(root)
        os.utime(root)
    return root
