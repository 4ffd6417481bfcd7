"""The bytes of a file that may be compressed."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from xopen import xopen

from tigon.base.problems import BadInput


def opened(path: Path) -> io.BufferedReader:
    """Without its name, since a browser may unpack a download and leave it called .gz."""
    return os.fdopen(os.open(path, os.O_RDONLY), "rb")


def blocks(file: io.BufferedReader, size: int) -> Iterator[bytes]:
    try:
        source = xopen(file, "rb", threads=0)
        while block := source.read(size):
            yield block
    except Exception as error:  # each library of xopen's has errors of its own
        raise BadInput(f"it is damaged or cut short: {error}") from None
