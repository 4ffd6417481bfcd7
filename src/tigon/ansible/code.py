"""Tigon's code for hosts, packed once in a run, and the calls that run a function of it."""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base import artefact
from tigon.base.files import working_in, write

from . import run


def archive() -> Path:
    path = run.folder().with_name("tigon-code") / "tigon.pyz"
    with working_in(path.parent):
        if not path.exists():
            write(path, artefact.archive(artefact.contents()), sync=False)
    return path


def packed_call(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], with_code: bool) -> str:
    """What the module tigon_call takes. Without the code, it counts on the host's having this very archive."""
    code = archive().read_bytes()
    call = {"module": function.__module__, "function": function.__name__, "args": args, "kwargs": kwargs}
    line = json.dumps(call | {"sha256": hashlib.sha256(code).hexdigest()}).encode() + b"\n"
    return base64.b64encode(zlib.compress(line + code if with_code else line, 1)).decode()
