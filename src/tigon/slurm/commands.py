"""Running Slurm's commands on a host."""

import pwd
from collections.abc import Mapping, Sequence

from tigon.base.programs import capture

EPOCH_TIMES = {"SLURM_TIME_FORMAT": "%s"}


class SlurmError(Exception):
    pass


def run(
    command: Sequence[str],
    user: str | None = None,
    stdin: str = "",
    timeout: float = 300,
    env: Mapping[str, str] | None = None,
) -> str:
    """With none of the caller's SQUEUE_FORMAT and its like. As `user`, in a login shell, with what that user finds."""
    name, entry, variables = command[0], pwd.getpwnam(user) if user else None, dict(env or {})
    if entry:
        variables |= {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name, "SHELL": entry.pw_shell}
        command = ["bash", "--login", "-c", 'cd && exec "$@"', "bash", *command]
    done = capture(command, stdin=stdin, env=variables, inherit=False, user=entry, cwd="/", timeout=timeout)
    if not done.ok:
        raise SlurmError((done.stderr + done.stdout).strip() or f"{name} exited with {done.status}")
    return done.stdout


def rows(output: str, fields: Sequence[str]) -> list[dict[str, str]]:
    """Lines of values between bars. Only the last field may hold a bar of its own."""
    split = (line.split("|", len(fields) - 1) for line in output.splitlines())
    return [dict(zip(fields, values, strict=True)) for values in split if len(values) == len(fields)]
