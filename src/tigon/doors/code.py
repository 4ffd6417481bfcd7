"""The parts of this package that hosts run."""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tigon.share import PACKAGE


def package_files(patterns: Iterable[str]) -> list[dict[str, str]]:
    return [
        {"path": f"/usr/local/lib/tigon/tigon/{path.relative_to(PACKAGE)}", "content": path.read_text()}
        for pattern in patterns
        for path in sorted(PACKAGE.glob(pattern))
    ]


def packed_call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> str:
    """What the module tigon_call takes. The function may import its own package, and `tigon.host`."""
    packages = {"host", function.__module__.split(".")[1]}
    paths = [PACKAGE / "__init__.py", *(path for name in packages for path in (PACKAGE / name).glob("*.py"))]
    sources = {str(path.relative_to(PACKAGE.parent)): path.read_text() for path in paths}
    call = {"module": function.__module__, "function": function.__name__, "args": args, "kwargs": kwargs}
    return base64.b64encode(zlib.compress(json.dumps(call | {"sources": sources}).encode(), 1)).decode()
