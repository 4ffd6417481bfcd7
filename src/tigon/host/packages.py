"""Debian's packages, and bundles of software that unpack into a folder of their own."""

import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.programs import run

from .work import Entry

DPKG_STATUS = Path("/var/lib/dpkg/status")
BUNDLE_MARK = ".tigon-bundle"

# With systemd out of reach, a package cannot start its daemon before it is configured.
_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "SYSTEMD_OFFLINE": "1", "NEEDRESTART_SUSPEND": "1"}
_APT = ["apt-get", "--quiet", "--yes", "--no-install-recommends", "-oDPkg::Lock::Timeout=600"]
_APT += ["-oDPkg::Options::=--force-confold", "-oDPkg::Options::=--force-confdef", "-oDPkg::Use-Pty=0"]


def missing(names: Sequence[str]) -> list[str]:
    if not names:
        return []
    present = set()
    for line in run(["dpkg-query", "--show", "--showformat=${db:Status-Status},${Package},${Provides}\n"]).splitlines():
        status, *provided = line.split(",")
        if status == "installed":
            present |= {name.split()[0] for name in provided if name}
    return [name for name in dict.fromkeys(names) if name not in present]


def install(names: Sequence[str], replaces: Sequence[str], archive: str | None) -> None:
    """From an archive of .deb files that the control host sent, or else from the host's own sources."""
    if any(Path("/var/lib/dpkg/updates").iterdir()):
        run(["dpkg", "--force-confold", "--configure", "--pending"], env=_ENVIRONMENT)
    if not archive:
        run([*_APT, "update"], env=_ENVIRONMENT)
        _install(names, replaces)
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
        debs = sorted(map(str, Path(folder).iterdir()))
        offline = ["-oDir::Etc::SourceList=/dev/null", "-oDir::Etc::SourceParts=/dev/null", "-oAPT::Sandbox::User=root"]
        _install([*offline, *debs], replaces)


def _install(arguments: Sequence[str], replaces: Sequence[str]) -> None:
    foreseen = run([*_APT, "--simulate", "install", *arguments], env=_ENVIRONMENT)
    if lost := sorted(set(re.findall(r"^Remv (\S+)", foreseen, re.MULTILINE)) - set(replaces)):
        raise Failed(f"The packages that Tigon needs here conflict with {', '.join(lost)}. Nothing was installed.")
    run([*_APT, "install", *arguments], env=_ENVIRONMENT)


def missing_bundles(bundles: Iterable[Entry]) -> list[Entry]:
    def present(bundle: Entry) -> bool:
        mark = Path(bundle["prefix"], BUNDLE_MARK)
        return mark.is_file() and mark.read_text() == bundle["spec"]

    return [bundle for bundle in bundles if not present(bundle)]


def unpack(bundle: Entry, archive: str) -> None:
    prefix = Path(bundle["prefix"])
    draft = prefix.with_name(f".tigon-{prefix.name}")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    run(["tar", "--extract", "--no-same-owner", "--no-same-permissions", "--file", archive, "--directory", str(draft)])
    (draft / BUNDLE_MARK).write_text(bundle["spec"])
    if (prefix / BUNDLE_MARK).exists():
        shutil.rmtree(prefix)
    draft.rename(prefix)
