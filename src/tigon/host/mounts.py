"""Mounts what /etc/fstab lists, and unmounts what Tigon mounted and lists no longer."""

import json
from collections.abc import Sequence
from pathlib import Path

from .work import STATE, Entry, Failure, Work, attempt, run, write


def _mounted() -> set[str]:
    return {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}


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
                raise Failure(f"{path} must be unmounted, and is in use. Drain the node first.\n{output}")
    if wanted != before and not work.check:
        write(record, json.dumps({"version": 1, "mounts": wanted}).encode())
    for path in sorted(wanted):
        if (path not in _mounted() or path in leaving) and work.change(f"mount {path}"):
            Path(path).mkdir(parents=True, exist_ok=True)
            run(["mount", path], timeout=180)
