"""Brings a host to what one request describes, and later tells which requests still hold."""

import contextlib
import json
import os
from collections.abc import Iterable
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import write

from . import files, mounts, packages, people, services
from .work import STATE, Entry, Work

VERSION = 1
_RECORDS = STATE / "ensured"


def ensure(request: Entry, work: Work, deliveries: Entry) -> dict[str, Any] | None:
    """None when it is done. Otherwise nothing has changed, and this is what the control host must send first."""
    os.umask(0o022)
    absent, bundles = packages.missing(request["packages"]), packages.missing_bundles(request["bundles"])
    sent = request["through"] == "control"
    if not work.check and not deliveries and (bundles or (absent and sent)):
        status = packages.DPKG_STATUS.read_text() if absent and sent else ""
        return {
            "packages": absent if sent else [],
            "dpkg_status": status,
            "bundles": bundles,
            "machine": os.uname().machine,
        }

    files.ensure(request["sources"], (), work)
    if absent and work.change(f"install {', '.join(absent)}"):
        packages.install(absent, request["replaces"], deliveries.get("packages"))
    for bundle in bundles:
        if work.change(f"install {bundle['spec']}"):
            packages.unpack(bundle, deliveries[bundle["prefix"]])
    if request["users"] is not None:
        people.ensure_users(request["users"], request["groups"], work)
    people.ensure_groups(request["groups"], work)
    files.ensure(request["files"], request["prune"], work)
    services.ensure_commands(request["commands"], work)
    if request["mounts"] is not None:
        mounts.ensure(request["mounts"], work)
    services.ensure(request["services"], work)
    return None


def remember(request: Entry, name: str, digest: str) -> None:
    bare = {key: [{k: v for k, v in f.items() if k != "data"} for f in request[key]] for key in ("files", "sources")}
    record = {"version": VERSION, "digest": digest, "request": {**request, **bare}}
    write(_RECORDS / f"{name}.json", json.dumps(record).encode())


def records() -> dict[str, Entry]:
    """By their names, the oldest first."""
    found = {}
    for path in sorted(_RECORDS.glob("*.json"), key=lambda path: path.stat().st_mtime_ns):
        with contextlib.suppress(OSError, ValueError, KeyError):  # the next run writes it again
            if (record := json.loads(path.read_text()))["version"] == VERSION:
                found[path.stem] = record
    return found


def forget(names: Iterable[str]) -> None:
    for name in names:
        (_RECORDS / f"{name}.json").unlink(missing_ok=True)


def holding() -> list[str]:
    """The digests of past requests that would change nothing now. The control host need not send those again."""
    digests = []
    for record in records().values():
        work = Work(check=True)
        try:
            if not ensure(record["request"], work, {}) and not work.changes:
                digests.append(record["digest"])
        except (Failed, OSError, ValueError, KeyError):
            continue  # the request is sent again, and then says what is wrong
    return digests
