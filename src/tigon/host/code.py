"""Unpacks Tigon's archive into a folder of its own for each version, and makes that the current one.

A VM job may run for weeks on the version that it began with. So a former version goes only after a reboot.
"""

import compileall
import hashlib
import os
import shutil
import sys
import time
import zipfile
from pathlib import Path

FOLDER = Path("/usr/local/lib/tigon")
RUN = str(FOLDER / "run")


def _version(folder: Path) -> Path:
    return folder / "versions" / hashlib.sha256((folder / "tigon.pyz").read_bytes()).hexdigest()[:16]


def _is_whole(folder: Path, version: Path) -> bool:
    with zipfile.ZipFile(folder / "tigon.pyz") as archive:
        return all(
            (version / name).is_file() and (version / name).read_bytes() == archive.read(name)
            for name in archive.namelist()
        )


def is_current(folder: Path) -> bool:
    version = _version(folder).resolve()
    return (folder / "run").resolve() == version / "__main__.py" and _is_whole(folder, version)


def _link(path: Path, target: Path) -> None:
    draft = path.with_name(f".{path.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(path)


def install(folder: Path, with_bytecode: bool, booted: float) -> None:
    os.umask(0o022)
    version, current = _version(folder), folder / "current"
    if not _is_whole(folder, version):
        with zipfile.ZipFile(folder / "tigon.pyz") as archive:
            archive.extractall(version)
    (version / "__main__.py").chmod(0o755)
    if with_bytecode:
        compileall.compile_dir(version, quiet=1, force=True)
    if current.exists():
        current.touch()  # the time until which it was in use
    _link(current, version.relative_to(folder))
    _link(folder / "run", Path("current/__main__.py"))
    for former in version.parent.iterdir():
        if former != version and former.stat().st_mtime < booted:
            shutil.rmtree(former)


if __name__ == "__main__":
    if sys.argv[1] == "check":
        sys.exit(None if is_current(FOLDER) else f"{FOLDER}/current differs from the archive beside it")
    install(FOLDER, "--bytecode" in sys.argv, time.time() - time.clock_gettime(time.CLOCK_BOOTTIME))
