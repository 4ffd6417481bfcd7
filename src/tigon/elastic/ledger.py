"""What must outlast the reconciler: launches with their tokens, how pools have fared, and what happened."""

import contextlib
import hashlib
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import astuple, fields
from pathlib import Path

from tigon.base.errors import Unreadable

from .model import Launch, Silence, Standing

VERSION = 1
_EVENTS_KEPT = 1000
_SCHEMA = """
CREATE TABLE IF NOT EXISTS launches (
    id TEXT NOT NULL, node TEXT PRIMARY KEY, pool TEXT, cloud TEXT, flavour TEXT, created REAL, server TEXT, cause TEXT,
    error TEXT, joined REAL, address TEXT, host_key TEXT, kit TEXT, token_hash TEXT, expires REAL);
CREATE TABLE IF NOT EXISTS standings (
    pool TEXT PRIMARY KEY, refusals INT, failed_boots INT, failed_at REAL, aside_until REAL, stopped INT, reason TEXT);
CREATE TABLE IF NOT EXISTS silences (cloud TEXT PRIMARY KEY, since REAL, error TEXT);
CREATE TABLE IF NOT EXISTS requeued (job TEXT PRIMARY KEY, lent INT, at REAL);
CREATE TABLE IF NOT EXISTS events (at REAL, node TEXT, what TEXT);
"""
_LAUNCH = ", ".join(field.name for field in fields(Launch))


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


class Ledger:
    def __init__(self, folder: Path) -> None:
        path = folder / "ledger.sqlite"
        if not path.exists():
            path.touch(0o600)
            os.chown(path, folder.stat().st_uid, folder.stat().st_gid)
        self.db = sqlite3.connect(path, timeout=60, isolation_level=None)
        try:
            version = self.db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise Unreadable(f"{path} is damaged ({error}). Delete it: running nodes are found again.") from None
        if version > VERSION:
            raise Unreadable(f"{path} has format {version}, and this Tigon reads {VERSION}. Upgrade Tigon.")
        if not version:
            self.db.executescript(f"BEGIN IMMEDIATE; {_SCHEMA} PRAGMA user_version = {VERSION}; COMMIT;")

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Whole or not at all, and with one write to the disk."""
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def launches(self) -> dict[str, Launch]:
        return {row[1]: Launch(*row) for row in self.db.execute(f"SELECT {_LAUNCH} FROM launches")}

    def add(self, launch: Launch, expires: float, token: str = "") -> None:
        """Of the token, only a hash is kept."""
        values = (*astuple(launch), _hash(token) if token else None, expires)
        self.db.execute(f"REPLACE INTO launches VALUES ({','.join('?' * len(values))})", values)

    def update(self, launch: Launch, **values: object) -> None:
        changes = ", ".join(f"{name} = ?" for name in values)
        self.db.execute(
            f"UPDATE launches SET {changes} WHERE node = ? AND id = ?", (*values.values(), launch.node, launch.id)
        )

    def forget(self, node: str) -> None:
        self.db.execute("DELETE FROM launches WHERE node = ?", (node,))

    def holders(self, token: str, now: float) -> list[Launch]:
        """The launches that may still join with it. Servers that are made together have the same."""
        query = f"SELECT {_LAUNCH} FROM launches WHERE token_hash = ? AND expires >= ?"
        return [Launch(*row) for row in self.db.execute(query, (_hash(token), now))]

    def redeem(self, token: str, address: str, host_key: str, now: float, secret: str = "") -> Launch | None:
        """Succeeds once for each server, from the address that its cloud gave it. Its secret then takes its place."""
        rows = self.db.execute(
            "UPDATE launches SET joined = ?, host_key = ?, token_hash = ?, expires = 0 WHERE node = "
            "(SELECT node FROM launches WHERE token_hash = ? AND address = ? AND expires >= ?) "
            f"RETURNING {_LAUNCH}",
            (now, host_key, _hash(secret) if secret else None, _hash(token), address, now),
        ).fetchall()
        return Launch(*rows[0]) if rows else None

    def joined(self, secret: str, address: str) -> Launch | None:
        """The node that has joined with this secret, from there."""
        query = f"SELECT {_LAUNCH} FROM launches WHERE token_hash = ? AND address = ? AND joined > 0"
        return next((Launch(*row) for row in self.db.execute(query, (_hash(secret), address))), None)

    def standings(self) -> dict[str, Standing]:
        return {row[0]: Standing(*row[1:]) for row in self.db.execute("SELECT * FROM standings")}

    def set_standing(self, pool: str, standing: Standing | None) -> None:
        if standing:
            self.db.execute("REPLACE INTO standings VALUES (?, ?, ?, ?, ?, ?, ?)", (pool, *astuple(standing)))
        else:
            self.db.execute("DELETE FROM standings WHERE pool = ?", (pool,))

    def silences(self) -> dict[str, Silence]:
        return {row[0]: Silence(*row[1:]) for row in self.db.execute("SELECT * FROM silences")}

    def set_silence(self, cloud: str, silence: Silence | None) -> None:
        if silence:
            self.db.execute("REPLACE INTO silences VALUES (?, ?, ?)", (cloud, *astuple(silence)))
        else:
            self.db.execute("DELETE FROM silences WHERE cloud = ?", (cloud,))

    def requeued(self) -> dict[str, tuple[bool, float]]:
        """For each job on its way back to the queue: whether it was only lent that right, and when it may start."""
        return {job: (bool(lent), at) for job, lent, at in self.db.execute("SELECT * FROM requeued")}

    def add_requeued(self, job: str, lent: bool, due: float) -> None:
        self.db.execute(
            "INSERT INTO requeued VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = excluded.at", (job, lent, due)
        )

    def drop_requeued(self, job: str) -> None:
        self.db.execute("DELETE FROM requeued WHERE job = ?", (job,))

    def record(self, now: float, node: str, what: str) -> None:
        row = self.db.execute("INSERT INTO events VALUES (?, ?, ?)", (now, node, what)).lastrowid or 0
        self.db.execute("DELETE FROM events WHERE rowid <= ?", (row - _EVENTS_KEPT,))

    def events(self, count: int) -> list[dict[str, object]]:
        rows = self.db.execute("SELECT * FROM events ORDER BY rowid DESC LIMIT ?", (count,)).fetchall()
        return [{"at": at, "node": node, "what": what} for at, node, what in reversed(rows)]
