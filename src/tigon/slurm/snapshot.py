"""Copies of a running controller's state and of the accounting database, and putting the state back."""

import contextlib
import gzip
import io
import json
import os
import pwd
import re
import shutil
import sqlite3
import struct
import subprocess
import tarfile
import tempfile
import time
from pathlib import Path
from typing import Any

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt, run

from . import pair
from .backup_folder import CHUNK

DATABASE, RECORDS_KEPT = "slurm_acct_db", "tigon_restore"  # the second only during a restore: see job_history
COSTS = Path("/var/lib/tigon-cloud/costs.sqlite")  # the ledger of what bought nodes have cost
_JOB_STATE_BEGINS = b"\0\0\0\x11PROTOCOL_VERSION\0"
_SAVED_AT = len(_JOB_STATE_BEGINS) + 2  # after the protocol's version
_NEXT_ID_AT = _SAVED_AT + 8
_MAX_JOB_ID = 67_043_328  # Slurm's default
_IDS_A_SECOND, _MOST_IDS_SKIPPED = 10, 10_000_000
# In the state's folder. While the first is there, slurmctld does not start: see restored_jobs.
UNCHECKED, HELD = "tigon-restore-unchecked.json", "tigon-restore-held.json"
# Drafts, and what belongs to the process that runs now.
_LEFT_OUT = re.compile(r"heartbeat|dbd\.messages|tigon-restore-.*|.*\.(new|old)")
_EMPTY_QUEUE_BYTES = 32
_SAVE_SECONDS, _CATCH_UP_SECONDS = 6, 120


def unsent() -> int | None:
    """How many records the controller has yet to give the database."""
    answered, shown = attempt(["sdiag"], timeout=60)
    found = re.search(r"DBD Agent queue size: *(\d+)", shown) if answered else None
    return int(found[1]) if found else None


def await_database() -> int | None:
    """Gives it time to take them, and says how many are left."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while (waiting := unsent()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return waiting


def save_state(target: Any) -> None:
    """Slurm replaces each file whole. A job's script is there before the job is, and stays for minutes after it.

    So the files are read first and the scripts after them. It returns once the database has all that they hold.
    """
    if (pair.SLURM_STATE / UNCHECKED).exists():
        raise Failed("A restore is under way, or was cut short. Let playbooks/restore.yml finish first.")
    time.sleep(_SAVE_SECONDS)  # the longest that slurmctld puts off a save
    with tarfile.open(fileobj=target, mode="w|gz") as archive:
        names = {path.name.removesuffix(".old") for path in pair.SLURM_STATE.iterdir() if not path.is_dir()}
        files = {name: _read(pair.SLURM_STATE / name) for name in sorted(names) if not _LEFT_OUT.fullmatch(name)}
        if not files.get("job_state", b"").startswith(_JOB_STATE_BEGINS):
            raise Failed(f"{pair.SLURM_STATE} holds no jobs' state that Tigon can read. Has site.yml been run?")
        for name, data in files.items():
            _add(archive, name, data)
        if COSTS.exists():
            _add(archive, COSTS.name, copy_of_costs())
        for folder, _, scripts in os.walk(f"{pair.SLURM_STATE}/"):
            for path in (Path(folder, name) for name in scripts if Path(folder) != pair.SLURM_STATE):
                with contextlib.suppress(FileNotFoundError):  # its job ended long ago
                    _add(archive, str(path.relative_to(pair.SLURM_STATE)), path.read_bytes())
    waiting = await_database()
    kept = pair.SLURM_STATE / "dbd.messages"  # by a controller that has stopped
    if waiting is None and (pair.running() or (kept.exists() and kept.stat().st_size > _EMPTY_QUEUE_BYTES)):
        raise Failed("slurmctld does not answer, and may hold records that the database lacks. See tigon status.")
    if waiting:
        raise Failed(f"The database has yet to take {waiting} records, so a backup would lack them. See tigon status.")


def copy_of_costs() -> bytes:
    try:
        with tempfile.TemporaryDirectory() as folder, contextlib.closing(sqlite3.connect(COSTS, timeout=60)) as db:
            db.execute("VACUUM INTO ?", (f"{folder}/copy",))
            return Path(folder, "copy").read_bytes()
    except sqlite3.Error as error:
        raise Failed(f"The cost ledger {COSTS} cannot be read: {error}. See tigon cloud status.") from None


def _spent(costs: Path) -> float:
    try:
        with contextlib.closing(sqlite3.connect(f"file:{costs}?mode=ro", uri=True)) as db:
            return float(db.execute("SELECT TOTAL(compute_usd) FROM days").fetchone()[0])
    except sqlite3.Error:
        return -1


def restore_costs(saved: Path, owner: tuple[int, int]) -> None:
    """A ledger that is there stays if it has more in it, since the budget must not forget what was spent."""
    if _spent(saved) > _spent(COSTS):
        COSTS.parent.resolve().mkdir(0o700, exist_ok=True)
        os.chown(COSTS.parent, *owner)
        for path in COSTS.parent.glob(f"{COSTS.name}*"):
            path.rename(path.with_name(f"before-restore-{int(time.time())}.{path.name}"))
        write(COSTS, saved.read_bytes(), 0o600, owner)
    saved.unlink()


def _read(path: Path) -> bytes:
    for _ in range(50):
        with contextlib.suppress(FileNotFoundError):
            return path.read_bytes()
        time.sleep(0.1)
    return path.with_name(f"{path.name}.old").read_bytes()


def _add(archive: tarfile.TarFile, name: str, data: bytes) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode, entry.mtime = len(data), 0o600, int(time.time())
    archive.addfile(entry, io.BytesIO(data))


def save_accounting(target: Any, database: ssh.Remote | None = None) -> None:
    """From one transaction, which holds up no job. `database` is its host, if that is another."""
    command, ending = ["mariadb-dump", "--single-transaction", "--quick", DATABASE], b""
    with (
        tempfile.TemporaryFile() as complaints,
        subprocess.Popen(
            database.command(command) if database else command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=complaints,
        ) as dump,
        gzip.GzipFile("", "wb", 4, target) as packed,
    ):
        assert dump.stdout
        while chunk := dump.stdout.read(CHUNK):
            packed.write(chunk)
            ending = (ending + chunk)[-200:]
        if dump.wait() or b"-- Dump completed" not in ending:
            complaints.seek(0)
            why = complaints.read().decode(errors="replace")[-500:].strip() or "the dump is cut short."
            raise Failed(f"The database could not be dumped: {why}")


def note_backup(at: float) -> None:
    path = pair.kept("backup.json")
    if not path.exists() or not at <= json.loads(path.read_text())["at"] <= time.time():
        write(path, json.dumps({"version": 1, "at": at}).encode(), 0o644)


def has_state() -> bool:
    """That of a restore which was cut short has never been in use, and does not count."""
    return (pair.SLURM_STATE / "job_state").exists() and not (pair.SLURM_STATE / UNCHECKED).exists()


def ask(query: str) -> list[str]:
    return run(["mariadb", "--skip-column-names", "--execute", query]).split()


def tables() -> list[str]:
    return ask(f"SELECT table_name FROM information_schema.tables WHERE table_schema = '{DATABASE}'")


def has_accounting() -> bool:
    if not shutil.which("mariadb"):
        return False
    attempt(["systemctl", "start", "mariadb"])
    return bool(tables())


def last_job(cluster: str, since: int) -> int:
    """The highest id of late. Ids wrap around, and an array's tasks get theirs long after they are submitted."""
    if f"{cluster}_job_table" not in tables():
        return 0
    lately = f"GREATEST(time_submit, time_start, time_end) >= {since:d}"
    return int(ask(f"SELECT COALESCE(MAX(id_job), 0) FROM {DATABASE}.`{cluster}_job_table` WHERE {lately}")[0])


