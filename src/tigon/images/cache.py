"""Where images are kept. Each part gets its name only when it is complete, so a crash leaves no half image."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from tigon.base.files import working_in
from tigon.base.programs import run, say
from tigon.base.share import cache
from tigon.base.timing import timed

_UNUSED_DAYS = 30


def trees() -> Path:
    return cache() / "trees"


def images() -> Path:
    return cache() / "images"


def once(target: Path, doing: str, make: Callable[[Path], Path], copy_of: Path | None = None) -> Path:
    """Needs root. `make` gets the place of a root tree, and returns what is to become `target`: that, or beside it."""
    if not target.exists():
        os.umask(0o022)
        images().mkdir(parents=True, exist_ok=True)
        # A tree holds setuid programs that will not be patched, so only root may reach it.
        trees().mkdir(mode=0o700, exist_ok=True)
        with working_in(lock := trees() / f"draft-{target.name}"):
            if not target.exists():
                say(doing)
                began = time.monotonic()
                with timed("images", target.name):
                    _make(lock / "work", make, copy_of, target)
                say(f"  Done in {time.monotonic() - began:.0f} s")
    os.utime(target)
    return target


def _make(work: Path, make: Callable[[Path], Path], copy_of: Path | None, target: Path) -> None:
    remove(work)
    work.mkdir()
    try:
        if copy_of:
            run(["cp", "--archive", "--reflink=auto", copy_of, work / "root"])
        make(work / "root").rename(target)
    finally:
        remove(work)


def remove(path: Path) -> None:
    run(["rm", "-rf", "--one-file-system", path])


def forget_unused() -> None:
    """A lab that stands on an image leaves a link to itself under `in-use`."""
    used = {link.name.partition("@")[0] for link in cache().glob("in-use/*") if link.exists()}
    for path in [*trees().iterdir(), *images().iterdir()]:
        if path.name not in used and time.time() - path.stat().st_mtime > _UNUSED_DAYS * 86_400:
            remove(path)
