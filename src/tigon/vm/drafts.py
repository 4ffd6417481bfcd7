"""Images that are being saved, or could not be. Each is a folder beside the user's images, `NAME.TOKEN.saving`.

It has `record.json`, and the file: `disk` while that is written, and then `whole`. It goes once the image is in place.
Locks do not reach across every shared file system, so whoever writes the disk shows that by touching the record.
"""

import contextlib
import json
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from tigon.base.files import replacing

from .settings import store

VERSION = 1
_SILENT_SECONDS, _TOLD_SECONDS = 900, 30 * 86_400


class Record(NamedTuple):
    name: str
    replace: bool
    job: int
    node: str
    source: str  # the image that the VM stands on
    error: str | None = None

    def __str__(self) -> str:
        if self.error:
            return f"Your image {self.name} was not saved from job {self.job}: {self.error}"
        return f"Your image {self.name} is being saved from job {self.job}, on {self.node}."


class Draft:
    def __init__(self, folder: Path) -> None:
        self.folder, self.disk, self._whole = folder, folder / "disk", folder / "whole"
        self._record = folder / "record.json"

    @classmethod
    def of(cls, image: Path, token: str) -> "Draft":
        return cls(image.with_name(f"{image.stem}.{token}.saving"))

    def begin(self, record: Record) -> None:
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700)
        try:
            self._write(record)
            self.disk.touch(0o600)
        except OSError:
            self.discard()
            raise

    def _write(self, record: Record) -> None:
        with replacing(self._record) as draft:
            draft.write(json.dumps({"version": VERSION, **record._asdict()}).encode())

    def record(self) -> Record | None:
        """None once the image is in place. A save that nothing has touched for long has failed, and is cleared here."""
        try:
            with self._record.open() as file:
                values, silent = json.load(file), time.time() - os.fstat(file.fileno()).st_mtime
        except (FileNotFoundError, ValueError):
            return None
        if values.pop("version") != VERSION:
            return None
        record = Record(**values)
        if not record.error and silent > _SILENT_SECONDS:
            record = record._replace(error=f"{record.node} stopped while it wrote the file.")
            self.fail(record, str(record.error))
        elif silent > _TOLD_SECONDS:
            self.discard()
            return None
        return record

    def touch(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._record)

    def publish(self, record: Record) -> str:
        """Returns the image's name, which has the job's number too if another save has taken it meanwhile."""
        if self.disk.exists():
            with self.disk.open("rb") as file:
                os.fsync(file.fileno())
            self.disk.chmod(0o600)
            self.disk.rename(self._whole)
        name = self._place(record) if self._whole.exists() else record.name
        self.discard()
        forget_failures(record.name, self.folder.parent)
        return name

    def _place(self, record: Record) -> str:
        if record.replace:
            self._whole.replace(self.folder.with_name(f"{record.name}.qcow2"))
            return record.name
        other = f"{record.name[:45]}-{record.job}"
        for name in (record.name, other, f"{other}-{os.urandom(3).hex()}"):
            with contextlib.suppress(FileExistsError):
                self.folder.with_name(f"{name}.qcow2").hardlink_to(self._whole)
            if self._whole.stat().st_nlink > 1:
                break
        return name

    def fail(self, record: Record, why: str) -> None:
        with contextlib.suppress(OSError):
            for file in (self.disk, self._whole):
                file.unlink(missing_ok=True)
            self._write(record._replace(error=why))

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def unfinished(images: Path | None = None) -> dict[Draft, Record]:
    images = images or store() / "images"
    for remains in images.glob(".*.save????????"):  # an earlier Tigon hid its drafts, and a killed job left them
        with contextlib.suppress(OSError):
            if time.time() - remains.stat().st_mtime > 4 * _SILENT_SECONDS:
                remains.unlink()
    return {draft: record for draft in map(Draft, sorted(images.glob("*.saving"))) if (record := draft.record())}


def forget_failures(name: str, images: Path | None = None) -> bool:
    failed = [draft for draft, record in unfinished(images).items() if record.error and record.name == name]
    for draft in failed:
        draft.discard()
    return bool(failed)


def under_way(job: str) -> list[Record]:
    return [record for record in unfinished().values() if str(record.job) == job and not record.error]
