"""The cost ledger: each instance, what each day cost, and what is remembered of the markets."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any

from tigon.base.errors import Unreadable
from tigon.clouds.protocol import Purchase

from .choice import Setback
from .engine import Market, Trend

VERSION = 2
FILE, BEGUN = "costs.sqlite", "costs-begun"
AMOUNTS = ("instance_seconds", "idle_seconds", "core_seconds", "lost_core_seconds", "evictions")
AMOUNTS_USD = ("compute_usd", "disk_usd", "transfer_usd")
_SCHEMA = f"""
CREATE TABLE instances (
    launch TEXT PRIMARY KEY, node TEXT, pool TEXT, cloud TEXT, type TEXT, zone TEXT, spot INT, cpus INT, price REAL,
    disk_price REAL, gib_price REAL, account TEXT, asked REAL, latest REAL, server TEXT, began REAL, billed REAL,
    ended REAL, sent INT, evicted INT);
CREATE INDEX open_instances ON instances (ended);
CREATE INDEX servers ON instances (server);
CREATE TABLE days (
    day TEXT, account TEXT, pool TEXT, {", ".join(f"{name} REAL DEFAULT 0" for name in (*AMOUNTS, *AMOUNTS_USD))},
    PRIMARY KEY (day, account, pool));
CREATE TABLE losses (job TEXT, start REAL, PRIMARY KEY (job, start));
CREATE TABLE trends (
    cloud TEXT, type TEXT, zone TEXT, at REAL, price REAL, mean REAL, evictions REAL, PRIMARY KEY (cloud, type, zone));
CREATE TABLE setbacks (
    cloud TEXT, type TEXT, zone TEXT, spot INT, at REAL, recent REAL, why TEXT, PRIMARY KEY (cloud, type, zone, spot));
