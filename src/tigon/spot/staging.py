"""On a node: a data set from S3, and a job's results to it. Only root holds the credentials, and only in memory."""

import contextlib
import os
import pwd
import shutil
import stat
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import boto3
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError

from tigon.elastic import bootstrap

_RENEW_SECONDS = 600
_PATIENCE_SECONDS, _AGAIN_SECONDS = 3600, 10
_FAILURES = (Boto3Error, BotoCoreError, ClientError, OSError, ValueError)


def _client(direction: str) -> Callable[[], Any]:
    """The controller's credentials have 45 minutes or more left, which is what one file may take."""
    made: list[Any] = [-_RENEW_SECONDS, None]

    def fresh() -> Any:
        if not made[1] or time.monotonic() - made[0] > _RENEW_SECONDS:
            made[:] = time.monotonic(), boto3.Session().client("s3", **bootstrap.passes()[direction])
        return made[1]

    return fresh


def _split(folder: str) -> tuple[str, str]:
    bucket, _, prefix = folder.removeprefix("s3://").rstrip("/").partition("/")
    return bucket, f"{prefix}/" if prefix else ""


def stage_in(source: str, path: Path) -> None:
    try:
        _fetch(source, path)
    except _FAILURES as error:
        sys.exit(f"{source} could not be staged: {error}")


def _fetch(source: str, path: Path) -> None:
    (bucket, prefix), client = _split(source), _client("source")
    pages = client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
    sizes = {row["Key"]: row["Size"] for page in pages for row in page.get("Contents", ()) if row["Key"][-1] != "/"}
    if not sizes:
        raise ValueError("it is empty")
    if odd := [key for key in sizes if {"", ".", ".."} & set(key.removeprefix(prefix).split("/"))]:
        raise ValueError(f"{odd[0]!r} is no name for a file")
    os.umask(0o022)
    path.mkdir(parents=True, exist_ok=True)
    if (needed := sum(sizes.values())) > (free := shutil.disk_usage(path).free):
        raise ValueError(f"it has {needed / 2**30:.1f} GiB, and the disk has {free / 2**30:.1f} free. Raise `disk`.")

    def fetch(key: str) -> None:
        (target := path / key.removeprefix(prefix)).parent.mkdir(parents=True, exist_ok=True)
        client().download_file(bucket, key, str(target))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(fetch, sizes))


@contextlib.contextmanager
def _as(owner: tuple[int, int]) -> Iterator[None]:
    """With the user's rights to files. The user can neither signal this process nor read its memory."""
    groups, before = os.getgroups(), (os.geteuid(), os.getegid())
    os.setgroups([])
    os.setegid(owner[1])
    os.seteuid(owner[0])
    try:
        yield
    finally:
        os.seteuid(before[0])
        os.setegid(before[1])
        os.setgroups(groups)


def _open(path: Path, owner: tuple[int, int]) -> BinaryIO | None:
    """Only a plain file, and no link to one."""
    try:
        with _as(owner):
            number = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError as error:
        print(f"{str(path)!a} is left out: {error.strerror}")
        return None
    if stat.S_ISREG(os.fstat(number).st_mode):
        return os.fdopen(number, "rb")
    os.close(number)
    return None


def stage_out(
    folder: Path, place: str, owner: tuple[int, int], most_bytes: int, left: Callable[[Path], None] = lambda path: None
) -> bool:
    """Whether all got there. It goes on trying for a while, since the node's disk goes with the node.

    `left` is told of each file that did not.
    """
    (bucket, prefix), client, deadline = _split(place), _client("results"), time.monotonic() + _PATIENCE_SECONDS
    with _as(owner):
        paths = [] if folder.is_symlink() else [Path(at, name) for at, _, names in os.walk(folder) for name in names]
    whole = True
    for path in sorted(paths):
        key = prefix + os.fsencode(path.relative_to(folder)).decode(errors="backslashreplace")
        while file := _open(path, owner):
            with file:
                if (size := os.fstat(file.fileno()).st_size) > most_bytes or time.monotonic() > deadline:
                    why = "it would pass max_results" if size > most_bytes else "the time is up"
                    print(f"{key!a} is left out, since {why}")
                    left(path)
                    whole = False
                    break
                try:
                    client().upload_fileobj(file, bucket, key)
                    most_bytes -= size
                    break
                except _FAILURES as error:
                    print(f"{key!a} did not get to {bucket}: {error}", flush=True)
            time.sleep(_AGAIN_SECONDS)
    return whole


def keep_at_home(folder: Path, unsent: Sequence[Path], name: str, owner: tuple[int, int]) -> bool:
    """Whether these files of the folder are now in the user's ~/unsent-results/NAME. It is the user who copies them."""
    names = b"\0".join(os.fsencode(path.relative_to(folder)) for path in unsent)
    try:
        home = Path(pwd.getpwuid(owner[0]).pw_dir)
        if not any(path.is_mount() for path in [home, *home.parents][:-1]):
            raise ValueError(f"{home} is on the node's own disk")
        target = home / "unsent-results" / name
        copy = ["xargs", "--null", "cp", "--parents", "--no-dereference", f"--target-directory={target}", "--"]
        for command in (["mkdir", "--parents", str(target)], ["env", f"--chdir={folder}", *copy]):
            subprocess.run(
                command, input=names, user=owner[0], group=owner[1], extra_groups=[], umask=0o077,
                env={"PATH": "/usr/bin"}, timeout=_PATIENCE_SECONDS, check=True,
            )  # fmt: skip
    except (OSError, KeyError, ValueError, subprocess.SubprocessError) as error:
        print(f"What was left out is lost: {error}")
        return False
    return True
