"""The text of a file that a person has saved."""

import codecs


def decode(data: bytes) -> str:
    """Text as any editor saves it, with Unix line ends."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")
