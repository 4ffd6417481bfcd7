"""Mounts what /etc/fstab lists, and unmounts what Tigon mounted and lists no longer."""

import json
from collections.abc import Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt, run

from .work import STATE, Entry, Work

FSTAB = Path("/etc/fstab")
_STALE = "Stale file handle"


def _mounted() -> set[str]:
    return {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}


def _difference(path: str) -> tuple[str, str]:
    """How what is mounted there differs from its line in fstab: in its `type` or its `flags`, and in words."""
    lines = (line.split() for line in FSTAB.read_text().splitlines() if not line.lstrip().startswith("#"))
    listed = [row for row in lines if len(row) > 3 and row[1] == path]
    rows = [row for row in map(str.split, Path("/proc/self/mountinfo").read_text().splitlines()) if row[4] == path]
    if not listed or not rows or (kind := rows[-1][rows[-1].index("-") + 1]) == "autofs":
        return "", ""
    source, _, wanted_kind, options = listed[-1][:4]
    if wanted_kind not in ("none", "auto") and not kind.startswith(wanted_kind):
        return "type", f"{path} has a file system of type {kind} mounted, in place of {source}"
    flags = {*rows[-1][5].split(","), *rows[-1][-1].split(",")}
    for flag, opposite in (("nosuid", "suid"), ("nodev", "dev"), ("ro", "rw")):
        wanted = [each for each in options.split(",") if each in (flag, opposite)][-1:] == [flag]
        if wanted and flag not in flags:
            return "flags", f"{path} is mounted without {flag}"
        if flag == "ro" and flag in flags and not wanted:
            return "flags", f"{path} is mounted read-only"
    return "", ""


def _silence(path: str) -> str:
    """In a process of its own, since a dead server hangs whatever touches it."""
    answered, output = attempt(["stat", "--file-system", path], timeout=10)
    return "" if answered else _STALE if _STALE in output else "it does not answer"


def fault(path: str) -> str:
    if path not in _mounted():
        return f"{path} is not mounted"
    return f"{path}: {why}" if (why := _silence(path)) else _difference(path)[1]


def _mend(path: str, work: Work) -> None:
    how, words = _difference(path)
    if how == "type":
        raise Failed(f"{words}. Unmount it, take any other line for it out of /etc/fstab, and run again.")
    if _silence(path) == _STALE:
        if work.change(f"mount {path} again, since it is stale"):
            run(["umount", "--lazy", path], timeout=120)
            run(["mount", path], timeout=180)
    elif how and work.change(f"remount {path}"):
        run(["mount", "--options=remount", path], timeout=180)


def ensure(mounts: Sequence[Entry], work: Work) -> None:
    record = STATE / "mounts.json"
    before: dict[str, str] = json.loads(record.read_text())["mounts"] if record.exists() else {}
    wanted = {mount["path"]: mount["source"] for mount in mounts}
    if "/etc/fstab" in work.touched and not work.check:
        run(["systemctl", "daemon-reload"])
    leaving = [path for path in before if wanted.get(path) != before[path] and path in _mounted()]
    for path in sorted(leaving, reverse=True):
        if work.change(f"unmount {path}"):
            unmounted, output = attempt(["umount", path], timeout=120)
            if not unmounted:
                raise Failed(f"{path} must be unmounted, and is in use. Drain the node first.\n{output}")
    if wanted != before and not work.check:
        write(record, json.dumps({"version": 1, "mounts": wanted}).encode())
    for path in sorted(wanted):
        if path in _mounted() and path not in leaving:
            _mend(path, work)
        elif work.change(f"mount {path}"):
            Path(path).mkdir(parents=True, exist_ok=True)
            run(["mount", path], timeout=180)
