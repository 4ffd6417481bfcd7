"""A node's kit: the requests that its pool's roles made, with the code that carries them out."""

import hashlib
import zipfile
from pathlib import Path

from tigon.base import artefact

_MAIN = """import pkgutil
from tigon.kit.apply import main
main(pkgutil.get_data("tigon", "kit.json").decode())
"""


def pack(settings: Path, pool: str) -> tuple[bytes, str]:
    """A program that Python can run, and its digest. It holds the cluster's keys."""
    own = {"__main__.py": _MAIN.encode(), "tigon/kit.json": (settings / "kits" / f"{pool}.json").read_bytes()}
    packed = artefact.archive(artefact.contents() | own, zipfile.ZIP_DEFLATED)
    return packed, hashlib.sha256(packed).hexdigest()[:16]
