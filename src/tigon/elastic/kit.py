"""A node's kit: the requests that its pool's roles made, with the code that carries them out."""

import hashlib
import io
import zipfile
from pathlib import Path

from tigon.share import PACKAGE

_CODE = ("__init__.py", "host/*.py", "elastic/__init__.py", "elastic/names.py", "elastic/settle_in.py")
_MAIN = """import pkgutil
from tigon.elastic.settle_in import main
main(pkgutil.get_data("tigon", "kit.json").decode())
"""


def pack(settings: Path, pool: str) -> tuple[bytes, str]:
    """A program that Python can run, and its digest. It holds the cluster's keys."""
    files = {
        f"tigon/{path.relative_to(PACKAGE)}": path.read_bytes() for each in _CODE for path in sorted(PACKAGE.glob(each))
    }
    files |= {"__main__.py": _MAIN.encode(), "tigon/kit.json": (settings / "kits" / f"{pool}.json").read_bytes()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data)
    return packed.getvalue(), hashlib.sha256(packed.getvalue()).hexdigest()[:16]
