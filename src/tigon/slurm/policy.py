"""Brings Slurm's accounts, QOS and reservations to a policy. Ansible calls it, and so does the directory's timer."""

import contextlib
import fcntl
import json
import re
import sys
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from . import accounting, live, pair, reservations
from .commands import SlurmError, run


def members(group: str) -> list[str] | None:
    """None if the directory cannot say. While it is away, SSSD answers from its cache or not at all."""
    with contextlib.suppress(SlurmError):  # it may not be in the cache
        run(["sss_cache", "--group", group])
    try:
        listed = run(["getent", "--service=sss", "group", group]).strip().split(":")[3].split(",")
    except (SlurmError, IndexError):
        return None
    return [name.lower() for name in listed if re.fullmatch(r"\w[\w.@-]*", name, re.ASCII)]


def with_members(
    policy: Mapping[str, Any], groups: Mapping[str, list[str] | None], database: accounting.Database
) -> dict[str, Any]:
    """The policy with each account's members from the directory. An account whose group is unknown keeps its own."""
    users = {name: {**entry, "accounts": list(entry["accounts"])} for name, entry in policy["users"].items()}
    for account, names in groups.items():
        kept = [
            user for (there, user), entry in database.associations.items() if there == account and user and entry.ours
        ]
        for name in kept if names is None else names:
            old = database.associations.get((account, name))
            if names is None and old and old.values.get("grpsubmitjobs") == "0":
                continue  # they had already left
            accounts = users.setdefault(name, {"accounts": [], "values": {}})["accounts"]
            if account not in accounts:
                accounts.insert(0 if old and old.default and name not in policy["users"] else len(accounts), account)
    return {**policy, "users": users}


def reconcile(policy: Mapping[str, Any] | None, check: bool) -> tuple[list[str], list[str]]:
    """What changed, and warnings. Without a policy, it uses the one that it was last given."""
    with Path("/run/tigon-policy.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stored = pair.kept("policy.json")
        wanted = policy or json.loads(stored.read_text())
        try:
            jobs = live.jobs()
            database, reserved = accounting.observe(wanted["cluster"], jobs), reservations.observe()
        except SlurmError:
            if not check:
                raise
            jobs, database, reserved = [], accounting.Database(), {}
        groups = {name: members(entry["group"]) for name, entry in wanted["accounts"].items() if entry["group"]}
        steps = list(accounting.steps(with_members(wanted, groups, database), database))
        if policy:
            steps += reservations.steps(
                policy["reservations"], reserved, {job["reservation"] for job in jobs}, datetime.now()
            )
        if policy and not check:
            (draft := stored.with_suffix(".new")).write_text(json.dumps(policy))
            draft.replace(stored)
        for step in () if check else steps:
            try:
                run(step.command)
            except SlurmError as error:
                if not re.search("Nothing (modified|new added|deleted)", str(error)):
                    raise SlurmError(f"Slurm would not do this: {step.says}. It said: {error}") from None
    unknown = [name for name, names in groups.items() if names is None]
    warnings = [
        f"The directory did not give the group {wanted['accounts'][n]['group']}: {n} keeps its members."
        for n in unknown
    ]
    return [step.says for step in steps], warnings


if __name__ == "__main__":
    try:
        print(*(line for lines in reconcile(None, check=False) for line in lines), sep="\n")
    except SlurmError as failure:
        sys.exit(str(failure))
