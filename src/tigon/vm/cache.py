"""A node's images and templates. Only the user tigon-vm writes them, so no job can change what another boots."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tigon.base.files import locked

FOLDER = Path("/var/cache/tigon-vm")


def hold(entry: Path) -> bool:
    """Whether it is there. If so, it stays for as long as this process does."""
    try:
        lock = os.open(entry / "lock", os.O_RDONLY)
        fcntl.lockf(lock, fcntl.LOCK_SH)  # only a writer can take the other kind, so no user can block this
        os.utime(entry / "used")
    except FileNotFoundError:
        return False
    return True


def _turn(entry: Path, wait: bool = True) -> contextlib.AbstractContextManager[None]:
    return locked(entry.with_name(f".{entry.name}.turn"), wait)


def ensure(entry: Path, make: Callable[[Path], None]) -> None:
    """Of several processes that want the same entry, one makes it and the others wait."""
    with _turn(entry):
        if hold(entry):
            return
        draft = entry.with_name(f".{entry.name}.draft")
        for remains in (draft, entry):
            shutil.rmtree(remains, ignore_errors=True)
        draft.mkdir()
        try:
            make(draft)
            (draft / "lock").touch()
            os.mkfifo(draft / "used")  # anyone may set its time, and no one can fill it
            for path in draft.iterdir():
                path.chmod(0o666 if path.is_fifo() else 0o644)
                if path.is_file():  # or a power cut could leave half an image under its name
                    with path.open("rb") as file:
                        os.fsync(file)
            draft.chmod(0o755)
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        hold(entry)


def _size(entry: Path) -> int:
    try:
        return sum(path.stat().st_blocks * 512 for path in entry.iterdir())
    except FileNotFoundError:
        return 0


def _used(entry: Path) -> float:
    try:
        return (entry / "used").stat().st_mtime
    except FileNotFoundError:
        return 0


def trim(folder: Path, limit: int, keep: set[Path]) -> None:
    """Removes what was used longest ago, until the rest fits. What a VM stands on stays."""
    for draft in folder.glob(".*.draft"):  # of a service that was killed
        with contextlib.suppress(BlockingIOError), _turn(draft.with_name(draft.stem[1:]), wait=False):
            shutil.rmtree(draft, ignore_errors=True)
    sizes = {entry: _size(entry) for entry in folder.iterdir() if entry.is_dir()}
    excess = sum(sizes.values()) - limit
    for entry in sorted((each for each in sizes.keys() - keep if not each.name.startswith(".")), key=_used):
        if excess <= 0:
            return
        with contextlib.suppress(OSError), _turn(entry, wait=False), (entry / "lock").open("a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (entry / "used").unlink(missing_ok=True)
            shutil.rmtree(entry)
            excess -= sizes[entry]
