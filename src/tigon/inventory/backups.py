"""A backup: one tar file, whose manifest has a digest of every other member and of itself."""

import hashlib
import io
import json
import os
import shutil
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tigon.site.problems import BadInput

VERSION = 1
TIME = "%Y-%m-%d %H:%M:%S UTC"
STATE, ACCOUNTING = "state.tar.gz", "accounting.sql.gz"
STORED = ("secrets.json", "hosts.json", "clouds.json")
_MANIFEST, _LONGEST_MANIFEST = "manifest.json", 65_536


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(manifest: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps({**manifest, "seal": ""}, sort_keys=True).encode()).hexdigest()


def write(path: Path, cluster: str, parts: Mapping[str, Path]) -> None:
    """For its owner's eyes only. It gets its name when it is complete."""
    manifest = {"version": VERSION, "cluster": cluster, "taken": time.strftime(TIME, time.gmtime())}
    manifest["sha256"] = {name: _digest(part) for name, part in parts.items()}
    text, draft = json.dumps(manifest | {"seal": _seal(manifest)}, indent=1).encode(), path.with_suffix(".part")
    try:
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
                (entry := tarfile.TarInfo(_MANIFEST)).size = len(text)
                archive.addfile(entry, io.BytesIO(text))
                for name, part in parts.items():
                    archive.add(part, name)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def unpack(path: Path, cluster: str, folder: Path) -> dict[str, Any]:
    """Its manifest, once all its parts lie in the folder and are as they were written."""
    if not path.is_file():
        raise BadInput(f"There is no backup {path}.")
    try:
        with tarfile.open(path) as archive:
            manifest: dict[str, Any] = json.loads(_member(archive, _MANIFEST).read(_LONGEST_MANIFEST))
            if manifest["seal"] != _seal(manifest):
                raise ValueError("its manifest has changed")
            _suits(path, manifest, cluster)
            for name in (STATE, ACCOUNTING, *(name for name in STORED if name in manifest["sha256"])):
                with (folder / name).open("wb") as part:
                    shutil.copyfileobj(_member(archive, name), part)
                if _digest(folder / name) != manifest["sha256"][name]:
                    raise ValueError(f"its {name} has changed")
    except BadInput:
        raise
    except (tarfile.TarError, EOFError, ValueError, KeyError, TypeError) as error:
        why = str(error) if type(error) is ValueError else "it is cut short, or is no backup of Tigon's"
        raise BadInput(f"{path} is damaged: {why}. Nothing was changed. Use another backup.") from None
    return manifest


def _member(archive: tarfile.TarFile, name: str) -> Any:
    if not (entry := archive.getmember(name)).isfile():
        raise KeyError(name)
    return archive.extractfile(entry)


def _suits(path: Path, manifest: Mapping[str, Any], cluster: str) -> None:
    if manifest["version"] != VERSION:
        raise BadInput(f"{path} has format {manifest['version']!r}, and this Tigon reads {VERSION}. Upgrade Tigon.")
    if manifest["cluster"] != cluster:
        raise BadInput(f"{path} is a backup of the cluster {manifest['cluster']}, and this is {cluster}.")
