"""Who comes and goes between two policies, which accounts were renamed, and whether too many would go."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

Policy = Mapping[str, Any]

NOBODY: Policy = {"accounts": {}, "users": {}}
_NAMED = 8


def _some(names: Collection[str]) -> str:
    listed = sorted(names)
    return ", ".join(listed[:_NAMED]) + (f" and {len(listed) - _NAMED} more" if listed[_NAMED:] else "")


def _accounts(policy: Policy, present: Policy) -> set[str]:
    """The site's own. Two others come and go with their users, unless the site has given them settings."""
    implied = (present["proof_user"], present["default_account"])
    return {name for name, account in policy["accounts"].items() if name not in implied or account["values"]}


def _contents(policy: Policy, account: str, present: Policy) -> set[tuple[str, str]]:
    users = {name for name, user in policy["users"].items() if account in user["accounts"]} - {present["proof_user"]}
    children = (name for name, other in policy["accounts"].items() if other["parent"] == account)
    return {("user", name) for name in users} or {("account", name) for name in children}


def _likeness(before: Policy, old: str, after: Policy, new: str) -> tuple[bool, float, bool] | None:
    """None unless they have the same gid or group, or mostly the same members. Otherwise more is more alike."""
    was, now = before["accounts"][old], after["accounts"][new]
    same_group = any(was.get(key) and was[key] == now[key] for key in ("gid", "group"))
    had, has = _contents(before, old, after), _contents(after, new, after)
    shared = len(had & has) / len(had | has) if had else 0
    return (same_group, shared, was["values"] == now["values"]) if same_group or shared > 0.5 else None


def renames(before: Policy, after: Policy) -> tuple[dict[str, str], list[str]]:
    """For each former account, the one that takes over its usage; and the cases that cannot be told."""
    accounts, found, doubts = after["accounts"], {}, []
    for old, heir in before.get("renamed", {}).items():
        if old not in accounts and heir in (*accounts, "root"):
            told = accounts[heir]["replaces"] if heir in accounts else None
            found[old] = heir if told is None else "root"
    found |= {old: name for name, account in accounts.items() for old in account["replaces"] or ()}
    gone = sorted(_accounts(before, after) - accounts.keys() - found.keys())
    come = sorted(n for n in _accounts(after, after) - before["accounts"].keys() if accounts[n]["replaces"] is None)
    for old in gone:
        scores = {new: score for new in come if (score := _likeness(before, old, after, new))}
        best = [new for new, score in scores.items() if score == max(scores.values())]
        if len(best) == 1:
            found[old] = best[0]
        elif best:
            doubts.append(
                f"cluster_accounts: {old} goes, and {' or '.join(best)} may be its new name. "
                f"Give the one that takes over its usage `replaces: [{old}]`, or give each `replaces: []`."
            )
    return found, doubts


def difference(before: Policy, after: Policy, members: Collection[str], joining: Collection[str]) -> dict[str, Any]:
    """`members` are the users whom Slurm's accounts have, and `joining` those that they are to have."""
    proof = {after["proof_user"]}
    declared, staying, members = before["users"].keys() - proof, after["users"].keys() - proof, set(members) - proof
    old, new = _accounts(before, after), _accounts(after, after)
    renamed = {name: heir for name, heir in after["renamed"].items() if name in old and heir in new}
    losses = [
        ("users in cluster_users", declared - staying, declared),
        ("users in Slurm's accounts", members - set(joining), members),
        ("accounts", old - new - renamed.keys(), old),
    ]
    return {
        "users": {
            "added": sorted((staying - declared) | (set(joining) - proof - members - declared)),
            "removed": sorted(losses[0][1] | losses[1][1]),
        },
        "accounts": {
            "added": sorted(new - old - set(renamed.values())),
            "removed": sorted(losses[2][1]),
            "renamed": renamed,
        },
        "too_many": list(_too_many(losses)),
    }


def _too_many(losses: Collection[tuple[str, set[str], set[str]]]) -> Iterator[str]:
    told: list[set[str]] = []
    for what, going, present in losses:
        if 2 * len(going) > len(present) and going not in told:
            told.append(going)
            yield (
                f"This run would remove {len(going)} of the {len(present)} {what}: {_some(going)}. "
                "If that is meant, run it with -e tigon_allow_removals=true."
            )
