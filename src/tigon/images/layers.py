"""Trees with packages and nothing else. Images share them, so a change to a role's files installs nothing again.

A layer is named by the exact files that apt chooses for it, so an update makes a new one.
"""

import functools
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from tigon.base.programs import run, shell_script
from tigon.supply.debian import Supply

from . import cache, tree
from .chroot import inside
from .recipe import digest

_INSTALL = shell_script(__package__, "install-debs.sh")


def stacked(root: Path, layers: Iterable[Sequence[str]], supply: Supply, since: float) -> Path:
    """Needs root. The tree that has these packages on top of `root`, by package lists no older than `since`."""
    for packages in layers:
        if files := supply.download(packages, (root / "var/lib/dpkg/status").read_text(), since):
            target = cache.trees() / f"layer-{digest([root.name, supply.folder.name, sorted(files)], [])}"
            install = functools.partial(_install, [supply.debs / file for file in files])
            root = cache.once(target, f"Installing {len(files)} packages, for {', '.join(packages)}", install, root)
    return root


def _install(debs: Sequence[Path], root: Path) -> Path:
    for deb in debs:
        shutil.copyfile(deb, root / "var/tmp" / deb.name.replace("%", "_"))
    run(inside(root, ["sh", "-ec", _INSTALL]))
    tree.scrub(root)
    return root
