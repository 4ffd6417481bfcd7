"""What every step shares: the record of changes, and running a command."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Entry = Mapping[str, Any]
STATE = Path("/var/lib/tigon")


class Failure(Exception):
    pass


@dataclass
class Work:
    check: bool
    changes: list[str] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)
    touched: set[str] = field(default_factory=set)  # paths that changed in this run, or would have
    written: set[str] = field(default_factory=set)  # those of them that this call changed

    def change(self, what: str) -> bool:
        """Notes a change, and says whether to make it."""
        self.changes.append(what)
        return not self.check


def attempt(command: Sequence[str], env: Mapping[str, str] | None = None, timeout: float = 3600) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed."""
    path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "PATH": path, "LC_ALL": "C.UTF-8", **(env or {})},
            timeout=timeout,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return False, str(error)
    return done.returncode == 0, done.stdout.decode(errors="replace")


def run(command: Sequence[str], env: Mapping[str, str] | None = None, timeout: float = 3600) -> str:
    succeeded, output = attempt(command, env, timeout)
    if not succeeded:
        raise Failure(f"{' '.join(command)[:200]} failed:\n" + "\n".join(output.splitlines()[-30:]))
    return output


def write(
    path: Path, data: bytes, mode: int = 0o600, owner: tuple[int, int] = (-1, -1), check: Sequence[str] = ()
) -> None:
    """Whole or not at all. `check` must accept the new content first, which is in the file that stands for %s."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".tigon-", delete=False) as file:
        draft = Path(file.name)
        try:
            file.write(data)
            file.flush()
            os.fchown(file.fileno(), *owner)
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
            if check:
                accepted, output = attempt([str(draft) if word == "%s" else word for word in check])
                if not accepted:
                    raise Failure(
                        f"The new {path} was refused, and the old one stays:\n{output.replace(file.name, str(path))}"
                    )
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
