"""Writing a file whole or not at all, and locks."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

Owner = tuple[int, int]
_OURSELVES = (-1, -1)


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600, owner: Owner = _OURSELVES, sync: bool = True) -> Iterator[IO[bytes]]:
    """A draft, which takes the file's place unless the block fails. Without `sync`, a power cut may leave it empty."""
    draft = path.with_name(f".tigon-{os.urandom(8).hex()}.new")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            if owner != _OURSELVES:
                os.fchown(file.fileno(), *owner)
            yield file
            file.flush()
            os.fchmod(file.fileno(), mode)
            if sync:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write(path: Path, data: str | bytes, mode: int = 0o600, owner: Owner = _OURSELVES, sync: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, mode, owner, sync) as file:
        file.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)


@contextlib.contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """One process at a time holds a folder, or a file that is made if need be. The lock ends with its holder.

    Without `wait`, it raises BlockingIOError while another has it.
    """
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def working_in(folder: Path) -> contextlib.AbstractContextManager[None]:
    """Makes a folder, and holds its lock."""
    folder.mkdir(parents=True, exist_ok=True)
    return locked(folder)
