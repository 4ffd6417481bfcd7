"""Brings Slurm's accounts, QOS and reservations to a policy. Ansible calls it, and so do two timers."""

import contextlib
import json
import re
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import locked, write

from . import accounting, allocations, jobs, pair, reservations, roster
from .commands import SlurmError, run


def _look_up(table: str, name: str) -> str | None:
    """While the directory is away, SSSD answers from its cache or not at all."""
    with contextlib.suppress(SlurmError):  # it may not be in the cache
        run(["sss_cache", "--group" if table == "group" else "--user", name])
    try:
        return run(["getent", "--service=sss", table, name]).strip()
    except SlurmError:
        return None


def members(group: str, present: Sequence[str]) -> list[str] | None:
    """None if the directory cannot say. If it knows the present members and not their group, the group is gone."""
    entry = _look_up("group", group)
    if entry is None and any(_look_up("passwd", user) for user in present[:5]):
        entry = _look_up("group", group) or ":::"  # again, in case SSSD was just starting
    if entry is None or entry.count(":") < 3:
        return None
    return [name.lower() for name in entry.split(":")[3].split(",") if re.fullmatch(r"\w[\w.@-]*", name, re.ASCII)]


def _members_of(database: accounting.Database, account: str | None = None) -> list[str]:
    return [
        user
        for (there, user), entry in database.associations.items()
        if user and entry.ours and not entry.retired and account in (None, there)
    ]


def with_members(
    policy: Mapping[str, Any], groups: Mapping[str, list[str] | None], database: accounting.Database
) -> dict[str, Any]:
    """The policy with each account's members from the directory. An account whose group is unknown keeps its own."""
    users = {name: {**entry, "accounts": list(entry["accounts"])} for name, entry in policy["users"].items()}
    for account, names in groups.items():
        for name in _members_of(database, account) if names is None else names:
            old = database.associations.get((account, name))
            if names is None and old and old.values.get("grpsubmitjobs") == "0":
                continue  # they had already left
            accounts = users.setdefault(name, {"accounts": [], "values": {}})["accounts"]
            if account not in accounts:
                accounts.insert(0 if old and old.default and name not in policy["users"] else len(accounts), account)
    return {**policy, "users": users}


def _alone() -> contextlib.AbstractContextManager[None]:
    return locked(Path("/run/tigon-policy.lock"))


def _stored() -> Mapping[str, Any]:
    path = pair.kept("policy.json")
    return json.loads(path.read_text()) if path.exists() else roster.NOBODY


def _observe(cluster: str) -> accounting.Database:
    database, ledger = accounting.observe(cluster, jobs.read(timeout=300)), allocations.load()
    spenders = [account for account, spent in ledger.spent.items() if any(spent.values())] if ledger else []
    return accounting.with_usage(database, spenders)


def _groups(policy: Mapping[str, Any], database: accounting.Database) -> dict[str, list[str] | None]:
    return {
        name: members(entry["group"], _members_of(database, name))
        for name, entry in policy["accounts"].items()
        if entry["group"]
    }


def preview(policy: Mapping[str, Any], allow_removals: bool = False) -> dict[str, Any]:
    """What `reconcile` would do to users and accounts. Without Slurm, all that is known is the last policy."""
    before = _stored()
    renamed, doubts = roster.renames(before, policy)
    policy = {**policy, "renamed": renamed}
    present: list[str] = []
    joining, said = policy["users"], []
    with contextlib.suppress(SlurmError):
        if pair.running():
            database = _observe(policy["cluster"])
            wanted = with_members(policy, _groups(policy, database), database)
            present, joining = _members_of(database), wanted["users"]
            said = [step.says for step in accounting.steps(allocations.with_present_limits(wanted, database), database)]
    report = roster.difference(before, policy, present, joining)
    too_many = report.pop("too_many")
    refusals = doubts + ([] if allow_removals else too_many)
    return report | {"policy": said + allocations.changes(before, policy), "refusals": refusals, "renamed": renamed}


def keep_spent_hours() -> None:
    """Under a policy of format 1, Slurm's own usage was what an account had spent. Without Slurm, records will do."""
    before = _stored()
    if before.get("version") == 1 and allocations.declared(before) and pair.running():
        with _alone(), contextlib.suppress(SlurmError):
            allocations.take_over(accounting.observe(before["cluster"], ()))


def prepare(policy: Mapping[str, Any], allow_removals: bool, check: bool) -> dict[str, Any]:
    """The preview. A run that goes on from it may change accounts, so their spent hours are kept first."""
    report = preview(policy, allow_removals)
    if not check and not report["refusals"]:
        keep_spent_hours()
    return report


def reconcile(policy: Mapping[str, Any] | None, check: bool) -> tuple[list[str], list[str]]:
    """What changed, and warnings. Without a policy, it uses the one that it was last given."""
    with _alone():
        before = _stored()
        wanted = {**policy, "renamed": roster.renames(before, policy)[0]} if policy else before
        try:
            database, reserved = _observe(wanted["cluster"]), reservations.observe()
        except SlurmError:
            if not check:
                raise
            database, reserved = accounting.Database(), {}
        groups = _groups(wanted, database)
        in_full = allocations.with_present_limits(with_members(wanted, groups, database), database)
        steps = list(accounting.steps(in_full, database))
        if policy:
            steps += reservations.steps(
                policy["reservations"], reserved, {job.reservation for job in database.jobs}, datetime.now()
            )
        if policy and not check:
            write(pair.kept("policy.json"), json.dumps(wanted).encode(), 0o644)
        for step in () if check else steps:
            try:
                run(step.command)
            except SlurmError as error:
                if not re.search("Nothing (modified|new added|deleted)", str(error)):
                    raise SlurmError(f"Slurm would not do this: {step.says}. It said: {error}") from None
        if policy and not check:
            allocations.enforce(wanted)
    unknown = [name for name, names in groups.items() if names is None]
    warnings = [
        f"The directory did not give the group {wanted['accounts'][n]['group']}: {n} keeps its members."
        for n in unknown
    ]
    return [step.says for step in steps] + (allocations.changes(before, policy) if policy else []), warnings


def main(task: str = "members") -> None:
    if task == "allocations":
        with _alone():
            allocations.enforce(_stored())
    else:
        print(*(line for lines in reconcile(None, check=False) for line in lines), sep="\n")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (Failed, SlurmError) as failure:
        sys.exit(str(failure))
