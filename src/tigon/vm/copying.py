"""Writing large files from inside a job, whose memory is nearly all the guest's."""

import os
from pathlib import Path
from typing import IO

_BLOCK, _HELD = 2**20, 32


def write_through(source: IO[bytes], path: Path) -> int:
    """Pages that are not yet on disk count as the job's, so it keeps few. Zeros become holes. Returns the size."""
    with path.open("wb") as file:
        while _write_some(source, file):
            file.flush()
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        file.truncate()
        os.fsync(file.fileno())
        return file.tell()


def _write_some(source: IO[bytes], file: IO[bytes]) -> int:
    for count in range(_HELD):
        if not (block := source.read(_BLOCK)):
            return count
        file.seek(len(block), os.SEEK_CUR) if block == bytes(len(block)) else file.write(block)
    return _HELD