"""
# What makes each format from the one before it.
_MIGRATIONS = (
    _SCHEMA,
    "ALTER TABLE instances ADD crossed INT DEFAULT 0; ALTER TABLE instances ADD zone_gib_price REAL DEFAULT 0.01",
)


@dataclass
class Instance:
    """It is written down before the cloud is asked. Prices are for an hour."""

    launch: str
    node: str
    pool: str
    cloud: str
    type: str
    zone: str
    spot: bool
    cpus: int
    price: float
    disk_price: float
    gib_price: float
    account: str  # which pays while no job is there: the one that last had one
    asked: float
    latest: float  # by when it will have shut itself down, if nobody looks after it
    server: str = ""
    began: float = 0
    billed: float = 0  # until when
    ended: float = 0
    sent: int = 0
    evicted: bool = False
    crossed: int = 0  # bytes between zones
    zone_gib_price: float = 0

    @property
    def market(self) -> Market:
        return Market(self.type, self.zone)

    @property
    def purchase(self) -> Purchase:
        return Purchase(self.type, self.zone, bool(self.spot))


@contextlib.contextmanager
def opened(folder: Path) -> Iterator["CostLedger"]:
    """One transaction: all that is written in it is kept, or none."""
    path, begun = folder / FILE, folder / BEGUN
    try:
        if begun.exists() and not (path.exists() and path.stat().st_size):
            raise Unreadable(f"the cost ledger {path} is gone or empty. To begin a new one, delete {begun}.")
        if not path.exists():
            path.touch(0o600)
            os.chown(path, folder.stat().st_uid, folder.stat().st_gid)
        with contextlib.closing(sqlite3.connect(path, timeout=20, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            if (version := db.execute("PRAGMA user_version").fetchone()[0]) > VERSION:
                raise Unreadable(f"{path} has format {version}, and this Tigon reads {VERSION}. Upgrade Tigon.")
            for number, script in enumerate(_MIGRATIONS[version:], version + 1):
                for statement in (*script.split(";"), f"PRAGMA user_version = {number}"):
                    db.execute(statement)
            yield CostLedger(db)
            db.execute("COMMIT")
        if not begun.exists():
            begun.touch()
    except (sqlite3.Error, OSError) as error:
        raise Unreadable(f"the cost ledger {path} cannot be used: {error}") from None


class CostLedger:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def open_instances(self) -> list[Instance]:
        return [Instance(*row) for row in self.db.execute("SELECT * FROM instances WHERE ended = 0")]

    def find(self, server: str, launch: str) -> Instance | None:
        """By its server, or by its launch if that has had none."""
        query = "SELECT * FROM instances WHERE server = ? OR (launch = ? AND server = '') ORDER BY server DESC"
        return next((Instance(*row) for row in self.db.execute(query, (server, launch))), None)

    def of_launch(self, launch: str) -> Instance | None:
        rows = self.db.execute("SELECT * FROM instances WHERE launch = ? ORDER BY server DESC", (launch,))
        return next((Instance(*row) for row in rows), None)

    def keep(self, instance: Instance) -> None:
        self.db.execute(f"REPLACE INTO instances VALUES ({','.join('?' * len(fields(Instance)))})", astuple(instance))

    def add(self, day: str, account: str, pool: str, **amounts: float) -> None:
        self.db.execute(
            f"INSERT INTO days (day, account, pool, {', '.join(amounts)}) VALUES (?, ?, ?{', ?' * len(amounts)}) "
            f"ON CONFLICT DO UPDATE SET {', '.join(f'{name} = {name} + excluded.{name}' for name in amounts)}",
            (day, account, pool, *amounts.values()),
        )

    def first_loss(self, job: str, start: float) -> bool:
        """Each of a job's nodes may tell of it."""
        return bool(self.db.execute("INSERT OR IGNORE INTO losses VALUES (?, ?)", (job, start)).rowcount)

    def days(self, first: str, last: str = "9") -> list[dict[str, Any]]:
        rows = self.db.execute("SELECT * FROM days WHERE day BETWEEN ? AND ? ORDER BY 1, 2, 3", (first, last))
        return [dict(zip(("day", "account", "pool", *AMOUNTS, *AMOUNTS_USD), row, strict=True)) for row in rows]

    def spent(self, since: str) -> dict[str, float]:
        query = f"SELECT account, SUM({' + '.join(AMOUNTS_USD)}) FROM days WHERE day >= ? GROUP BY account"
        return dict(self.db.execute(query, (since,)))

    def totals(self) -> dict[str, dict[str, float]]:
        """For each pool, since the ledger began."""
        names = (*AMOUNTS, *AMOUNTS_USD)
        rows = self.db.execute(f"SELECT pool, {', '.join(f'SUM({name})' for name in names)} FROM days GROUP BY pool")
        return {pool: dict(zip(names, values, strict=True)) for pool, *values in rows}

    def trends(self, cloud: str) -> dict[Market, Trend]:
        rows = self.db.execute("SELECT * FROM trends WHERE cloud = ?", (cloud,))
        return {Market(*row[1:3]): Trend(*row[3:]) for row in rows}

    def set_trend(self, cloud: str, market: Market, trend: Trend) -> None:
        self.db.execute("REPLACE INTO trends VALUES (?, ?, ?, ?, ?, ?, ?)", (cloud, *market, *trend))

    def setbacks(self, cloud: str) -> dict[tuple[Market, bool], Setback]:
        rows = self.db.execute("SELECT * FROM setbacks WHERE cloud = ?", (cloud,))
        return {(Market(*row[1:3]), bool(row[3])): Setback(*row[4:]) for row in rows}

    def set_back(self, instance: Instance, now: float, why: str) -> bool:
        """Whether it is a new one. Instances that were asked for before the last one fail with it."""
        before = self.setbacks(instance.cloud).get((instance.market, bool(instance.spot)), Setback())
        if instance.asked <= before.at and now - before.at < 600:
            return False
        values = (instance.cloud, *instance.purchase[:3], now, before.weight(now) + 1, why)
        self.db.execute("REPLACE INTO setbacks VALUES (?, ?, ?, ?, ?, ?, ?)", values)
        return True
