"""Tigon's code for hosts, as one archive that Python can run: `python3 tigon.pyz MODULE ARGUMENTS`."""

import io
import zipfile
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path

import hostlist

from .share import PACKAGE

_WHOLE = (
    "base",
    "clouds",
    "controller",
    "elastic",
    "failover",
    "host",
    "kit",
    "monitoring",
    "netboot",
    "pilots",
    "portal",
    "realtime",
    "rollout",
    "slurm",
    "spot",
    "vm",
)
_PARTS = ("__init__.py", "site/__init__.py", "site/overhead.py", "site/slurm_settings.py")
_ON_THE_CONTROL_HOST = ("slurm/config/*", "spot/offline/*", "elastic/check.py", "clouds/*preflight.py", "*/routing.py")
_KINDS = (".py", ".sh", ".html", ".css", ".js", ".svg")


def contents() -> dict[str, bytes]:
    """The same on the control host, and on a host that has unpacked the archive."""
    paths = [path for name in _WHOLE for path in (PACKAGE / name).rglob("*") if path.suffix in _KINDS]
    names = [*_PARTS, *(str(path.relative_to(PACKAGE)) for path in paths)]
    needed = (name for name in names if not any(fnmatch(name, pattern) for pattern in _ON_THE_CONTROL_HOST))
    ours = {f"tigon/{name}": (PACKAGE / name).read_bytes() for name in needed}
    return ours | {"__main__.py": ours["tigon/base/launcher.py"], "hostlist.py": Path(hostlist.__file__).read_bytes()}


def archive(files: Mapping[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    """Unless it is compressed, every machine makes the same bytes of the same files."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as target:
        for name in sorted(files):
            target.writestr(zipfile.ZipInfo(name), files[name], compression, compresslevel=1)
    return packed.getvalue()
