"""The backups that the active controller takes by itself. Its timer calls this each hour, and it does what is due."""

import contextlib
import hashlib
import io
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.files import locked, write
from tigon.base.problems import BadInput
from tigon.base.programs import run, say
from tigon.host import code
from tigon.host.work import STATE

from . import backup_archive, backup_folder, pair, snapshot
from .backup_folder import Sparing

VERSION = 1
SETTINGS = Path("/etc/tigon/backup/settings.json")
STORED = Path("/etc/tigon/backup/stored.json")  # what lies beside the inventory, by each file's name
RECORD = STATE / "backup-timer.json"
_LOCK = Path("/run/tigon-backup.lock")
_SLACK_SECONDS = 1800  # or a backup would be due just after the timer, and come an hour late


@dataclass(frozen=True)
class Settings:
    cluster: str
    recipients: list[str]
    every: int
    keep: int
    database: str | None  # its host, if that is another
    copy_to: str | None

    @property
    def folder(self) -> Path:
        return backup_folder.ROOT / self.cluster


@dataclass
class Record:
    """Of this controller's last backup, and its last attempt."""

    at: float = 0
    name: str = ""
    sha256: str = ""
    made_from: str = ""  # a digest of its recipients and secrets
    copied_to: str | None = None
    error: str = ""


def _read(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = json.loads(path.read_text())
    if (version := values.pop("version")) != VERSION:
        raise Failed(f"{path} has format {version}, and this code reads {VERSION}. Run site.yml.")
    return values


def _record() -> Record:
    with contextlib.suppress(FileNotFoundError, ValueError):  # it is made again with the next backup
        return Record(**_read(RECORD))
    return Record()


def standing() -> dict[str, Any] | None:
    """For `tigon status`. None until a run has set the timer up."""
    if not SETTINGS.exists():
        return None
    return {"set_up": SETTINGS.stat().st_mtime, "error": _record().error, "copy_to": _read(SETTINGS)["copy_to"]}


def is_due(record: Record, every: int, made_from: str, now: float) -> bool:
    """After new keys, or new recipients, the last backup is of little use."""
    return made_from != record.made_from or not 0 <= now - record.at < every - _SLACK_SECONDS


@contextlib.contextmanager
def _age(*arguments: str, **streams: Any) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(["age", *arguments], stderr=subprocess.PIPE, **streams) as age:
        yield age
        assert age.stderr
        complaint = age.stderr.read().decode(errors="replace").strip()
    if age.returncode:
        raise Failed(f"age failed: {complaint}")


def _encrypt(draft: Path, cluster: str, parts: Mapping[str, IO[bytes]], recipients: Sequence[str]) -> None:
    def feed(clear: IO[bytes]) -> None:
        with contextlib.suppress(BrokenPipeError), clear:  # age says why
            backup_archive.pack(clear, cluster, parts)

    readers = (f"--recipient={key}" for key in recipients)
    with (
        draft.open("wb") as file,
        _age("--encrypt", *readers, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as age,
        ThreadPoolExecutor(1) as thread,
    ):
        assert age.stdin
        assert age.stdout
        feeding = thread.submit(feed, age.stdin)
        with age.stdout:
            shutil.copyfileobj(age.stdout, Sparing(file, draft.parent), backup_folder.CHUNK)
        feeding.result()


def _verify(draft: Path, cluster: str, identity: str) -> None:
    with _age("--decrypt", "--identity=-", str(draft), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as age:
        assert age.stdin
        assert age.stdout
        with age.stdin:
            age.stdin.write(identity.encode())
        backup_archive.unpack(age.stdout, draft, cluster)
        age.stdout.read()


def take(given: Settings, stored: Mapping[str, str]) -> Path:
    """Its parts are files without a name, so nothing stays in the clear if this is killed.

    The controller has no operator's private key. It reads the backup back with one that it makes, and then forgets.
    """
    identity = run(["age-keygen"]).splitlines()
    public = next(line.split()[-1] for line in identity if line.startswith("# public key:"))
    secret = next(line for line in identity if line.startswith("AGE-SECRET-KEY-"))
    folder, draft = given.folder, backup_folder.ready(given.folder)
    try:
        with tempfile.TemporaryFile(dir=folder) as state, tempfile.TemporaryFile(dir=folder) as accounting:
            # In this order, so that the database has every job that the state has.
            snapshot.save_state(Sparing(state, folder))
            database = ssh.Remote(given.database, compress=True) if given.database else None
            snapshot.save_accounting(Sparing(accounting, folder), database)
            parts: dict[str, IO[bytes]] = {backup_archive.STATE: state, backup_archive.ACCOUNTING: accounting}
            parts |= {name: io.BytesIO(text.encode(errors="surrogateescape")) for name, text in stored.items()}
            _encrypt(draft, given.cluster, parts, [*given.recipients, public])
        _verify(draft, given.cluster, secret)
        backup_folder.accept(draft, name := backup_archive.file_name(given.cluster), given.keep)
    finally:
        draft.unlink(missing_ok=True)
    return folder / name


def _copy(path: Path, sha256: str, host: str, keep: int) -> None:
    receive = [code.RUN, backup_folder.__name__, str(path), sha256, str(keep)]
    with path.open("rb") as file:
        done = ssh.Remote(host).capture(receive, stdin=file, timeout=None)
    if not done.ok:
        raise Failed(f"{path.name} was not copied to {host}: {ssh.complaint(done)}")


def _catch_up(record: Record, now: bool) -> None:
    given, stored = Settings(**_read(SETTINGS)), _read(STORED)["files"]
    made_from = hashlib.sha256(json.dumps([given.recipients, stored.get("secrets.json")]).encode()).hexdigest()
    if now or is_due(record, given.every, made_from, time.time()) or not (given.folder / record.name).exists():
        began, path = time.time(), take(given, stored)
        record.at, record.name, record.sha256 = began, path.name, backup_folder.digest(path)
        record.made_from, record.copied_to = made_from, None
        say(f"{path} is taken, and reads back whole.")
    if given.copy_to and record.copied_to != given.copy_to:
        _copy(given.folder / record.name, record.sha256, given.copy_to, given.keep)
        record.copied_to = given.copy_to
        say(f"{given.copy_to} has a copy.")
    # Only now, so that the alert also fires for backups that never leave this host.
    snapshot.note_backup(record.at)


def main() -> None:
    if sys.argv[1:] not in ([], ["--if-due"]):
        sys.exit("usage: tigon-backup [--if-due]")
    if_due = bool(sys.argv[1:])
    if not pair.is_active():
        sys.exit(0 if if_due else "This controller is not in control. Take the backup on the other.")
    with locked(_LOCK):
        record = _record()
        try:
            _catch_up(record, now=not if_due)
            record.error = ""
        except (Failed, BadInput, OSError) as error:
            record.error = str(error)
        write(RECORD, json.dumps({"version": VERSION, **asdict(record)}).encode(), 0o644)
    sys.exit(record.error or 0)


if __name__ == "__main__":
    main()