def set_accounting_aside() -> bool:
    """Its tables, if it has any, move to a database of their own, so that an overwrite can be undone."""
    if not has_accounting():
        return False
    run(["systemctl", "stop", "slurmdbd"])
    ask(f"DROP DATABASE IF EXISTS {RECORDS_KEPT}")
    aside = f"{DATABASE}_before_{int(time.time())}"
    moves = ", ".join(f"{DATABASE}.`{name}` TO {aside}.`{name}`" for name in tables())
    ask(f"CREATE DATABASE {aside}; RENAME TABLE {moves}")
    return True


def _header(job_state: bytes) -> tuple[int, int]:
    """When it was saved, and the next job's id."""
    if not job_state.startswith(_JOB_STATE_BEGINS) or len(job_state) < _NEXT_ID_AT + 4:
        raise Failed("The backup's job_state is not in a form that Tigon knows.")
    return struct.unpack_from(">QI", job_state, _SAVED_AT)


def saved_at(state: Path) -> int:
    """The moment that a backup's queue is from, by the controller's clock."""
    with contextlib.suppress(tarfile.TarError, KeyError), tarfile.open(state) as archive:
        if file := archive.extractfile("job_state"):
            return _header(file.read(_NEXT_ID_AT + 4))[0]
    raise Failed("The backup has no job_state.")


def with_ids_after(job_state: bytes, last: int, unrecorded: int = 0) -> bytes:
    """An id must not be given again, or the new job would write over the slurm-ID.out of the former.

    `last` is the database's, and `unrecorded` is how many may have been given beyond it.
    """
    following = max(_header(job_state)[1], last + 1) + unrecorded
    if unrecorded and following > _MAX_JOB_ID:
        following -= _MAX_JOB_ID
    return job_state[:_NEXT_ID_AT] + struct.pack(">I", following) + job_state[_NEXT_ID_AT + 4 :]


def restore_state(source: Path, last: int, history: dict[str, list[str]] | None) -> None:
    """Whatever is there moves aside. A backup's file is whole or absent, and so is the folder.

    `history` is what the database says has become of the backup's jobs, if it knows.
    """
    attempt(["systemctl", "stop", "slurmctld"])
    target, slurm = pair.SLURM_STATE.resolve(), pwd.getpwnam("slurm")
    shutil.rmtree(draft := target.with_suffix(".restored"), ignore_errors=True)
    draft.mkdir(0o700)
    with tarfile.open(source) as archive:
        archive.extractall(draft, filter="data")
    if (draft / COSTS.name).exists():
        restore_costs(draft / COSTS.name, (slurm.pw_uid, slurm.pw_gid))
    jobs = (draft / "job_state").read_bytes()
    since = _header(jobs)[0]
    unrecorded = 0 if history else min(_IDS_A_SECOND * max(int(time.time()) - since, 100), _MOST_IDS_SKIPPED)
    (draft / "job_state").write_bytes(with_ids_after(jobs, last, unrecorded))
    write(draft / UNCHECKED, json.dumps({"version": 1, "since": since, "history": history}).encode())
    for path in [*draft.rglob("*"), draft]:
        os.chown(path, slurm.pw_uid, slurm.pw_gid, follow_symlinks=False)
    draft.chmod(0o755)
    run(["sync", "--file-system", str(draft)])
    if target.exists() and any(target.iterdir()):
        target.rename(target.with_name(f"{target.name}.before-restore-{int(time.time())}"))
    draft.replace(target)
    pair.renew(with_records=True)
    pair.kept("slurm-identity").unlink(missing_ok=True)
