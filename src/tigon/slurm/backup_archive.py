"""A backup: one tar file, whose manifest has a digest of every other member and of itself. It is kept encrypted.

Both ways it is a stream, so that it can pass through age without lying on a disk in the clear.
"""

import contextlib
import hashlib
import io
import json
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from tigon.base.problems import BadInput

VERSION = 1
TIME = "%Y-%m-%d %H:%M:%S UTC"
STATE, ACCOUNTING = "state.tar.gz", "accounting.sql.gz"
STORED = ("secrets.json", "hosts.json", "clouds.json")
_MANIFEST, _LONGEST_MANIFEST, _CHUNK = "manifest.json", 65_536, 2**20


def file_name(cluster: str) -> str:
    return f"{cluster}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}.tar.age"


def _digest(part: IO[bytes], copy: IO[bytes] | None = None) -> str:
    digest = hashlib.sha256()
    while chunk := part.read(_CHUNK):
        digest.update(chunk)
        if copy:
            copy.write(chunk)
    return digest.hexdigest()


def _seal(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps({**manifest, "seal": ""}, sort_keys=True).encode()).hexdigest()


def pack(stream: IO[bytes], cluster: str, parts: Mapping[str, IO[bytes]]) -> None:
    manifest: dict[str, Any] = {"version": VERSION, "cluster": cluster, "taken": time.strftime(TIME, time.gmtime())}
    for part in parts.values():
        part.seek(0)
    manifest["sha256"] = {name: _digest(part) for name, part in parts.items()}
    text = json.dumps(manifest | {"seal": _seal(manifest)}, indent=1).encode()
    with tarfile.open(fileobj=stream, mode="w|") as archive:
        for name, part in {_MANIFEST: io.BytesIO(text), **parts}.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = part.seek(0, io.SEEK_END), 0o600, int(time.time())
            part.seek(0)
            archive.addfile(entry, part)


def unpack(stream: IO[bytes], path: Path, cluster: str, folder: Path | None = None) -> dict[str, Any]:
    """Its manifest, once all its parts are as they were written. They then lie in the folder, if one is given."""
    digests, text = {}, b"null"
    try:
        with tarfile.open(fileobj=stream, mode="r|*") as archive:
            for entry in archive:
                if not entry.isfile() or not (part := archive.extractfile(entry)):
                    continue
                if entry.name == _MANIFEST:
                    text = part.read(_LONGEST_MANIFEST)
                elif entry.name in (STATE, ACCOUNTING, *STORED):
                    with (folder / entry.name).open("wb") if folder else contextlib.nullcontext() as copy:
                        digests[entry.name] = _digest(part, copy)
        manifest: dict[str, Any] = json.loads(text)
        if manifest["seal"] != _seal(manifest):
            raise ValueError("its manifest has changed")
        _suits(path, manifest, cluster)
        for name in dict.fromkeys([STATE, ACCOUNTING, *manifest["sha256"], *digests]):
            if digests[name] != manifest["sha256"][name]:
                raise ValueError(f"its {name} has changed")
    except BadInput:
        raise
    except (tarfile.TarError, EOFError, ValueError, KeyError, TypeError) as error:
        why = str(error) if type(error) is ValueError else "it is cut short, or is no backup of Tigon's"
        raise damaged(path, why) from None
    return manifest


def damaged(path: Path, why: str) -> BadInput:
    return BadInput(f"{path} is damaged: {why}. Nothing was changed. Use another backup.")


def _suits(path: Path, manifest: Mapping[str, Any], cluster: str) -> None:
    if manifest["version"] != VERSION:
        raise BadInput(f"{path} has format {manifest['version']!r}, and this Tigon reads {VERSION}. Upgrade Tigon.")
    if manifest["cluster"] != cluster:
        raise BadInput(f"{path} is a backup of the cluster {manifest['cluster']}, and this is {cluster}.")
