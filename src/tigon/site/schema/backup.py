"""The keys of backups: whom they are encrypted to, how often they are taken, and where their copies go."""

import base64
import re
import struct
from typing import Annotated

from pydantic import BeforeValidator, Field

from .fields import Lines, Name, Positive, Seconds, Section, one_line

USABLE = "an Ed25519 key, an RSA key of 2048 to 4096 bits, or age's own kind (age1...)"
_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BECH32_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)


def _has_checksum(key: str) -> bool:
    check = 1
    for value in [*(ord(c) >> 5 for c in "age"), 0, *(ord(c) & 31 for c in "age"), *map(_BECH32.index, key[4:])]:
        top, check = check >> 25, (check & 0x1FFFFFF) << 5 ^ value
        for bit, term in enumerate(_BECH32_GENERATOR):
            if top >> bit & 1:
                check ^= term
    return check == 1


def _fields(blob: bytes) -> list[bytes]:
    found = []
    while blob:
        (size,) = struct.unpack_from(">I", blob)
        if len(blob) < 4 + size:
            raise ValueError("cut short")
        found.append(blob[4 : 4 + size])
        blob = blob[4 + size :]
    return found


def recipient(line: str) -> str | None:
    """The public key without its comment, if both age and pyrage can encrypt to it."""
    if re.fullmatch(f"age1[{_BECH32}]{{58}}", line):
        return line if _has_checksum(line) else None
    try:
        kind, text = line.split()[:2]
        fields = _fields(base64.b64decode(text, validate=True))
    except (ValueError, struct.error):
        return None
    match kind, fields:
        case "ssh-ed25519", [b"ssh-ed25519", point] if len(point) == 32:
            return f"{kind} {text}"
        case "ssh-rsa", [b"ssh-rsa", _, modulus] if 2048 <= int.from_bytes(modulus).bit_length() <= 4096:
            return f"{kind} {text}"
    return None


def _recipient(value: object) -> str:
    if isinstance(value, str) and re.search("PRIVATE KEY|AGE-SECRET-KEY", value):
        raise ValueError("is a private key. Give the public one.")
    if not (key := recipient(one_line(value.strip() if isinstance(value, str) else value))):
        raise ValueError(f"is no public key that age takes. Give {USABLE}.")
    return key


class Backup(Section):
    recipients: Lines[Annotated[str, BeforeValidator(_recipient)]] = Field(default=[])
    """The public keys, SSH's or age's, that can open a backup. Unless given, the operators' keys on the controller."""
    every: Annotated[Seconds, Field(ge=3600, le=86400)] = 86400
    """How often the controller takes one: from an hour to a day."""
    keep: Positive = 14
    """How many stay, on the controller and on the host that has the copies."""
    copy_to: Name | None = None
    """The host that gets a copy. Unless given, another service host, or else a compute node with a disk."""
