"""Holds accounts to their allocations while fair share decays.

Slurm has one figure for an account's usage. It decays, and GrpTRESMins is compared with it. So what an account has
spent is counted here from the jobs' records, and GrpTRESMins is kept at Slurm's figure plus what is left. Slurm itself
then holds a job that cannot be paid for.
"""

import json
import re
import struct
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from tigon.base.files import write

from . import accounting, jobs, live, pair
from .commands import SlurmError, rows, run

LEDGER = pair.SLURM_STATE / "tigon_allocations.json"  # there, both controllers see it and every backup has it
VERSION = 1
CHARGED = ("cpu", "gres/gpu")
_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}
_OVERLAP_SECONDS, _BATCH_SECONDS = 600, 7 * 86400
# A limit allows for this much decay to come. The range saves writing every limit every minute.
_LEAST_SECONDS, _USUAL_SECONDS, _MOST_SECONDS = 900, 3600, 7200

Amounts = dict[str, float]  # by kind of resource
Parents = Mapping[str, str]


@dataclass(frozen=True)
class Run:
    """One run of a job. A job that was requeued or resized has several."""

    record: str
    job: str
    account: str
    qos: str
    start: int
    end: int | None
    seconds: int  # without the time for which it was suspended
    resources: Mapping[str, int]


@dataclass
class Ledger:
    period: int | None  # when it began. None if allocations never renew
    since: int  # nothing before this is charged
    until: int  # runs that ended before this are fully charged
    spent: dict[str, Amounts] = field(default_factory=dict)  # in minutes, by account, without those beneath it
    charged: dict[str, int] = field(default_factory=dict)  # in seconds, for each run that may be listed again

    def charge(self, runs: Iterable[Run], factors: Mapping[str, float], queued: Collection[str], until: int) -> None:
        """`runs` are all that had not ended before `self.until`, as far as `until` at least."""
        self.until, charged = max(self.until, until), {}
        for each in runs:
            before = self.charged.get(each.record, min(max(self.since - each.start, 0), each.seconds))
            # A record whose end was lost would cost for ever.
            now = before if each.end is None and each.job not in queued else each.seconds
            if each.end is None or each.end >= self.until:
                charged[each.record] = now
            for kind in CHARGED:
                if cost := (now - before) / 60 * each.resources.get(kind, 0) * factors.get(each.qos, 1):
                    spent = self.spent.setdefault(each.account, {})
                    spent[kind] = spent.get(kind, 0) + cost
        self.charged = charged

    def totals(self, parents: Parents) -> dict[str, Amounts]:
        """What each account has spent, with those beneath it."""
        totals: dict[str, Amounts] = {}
        for account, spent in self.spent.items():
            while account:
                total = totals.setdefault(account, dict.fromkeys(CHARGED, 0))
                for kind, minutes in spent.items():
                    total[kind] += minutes
                account = parents.get(account, "")
        return totals


def period_start(period: str, now: float) -> int | None:
    """In the controller's time zone."""
    if period not in _MONTHS:
        return None
    today = datetime.fromtimestamp(now)
    return int(datetime(today.year, today.month - (today.month - 1) % _MONTHS[period], 1).timestamp())


def limit(present: int | None, left: float, usage: int, half_life: int) -> int:
    """The GrpTRESMins under which Slurm starts jobs worth at most `left`. `usage` is its own, decaying figure."""
    if left <= 0:
        return 0
    highest, usual, lowest = (
        round(left + usage * (0.5 ** (seconds / half_life) if half_life else 1))
        for seconds in (_LEAST_SECONDS, _USUAL_SECONDS, _MOST_SECONDS)
    )
    return present if present is not None and lowest <= present <= highest else usual


def amounts(text: str) -> dict[str, int]:
    """Of `cpu=4,mem=2G,gres/gpu=1`, what is charged."""
    pairs = (item.partition("=") for item in text.split(","))
    return {kind: int(count) for kind, _, count in pairs if kind in CHARGED}


def _text(counts: Mapping[str, int]) -> str:
    return ",".join(f"{kind}={count}" for kind, count in counts.items())


def declared(policy: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """The minutes that each account with an allocation may spend."""
    given = {name: account["values"].get("grptresmins") for name, account in policy["accounts"].items()}
    return {name: amounts(text) for name, text in given.items() if text}


def with_present_limits(policy: Mapping[str, Any], database: accounting.Database) -> dict[str, Any]:
    """The policy, but for the limits that `enforce` moves. A new one is 0 until that has counted what is left."""
    accounts = dict(policy["accounts"])
    for name, allocation in declared(policy).items():
        present = _present_limits(database, name)
        limits = _text({kind: present.get(kind, 0) for kind in allocation})
        accounts[name] = accounts[name] | {"values": accounts[name]["values"] | {"grptresmins": limits}}
    return {**policy, "accounts": accounts}


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """In words, what `with_present_limits` hides."""
    old, new = declared(before), declared(after)

    def hours(minutes: int | None) -> str:
        return "unset" if minutes is None else f"{minutes / 60:.0f} hours"

    said = [
        f"account {name}: allocation of {kind} {hours(had)} -> {hours(minutes)}"
        for name, allocation in new.items()
        for kind, minutes in allocation.items()
        if (had := old.get(name, {}).get(kind)) != minutes
    ]
    if new and before.get("period", after["period"]) != after["period"]:
        said.append(f"allocation period {before['period']} -> {after['period']}")
    return said


def _present_limits(database: accounting.Database, account: str) -> dict[str, int]:
    entry = database.associations.get((account, ""))
    return amounts(entry.values.get("grptresmins", "")) if entry else {}


def load() -> Ledger | None:
    if not LEDGER.exists():
        return None
    try:
        stored = json.loads(LEDGER.read_text())
        if (version := stored.pop("version")) != VERSION:
            raise SlurmError(f"A later Tigon has written {LEDGER}: it has format {version}. Upgrade Tigon.")
        return Ledger(**stored)
    except (ValueError, KeyError, TypeError):
        raise SlurmError(f"{LEDGER} is damaged. Remove it, and the period is counted again.") from None


def _save(ledger: Ledger) -> None:
    write(LEDGER, json.dumps({"version": VERSION, **asdict(ledger)}))


def _runs(first: int, last: int) -> list[Run]:
    fields = ["dbindex", "jobidraw", "account", "qos", "start", "end", "elapsedraw", "alloctres"]
    span = [time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at)) for at in (first, last)]
    command = ["env", "TZ=UTC", "SLURM_TIME_FORMAT=%s", "sacct", "-nP", "--allusers", "--allocations", "--duplicates"]
    listed = run([*command, f"--starttime={span[0]}", f"--endtime={span[1]}", f"--format={','.join(fields)}"])
    return [
        Run(
            record=row["dbindex"],
            job=row["jobidraw"],
            account=row["account"],
            qos=row["qos"],
            start=int(row["start"]),
            end=int(row["end"]) if row["end"].isdigit() else None,
            seconds=int(row["elapsedraw"]),
            resources=amounts(row["alloctres"]),
        )
        for row in rows(listed, fields)
        if row["start"].isdigit()
    ]


