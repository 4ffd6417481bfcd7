"""Jobs as the accounting database has them."""

import os
from collections.abc import Sequence

from .commands import EPOCH_TIMES, run


def read(fields: Sequence[str], *options: str, timeout: float = 300) -> list[dict[str, str]]:
    """Each start of each job that sacct's options choose, without its steps. Times are seconds since 1970."""
    separator = f"|{os.urandom(4).hex()}"  # new each time, so that no text of a job's owner can pass for a field
    command = ["sacct", "--allocations", "--duplicates", "--noheader", "--noconvert", "--parsable"]
    command += [f"--delimiter={separator}", f"--format={','.join(fields)}", *options]
    values = run(command, timeout=timeout, env=EPOCH_TIMES).split(separator)[:-1]
    lines = (values[start : start + len(fields)] for start in range(0, len(values), len(fields)))
    return [dict(zip(fields, [first.removeprefix("\n"), *rest], strict=True)) for first, *rest in lines]
