"""Where Tigon's own files are."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent


def share() -> Path:
    """The folder with the roles and playbooks: inside an installed wheel, or the checkout itself."""
    return PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parent.parent


def cache() -> Path:
    """Downloads and images. It is safe to delete while no lab is up."""
    if chosen := os.environ.get("TIGON_CACHE"):
        return Path(chosen).resolve()
    if os.geteuid() == 0:
        return root_cache()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tigon"


def root_cache() -> Path:
    """The cache that images are built in, whoever asks for them."""
    return Path(os.environ.get("TIGON_CACHE") or "/var/cache/tigon").resolve()
