"""A log's bytes, a chunk of whole lines at a time, however it was packed or encoded."""

import bz2
import codecs
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from tigon.base.problems import BadInput

CHUNK = 16 * 2**20
LONGEST_LINE = 16 * 2**20

_PACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _blocks(file: io.BufferedReader) -> Iterator[bytes]:
    opener = next((opener for magic, opener in _PACKERS.items() if file.peek(8).startswith(magic)), None)
    source: IO[bytes] = opener(file) if opener else file
    try:
        block = source.read(max(CHUNK, 8))
        if block.startswith(_WORKBOOKS):
            raise BadInput("it is a workbook or a zip file. Save it as CSV, or unpack it.")
        wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if not wide and block[:1024].count(0) > len(block[:1024]) / 50:
            raise BadInput("it is not text.")
        decoder = codecs.getincrementaldecoder("utf-16")("replace")
        block = block.removeprefix(codecs.BOM_UTF8)
        while block:
            yield decoder.decode(block).encode() if wide else block
            block = source.read(CHUNK)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise BadInput(f"it is damaged or cut short: {error}") from None


def chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """Each ends with a Unix line end."""
    rest = b""
    for block in _blocks(file):
        if b"\r" not in block and not rest.endswith(b"\r") and (cut := block.rfind(b"\n") + 1):
            yield b"".join([rest, memoryview(block)[:cut]])  # the usual case, with one copy
            rest = block[cut:]
            continue
        text = rest + block
        last = b"\r" if text.endswith(b"\r") else b""  # whose other half may be in the next block
        text = text[: len(text) - len(last)].replace(b"\r\n", b"\n").replace(b"\r", b"\n") + last
        cut = text.rfind(b"\n") + 1
        # JSON may be one long line, and is not read by lines.
        if len(text) - cut > LONGEST_LINE and not text.lstrip()[:1].isalnum() and b'{"' in text[:4096]:
            cut = len(text)
        elif len(text) - cut > LONGEST_LINE:
            raise BadInput(f"it has a line of more than {LONGEST_LINE // 2**20} MiB.")
        if cut:
            yield text[:cut]
        rest = text[cut:]
    if rest := rest.rstrip(b"\r"):
        yield rest + b"\n"
