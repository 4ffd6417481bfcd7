"""The root tree of the lab's OpenStack, with its databases made and empty."""

import shutil
from pathlib import Path

import yaml

from tigon.base.programs import run
from tigon.base.share import share
from tigon.supply.mirrors import Mirror

from . import cache, tree
from .chroot import inside
from .recipe import digest


def build(mirror: Mirror | None) -> Path:
    """Needs root."""
    script = share() / "images/openstack/prepare.sh"
    wanted = yaml.safe_load((share() / "images/openstack.yml").read_text()) | {"mirror": mirror}
    packages = cache.trees() / f"openstack-packages-{digest(wanted, [])}"
    root = cache.trees() / f"openstack-{digest(wanted, [script])}"

    def prepare(made: Path) -> Path:
        shutil.copyfile(script, made / "tmp/prepare.sh")
        run(["unshare", "--net", *inside(made, ["sh", "/tmp/prepare.sh"])])
        tree.scrub(made)
        return made

    if not root.exists():
        cache.once(packages, "Installing OpenStack", lambda made: tree.plain_debian(wanted, made))
    return cache.once(root, "Making OpenStack's databases", prepare, packages)