def _slurms_usage() -> dict[str, dict[str, int]]:
    shares = rows(run(["sshare", "-nP", "--format=account,user,grptresraw"]), ["account", "user", "usage"])
    return {row["account"].strip(): amounts(row["usage"]) for row in shares if not row["user"]}


def _parents(database: accounting.Database) -> Parents:
    return {account: entry.parent for (account, user), entry in database.associations.items() if not user}


def _from_slurms_usage(period: int | None, parents: Parents) -> Ledger:
    """Slurm has charged the jobs that have ended, and those that run as far as its last reckoning."""
    now, usage = int(time.time()), _slurms_usage()
    ledger = Ledger(period, now, now, {account: dict(minutes) for account, minutes in usage.items()})
    for account, minutes in usage.items():
        above = ledger.spent.get(parents.get(account, ""), {})
        for kind in above.keys() & minutes.keys():
            above[kind] -= minutes[kind]
    if (path := pair.SLURM_STATE / "priority_last_decay_ran").exists():
        (reckoned,) = struct.unpack_from(">q", path.read_bytes())
        running = (each for each in _runs(now - 1, now + 1) if each.end is None)
        ledger.charged = {each.record: min(max(reckoned - each.start, 0), each.seconds) for each in running}
    return ledger


def take_over(database: accounting.Database) -> None:
    """Where usage has so far not decayed, Slurm's figure is what was spent. Call it before decay is turned on."""
    settings = live.config()
    if not LEDGER.exists() and not accounting.seconds(settings.get("PriorityDecayHalfLife", "1")):
        period = period_start(settings.get("PriorityUsageResetPeriod", "").lower(), time.time())
        _save(_from_slurms_usage(period, _parents(database)))


def _records_are_complete() -> bool:
    """Whether the database has been told all that the controller knew a moment ago."""
    for _ in range(10):
        if re.search(r"DBD Agent queue size: *0\b", run(["sdiag"])):
            return True
        time.sleep(0.5)
    return False


def _counted(period: str, database: accounting.Database, queued: Collection[str], complete: bool) -> Ledger:
    now, ledger = int(time.time()), load()
    start = period_start(period, now)
    if start is not None and (not ledger or ledger.period != start):
        ledger = Ledger(start, start, start)
    ledger = ledger or _from_slurms_usage(None, _parents(database))
    factors = {name: float(entry.values.get("usagefactor") or 1) for name, entry in database.qos.items()}
    # A week at a time, so that a first count of a whole year fits in memory.
    while complete and (until := ledger.until + _BATCH_SECONDS) < now - _OVERLAP_SECONDS:
        ledger.charge(_runs(ledger.until, until), factors, queued, until)
    until = now - _OVERLAP_SECONDS if complete else ledger.until
    ledger.charge(_runs(ledger.until, max(now, ledger.until) + 60), factors, queued, until)
    _save(ledger)
    return ledger


def enforce(policy: Mapping[str, Any]) -> None:
    """Charges what has run since the last call, and moves the limits."""
    if not (allocations := declared(policy)) or "period" not in policy:
        return
    queued = {job.number for job in jobs.read(timeout=300)}
    complete, database = _records_are_complete(), accounting.observe(policy["cluster"], ())
    spent = _counted(policy["period"], database, queued, complete).totals(_parents(database))
    usage, half_life = _slurms_usage(), accounting.seconds(live.config().get("PriorityDecayHalfLife", ""))
    for account in allocations.keys() & usage.keys():
        present, wanted = _present_limits(database, account), {}
        for kind, minutes in allocations[account].items():
            left = minutes - spent.get(account, {}).get(kind, 0)
            wanted[kind] = limit(present.get(kind), left, usage[account].get(kind, 0), half_life)
            if not complete:  # more may have been spent than is known
                wanted[kind] = min(wanted[kind], present.get(kind, wanted[kind]))
        if not wanted.items() <= present.items():
            where = ["where", f"names={account}", f"cluster={policy['cluster']}"]
            run(["sacctmgr", "--immediate", "modify", "account", *where, "set", f"grptresmins={_text(wanted)}"])
