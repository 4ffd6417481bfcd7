"""Running other programs on the control host, as its user or as root."""

import contextlib
import fcntl
import importlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_KEPT_FOR_ROOT = (
    "TIGON_CACHE", "TIGON_TIMES", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
)  # fmt: skip


class Failed(Exception):
    """Something went wrong that is no fault of the input. Commands print it with no traceback and exit with 1."""


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def require(programs: Mapping[str, str]) -> None:
    """Takes the Debian package for each program, or for each file."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    lacking = [p for name, p in programs.items() if not (shutil.which(name, path=path) or Path("/", name).is_file())]
    if lacking:
        raise Failed(f"This machine lacks some tools. Run: sudo apt-get install {' '.join(dict.fromkeys(lacking))}")


def run(command: Sequence[str | Path], stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, errors="replace", env={**os.environ, **(env or {})}
    )
    if done.returncode:
        words = "\n".join((done.stdout + done.stderr).strip().splitlines()[-25:])
        raise Failed(f"{Path(command[0]).name} failed:\n{words}")
    return done.stdout


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time works in a folder. The lock ends with its holder, however that ends."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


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
    except (importlib.import_module("tigon.programs").Failed, OSError) as error:
        print(json.dumps({"error": str(error)}))


if __name__ == "__main__":
    _answer_as_root()
