"""Unix users and groups. Tigon changes only the users that it is given, and those that it was given before."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.programs import run

from .work import Entry, Work

DECLARED = "tigon-users"  # the group of everyone whom the inventory has ever named
_EXPIRED = "1"  # days since 1970


def _table(name: str) -> dict[str, list[str]]:
    return {row[0]: row for line in Path("/etc", name).read_text().splitlines() if len(row := line.split(":")) > 3}


def ensure_groups(groups: Sequence[Entry], work: Work) -> None:
    existing = _table("group") if groups else {}
    for group in groups:
        name, members = group["name"], set(group.get("members") or ())
        if name not in existing and work.change(f"add the group {name}"):
            run(["groupadd", *(["--gid", str(group["gid"])] if group.get("gid") else ["--system"]), name])
        have = set(filter(None, existing[name][3].split(","))) if name in existing else set()
        members |= have if group.get("append") else set()
        if members != have and work.change(f"set the members of {name}"):
            run(["gpasswd", "--members", ",".join(sorted(members)), name])


def _rename(wanted: Entry, existing: dict[str, list[str]], work: Work) -> bool:
    """Whether this is a renamed account's group, which keeps its gid and so its files."""
    for old in wanted.get("formerly", ()):
        if wanted["name"] not in existing and old in existing and existing[old][2] == str(wanted["gid"]):
            if work.change(f"rename the group {old} to {wanted['name']}"):
                run(["groupmod", "--new-name", wanted["name"], old])
            return True
    return False


def ensure_users(users: Sequence[Entry], groups: Sequence[Entry], work: Work) -> None:
    passwd, shadow, group = _table("passwd"), _table("shadow"), _table("group")
    groups = [each for each in groups if not _rename(each, group, work)]
    own_groups = [{"name": user["name"], "gid": user["gid"], "append": True} for user in users]
    clashes = [*_clashes("uid", users, passwd), *_clashes("gid", [*own_groups, *groups], group)]
    if clashes:
        raise Failed("Ids must be the same on every host, and no user was changed:\n" + "\n".join(clashes))
    ensure_groups(own_groups, work)
    for user in users:
        name, wanted = user["name"], [str(user["gid"]), user["comment"], user["home"], user["shell"]]
        options = [f"--{key}={value}" for key, value in zip(("gid", "comment", "home", "shell"), wanted, strict=True)]
        if name not in passwd:
            if work.change(f"add the user {name}"):
                run(["useradd", "--no-create-home", "--no-log-init", "-KSUB_UID_COUNT=0", "-KSUB_GID_COUNT=0",
                     f"--uid={user['uid']}", *options, name])  # fmt: skip
        elif passwd[name][3:7] != wanted and work.change(f"change the user {name}"):
            run(["usermod", *options, name])
        if name in shadow and shadow[name][7] == _EXPIRED and work.change(f"let {name} in again"):
            run(["usermod", "--expiredate=", name])
    # Someone who has left keeps their name and uid, so that their files and past jobs stay theirs.
    names = [user["name"] for user in users]
    for name in sorted(set(group[DECLARED][3].split(",") if DECLARED in group else ()) - set(names)):
        if name in shadow and shadow[name][7] != _EXPIRED and work.change(f"lock out {name}"):
            run(["usermod", f"--expiredate={_EXPIRED}", name])
    ensure_groups([{"name": DECLARED, "members": names, "append": True}], work)


def _clashes(kind: str, wanted: Sequence[Entry], table: dict[str, list[str]]) -> Iterator[str]:
    holders = {row[2]: name for name, row in table.items()}
    for entry in wanted:
        name, number = entry["name"], str(entry.get(kind) or "")
        if number and name in table and table[name][2] != number:
            yield f"{name} has the {kind} {table[name][2]} here, and {number} in the inventory"
        elif number and name not in table and number in holders:
            yield f"{name} is to have the {kind} {number}, which is {holders[number]}'s here"
