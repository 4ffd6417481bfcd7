"""Frames on the serial port between a guest and its host. Channel 0 has JSON, and an empty frame ends any other."""

import json
import struct
from collections.abc import Callable, Iterator
from typing import Any

PORT = "org.tigon.agent"
CHUNK = 2**17
JOB = 2  # a process has two channels: its number for input and output, and the next for errors

_HEAD = struct.Struct("!II")


def frame(channel: int, data: bytes) -> bytes:
    return _HEAD.pack(channel, len(data)) + data


def message(**values: Any) -> bytes:
    return frame(0, json.dumps(values).encode())


def frames(read: Callable[[int], bytes], longest: int) -> Iterator[tuple[int, bytes]]:
    """Until `read` gives nothing."""
    held = bytearray()
    while True:
        while len(held) >= _HEAD.size:
            channel, length = _HEAD.unpack_from(held)
            if length > longest:
                raise ValueError(f"a frame of {length} bytes")
            end = _HEAD.size + length
            if len(held) < end:
                break
            yield channel, bytes(held[_HEAD.size : end])
            del held[:end]
        more = read(CHUNK)
        if not more:
            return
        held += more
