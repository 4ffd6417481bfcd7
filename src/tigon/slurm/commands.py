"""Running Slurm's commands on a host."""

import os
import pwd
import subprocess
from collections.abc import Sequence
from typing import Any


class SlurmError(Exception):
    pass


def run(command: Sequence[str], user: str | None = None, stdin: str = "", timeout: float = 300) -> str:
    """As `user`, it runs in a login shell, with what that user would find."""
    options: dict[str, Any] = {"env": {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C.UTF-8"}}
    name = command[0]
    if user:
        entry = pwd.getpwnam(user)
        options["env"] |= {"HOME": entry.pw_dir, "USER": user, "LOGNAME": user, "SHELL": entry.pw_shell}
        options |= {
            "user": user,
            "group": entry.pw_gid,
            "extra_groups": os.getgrouplist(user, entry.pw_gid),
            "cwd": "/",
        }
        command = ["bash", "--login", "-c", 'cd && exec "$@"', "bash", *command]
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout, **options
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(f"{name}: {error}") from None
    if done.returncode:
        raise SlurmError((done.stderr + done.stdout).strip() or f"{name} exited with {done.returncode}")
    return str(done.stdout)


def rows(output: str, fields: Sequence[str]) -> list[dict[str, str]]:
    """Lines of values between bars. Only the last field may hold a bar of its own."""
    split = (line.split("|", len(fields) - 1) for line in output.splitlines())
    return [dict(zip(fields, values, strict=True)) for values in split if len(values) == len(fields)]
