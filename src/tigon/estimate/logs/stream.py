"""A log's text in UTF-8, a chunk of whole lines at a time."""

import io
from collections.abc import Iterator

from tigon.base.problems import BadInput
from tigon.inventory import packed
from tigon.inventory.text import decode_blocks

CHUNK = 16 * 2**20
LONGEST_LINE = 16 * 2**20

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _blocks(file: io.BufferedReader) -> Iterator[bytes]:
    try:
        for number, text in enumerate(decode_blocks(packed.blocks(file, CHUNK))):
            block = text.encode(errors="surrogateescape")
            if number == 0 and block.startswith(_WORKBOOKS):
                raise BadInput("it is a workbook or a zip file. Save it as CSV, or unpack it.")
            if number == 0 and block[:1024].count(0) > len(block[:1024]) / 50:
                raise BadInput("it is not text.")
            yield block
    except UnicodeError as error:
        raise BadInput(f"it is damaged or cut short: {error}") from None


def chunks(file: io.BufferedReader) -> Iterator[bytes]:
    """Each ends with a Unix line end."""
    rest = b""
    for block in _blocks(file):
        text = rest + block
        cut = text.rfind(b"\n") + 1
        if len(text) - cut > LONGEST_LINE:
            if text.lstrip()[:1].isalnum() or b'{"' not in text[:4096]:
                raise BadInput(f"it has a line of more than {LONGEST_LINE // 2**20} MiB.")
            cut = len(text)  # JSON may be one long line, and is not read by lines
        if cut:
            yield text[:cut]
        rest = text[cut:]
    if rest:
        yield rest + b"\n"
