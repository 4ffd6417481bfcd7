"""A folder of backups that never fills its disk. As a program, it receives the controller's copy of one."""

import hashlib
import io
import os
import re
import shutil
import socket
import sys
from pathlib import Path
from typing import IO, Any

ROOT = Path("/var/backups/tigon")
CHUNK = 2**20
_NAME = re.compile(r".+-\d{8}T\d{6}Z\.tar\.age")
_MOST_RESERVE, _FEWEST = 5 * 2**30, 2
_SIZES_TO_TAKE_ONE = 3  # its parts, the file, and growth


class Refused(OSError):
    pass


def spare(folder: Path) -> int:
    """The bytes that may be written there. A tenth of the file system stays free, or 5 GiB of a large one."""
    disk = shutil.disk_usage(folder)
    return disk.free - min(disk.total // 10, _MOST_RESERVE)


class Sparing(io.RawIOBase):
    """Writes to a file in the folder while there is space to spare. Others may be writing too, so it asks each time."""

    def __init__(self, file: IO[bytes], folder: Path) -> None:
        self.file, self.folder = file, folder

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if spare(self.folder) < len(data):
            raise Refused(f"A backup would leave too little space in {self.folder} on {socket.gethostname()}.")
        return self.file.write(data)


def ready(folder: Path) -> Path:
    """The path for a draft. One that was left by a crash is written over."""
    folder.mkdir(0o700, parents=True, exist_ok=True)
    (draft := folder / ".draft").unlink(missing_ok=True)
    draft.touch(0o600)
    return draft


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def accept(draft: Path, name: str, keep: int) -> None:
    """Names a draft that has been verified. Only then do older backups go.

    Fewer than `keep` stay if they would take over a tenth of the file system, or leave no room for the next.
    """
    folder = draft.parent
    _sync(draft)
    draft.replace(folder / name)
    _sync(folder)
    older = sorted(path for path in folder.iterdir() if _NAME.fullmatch(path.name) and path.name != name)
    size, share = (folder / name).stat().st_size, shutil.disk_usage(folder).total // 10
    while older:
        taken = size + sum(path.stat().st_size for path in older)
        crowded = taken > share or spare(folder) < _SIZES_TO_TAKE_ONE * size
        if len(older) < keep and not (crowded and len(older) >= _FEWEST):
            break
        older.pop(0).unlink()


def receive(stream: IO[bytes], path: Path, sha256: str, keep: int) -> None:
    draft = ready(path.parent)
    try:
        with draft.open("wb") as file:
            shutil.copyfileobj(stream, Sparing(file, path.parent), CHUNK)
        if digest(draft) != sha256:
            raise Refused(f"The copy of {path.name} on {socket.gethostname()} differs from the backup.")
        accept(draft, path.name, keep)
    finally:
        draft.unlink(missing_ok=True)


if __name__ == "__main__":
    try:
        receive(sys.stdin.buffer, Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    except OSError as error:
        sys.exit(str(error))
