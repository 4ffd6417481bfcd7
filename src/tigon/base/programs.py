"""Running another program to its end."""

import os
import pkgutil
import pwd
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from .errors import Failed

Command = Sequence[str | Path]

SYSTEM = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C.UTF-8"}
TIMED_OUT, NOT_STARTED = 124, 127  # as timeout(1) and a shell report them


class Outcome(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == 0


def capture(
    command: Command,
    *,
    stdin: str | bytes | IO[bytes] = b"",
    env: Mapping[str, str] | None = None,
    inherit: bool = True,
    user: pwd.struct_passwd | None = None,
    cwd: str | Path | None = None,
    timeout: float | None = 3600,
    merge: bool = False,
) -> Outcome:
    """`env` is added to our own environment, or without `inherit` to SYSTEM. With `merge`, all output is `stdout`."""
    given = stdin.encode(errors="surrogateescape") if isinstance(stdin, str) else stdin
    options: dict[str, Any] = {"input": given} if isinstance(given, bytes) else {"stdin": given}
    if user:
        groups = os.getgrouplist(user.pw_name, user.pw_gid)
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}
    try:
        done = subprocess.run(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge else subprocess.PIPE,
            env={**(os.environ if inherit else SYSTEM), **(env or {})},
            cwd=cwd,
            timeout=timeout,
            **options,
        )
    except subprocess.TimeoutExpired:
        return Outcome(TIMED_OUT, "", f"{Path(command[0]).name} took more than {timeout:g} s")
    except OSError as error:
        return Outcome(NOT_STARTED, "", f"{command[0]}: {error.strerror}")
    return Outcome(done.returncode, done.stdout.decode(errors="replace"), (done.stderr or b"").decode(errors="replace"))


def attempt(command: Command, **options: Any) -> tuple[bool, str]:
    """Whether it succeeded, and all that it printed. It takes the options of `capture`."""
    done = capture(command, merge=True, **options)
    return done.ok, done.stdout + done.stderr


def run(command: Command, **options: Any) -> str:
    """Its output. A failure names only the program, since an argument may hold a secret."""
    done = capture(command, **options)
    if not done.ok:
        last_lines = (done.stdout + done.stderr).strip().splitlines()[-30:]
        raise Failed("\n".join([f"{Path(command[0]).name} failed:", *last_lines]))
    return done.stdout


def use_system_programs() -> None:
    """For root on a host, whatever PATH and language its login has brought."""
    os.environ.update(SYSTEM)


def shell_script(package: str | None, name: str) -> str:
    """The text of one that lies in a package, on a disk or in an archive."""
    return (pkgutil.get_data(str(package), name) or b"").decode()


def require(programs: Mapping[str, str]) -> None:
    """Takes the Debian package for each program, or for each file."""
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", "/sbin"])
    lacking = [p for name, p in programs.items() if not (shutil.which(name, path=path) or Path("/", name).is_file())]
    if lacking:
        raise Failed(f"This machine lacks some tools. Run: sudo apt-get install {' '.join(dict.fromkeys(lacking))}")


def say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)
