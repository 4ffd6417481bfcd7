"""The text of a file that a person has saved."""

import io
from collections.abc import Iterable, Iterator

import webencodings


def decode(data: bytes) -> str:
    """UTF-8, or what a byte order mark names, with Unix line ends. Other bytes come back when it is encoded."""
    return "".join(decode_blocks([data]))


def decode_blocks(blocks: Iterable[bytes]) -> Iterator[str]:
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    yield from map(line_ends.decode, webencodings.iter_decode(blocks, "utf-8", "surrogateescape")[0])
    yield line_ends.decode("", final=True)
