"""Running a command inside a root tree, in namespaces that end with it."""

from collections.abc import Sequence
from pathlib import Path

from tigon.base.programs import shell_script

_ENTER = shell_script(__package__, "enter.sh")


def inside(root: Path | str, command: Sequence[str]) -> list[str]:
    namespaces = ["--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
    return ["unshare", *namespaces, "sh", "-ec", _ENTER, "sh", str(root), *command]
