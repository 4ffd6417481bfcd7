"""Calling a function as root on the control host."""

import importlib
import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from .errors import Failed
from .programs import require

T = TypeVar("T")

_KEPT_FOR_ROOT = (
    "TIGON_CACHE", "TIGON_TIMES", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
)  # fmt: skip


def as_root(function: Callable[..., T], **arguments: Any) -> T:
    """Calls a function, through sudo unless this is root. Its arguments and result must be JSON."""
    if os.geteuid() == 0:
        return function(**arguments)
    require({"sudo": "sudo"})
    environment = {name: os.environ[name] for name in _KEPT_FOR_ROOT if name in os.environ}
    call = json.dumps([function.__module__, function.__name__, arguments, environment])
    done = subprocess.run(
        ["sudo", sys.executable, "-BI", "-m", __name__], input=call, text=True, stdout=subprocess.PIPE
    )
    if done.returncode:
        raise Failed("This needs root, and it failed under sudo.")
    answer = json.loads(done.stdout)
    if "error" in answer:
        raise Failed(answer["error"])
    result: T = answer["result"]
    return result


def _answer_as_root() -> None:
    module, name, arguments, environment = json.load(sys.stdin)
    os.environ.update(environment)
    os.umask(0o022)
    try:
        print(json.dumps({"result": getattr(importlib.import_module(module), name)(**arguments)}))
    except (Failed, OSError) as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    _answer_as_root()
