"""QOS, accounts and their users in Slurm's database. Only what Tigon made is ever removed, and never a job's record."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .commands import rows, run

MARK = "tigon"  # the comment on each association that Tigon made, and the description of each QOS
_AT_ONCE = 200

# The fields that Tigon keeps, as sacctmgr shows them when they are not set.
_GROUP = {"grpjobs": "", "grpsubmitjobs": "", "grptres": ""}
ASSOCIATION = {"share": "1", **_GROUP, "grptresmins": "", "qos": "", "defaultqos": ""}
QOS = {"priority": "0", "usagefactor": "1.000000", "maxwall": "", "maxtres": "", **_GROUP, "preempt": "", "flags": ""}
QOS |= {"maxjobspu": "", "maxsubmitjobspu": "", "maxtrespu": "", "gracetime": "0"}
_BARRED = {"grpsubmitjobs": "0"}
_INHERIT = "qos="

Values = Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    """A QOS, an account, or a user in an account."""

    ours: bool
    values: Values = field(default_factory=dict)
    parent: str = ""
    default: bool = False


@dataclass(frozen=True)
class Database:
    qos: Mapping[str, Entry] = field(default_factory=lambda: {"normal": Entry(False)})
    associations: Mapping[tuple[str, str], Entry] = field(default_factory=dict)  # by account and user
    by_partition: frozenset[str] = frozenset()  # accounts with associations for one partition, which are never ours
    jobs: Sequence[Mapping[str, str]] = ()


@dataclass(frozen=True)
class Step:
    says: str
    command: list[str]


def observe(cluster: str, jobs: Sequence[Mapping[str, str]]) -> Database:
    def listed(kind: str, fields: list[str], *options: str) -> list[dict[str, str]]:
        return rows(run(["sacctmgr", "-nP", "list", kind, *options, f"format={','.join(fields)}"]), fields)

    here = f"cluster={cluster}"
    defaults = {(row["account"], row["user"]) for row in listed("assoc", ["account", "user"], here, "onlydefaults")}
    fields = ["account", "user", "parentname", "partition", *ASSOCIATION, "comment"]
    associations = listed("assoc", fields, here, "woplimits")
    qos = listed("qos", ["name", *QOS, "grptresmins", "description"])
    qos = [row | {"gracetime": _seconds(row["gracetime"])} for row in qos]
    return Database(
        {row["name"]: Entry(row["description"] == MARK, row) for row in qos},
        {
            key: Entry(row["comment"] == MARK, row, row["parentname"], key in defaults)
            for row in associations
            if not row["partition"]
            for key in [(row["account"], row["user"])]
        },
        frozenset(row["account"] for row in associations if row["partition"]),
        jobs,
    )


def _seconds(shown: str) -> str:
    """sacctmgr shows [DAYS-]HH:MM:SS, and takes only seconds."""
    parts = reversed(shown.replace("-", ":").split(":"))
    return str(sum(int(part or 0) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False)))


def _items(text: str) -> set[str]:
    return set(filter(None, text.lower().split(",")))


def _settings(wanted: Values, old: Entry, unset: Values) -> tuple[str, list[str]]:
    """What differs, in words and as arguments. On what is not ours, a field that is not declared is left alone."""
    words, arguments = [], []
    for name, value in ({**unset, **wanted} if old.ours else wanted).items():
        before, added = old.values.get(name, unset.get(name, "")), value.startswith("+")
        # sacctmgr shows a QOS that is added to the inherited ones without its sign.
        if _items(before) == _items(value.lstrip("+")) or (added and not old.ours and value[1:] in _items(before)):
            continue
        arguments += [_INHERIT] * bool(added and before and old.ours)
        words.append(f"{name} {before or 'unset'} -> {value or 'unset'}")
        if "tres" in name:
            named = {item.partition("=")[0] for item in _items(value)}
            gone = sorted({item.partition("=")[0] for item in _items(before)} - named)
            value = ",".join([*filter(None, [value]), *(f"{each}=-1" for each in gone)])
        arguments.append(f"{name}={value or ('' if name in ('qos', 'preempt') else '-1')}")
    return ", ".join(words), arguments


def _sacctmgr(says: str, *arguments: str) -> Step:
    return Step(says, ["sacctmgr", "--immediate", *arguments])


def _modify(says: str, where: Sequence[str], arguments: Sequence[str]) -> Iterator[Step]:
    """One command cannot both drop an association's own list of QOS and add to the inherited one."""
    if _INHERIT in arguments and any(each.startswith("qos=+") for each in arguments):
        first = [each for each in arguments if each in (_INHERIT, "defaultqos=-1")]
        yield _sacctmgr(f"{says} (first: its own list goes)", "modify", *where, "set", *first)
        arguments = [each for each in arguments if each not in first]
    if arguments:
        yield _sacctmgr(says, "modify", *where, "set", *arguments)


def steps(policy: Mapping[str, Any], database: Database) -> Iterator[Step]:
    """The policy's accounts have parents before their children, and each user's first account is the default."""
    here, known = f"cluster={policy['cluster']}", database.associations
    for name in (name for name in policy["qos"] if name not in database.qos):
        yield _sacctmgr(f"add the QOS {name}", "add", "qos", name, f"description={MARK}")
    for name, values in policy["qos"].items():
        words, arguments = _settings(values, database.qos.get(name, Entry(True)), QOS)
        if arguments:
            yield _sacctmgr(f"QOS {name}: {words}", "modify", "qos", "where", f"names={name}", "set", *arguments)

    for name, account in policy["accounts"].items():
        old, parent = known.get((name, "")), account["parent"]
        if not old:
            old = Entry(True, parent=parent or "root")
            options = [f"names={name}", here, f"parent={old.parent}", f"comment={MARK}"]
            yield _sacctmgr(f"add the account {name}", "add", "account", *options)
        where = ["account", "where", f"names={name}", here]
        if old.parent != (parent := parent or ("root" if old.ours else old.parent)):
            yield from _modify(f"move {name} from {old.parent} to {parent}", where, [f"parent={parent}"])
        words, arguments = _settings(account["values"], old, ASSOCIATION)
        yield from _modify(f"account {name}: {words}", where, arguments)

    yield from _user_steps(policy, database)

    wanted = {(account, user) for user, entry in policy["users"].items() for account in entry["accounts"]}
    active = {(job["account"], job["user"].lower()) for job in database.jobs}
    left = {key: entry for key, entry in known.items() if not key[1] or key in wanted | active or not entry.ours}
    while empty := [
        account
        for (account, user), entry in left.items()
        if not user and entry.ours and account not in policy["accounts"] and account not in database.by_partition
        if not any(other.parent == account or (key[0] == account and key[1]) for key, other in left.items())
    ]:
        for name in empty:
            del left[name, ""]
            yield _sacctmgr(f"remove the account {name}", "delete", "account", "where", f"names={name}", here)

    used = {job["qos"] for job in database.jobs} | set(policy["qos"]) | set(policy["partition_qos"])
    used.update(*(_items(entry.values.get("qos", "")) for entry in left.values() if not entry.ours))
    for name in (name for name, entry in database.qos.items() if entry.ours and name not in used):
        yield _sacctmgr(f"remove the QOS {name}", "delete", "qos", "where", f"names={name}")


def _user_steps(policy: Mapping[str, Any], database: Database) -> Iterator[Step]:
    here, known, users = f"cluster={policy['cluster']}", database.associations, policy["users"]
    wanted = {(account, user): entry["values"] for user, entry in users.items() for account in entry["accounts"]}
    for account, names in _grouped([key for key in wanted if key not in known]):
        options = [f"names={names}", f"account={account}", here, f"comment={MARK}"]
        yield _sacctmgr(f"add {names} to {account}", "add", "user", *options)

    # Slurm will not take a user with jobs out of an account. Until those end, they may only submit no more.
    active = {(job["account"], job["user"].lower()) for job in database.jobs}
    leaving = {key: entry for key, entry in known.items() if key[1] and entry.ours and key not in wanted}
    barred = {
        key: {name: entry.values.get(name, v) for name, v in ASSOCIATION.items()} | _BARRED
        for key, entry in leaving.items()
        if key in active
    }
    alike = defaultdict(list)
    for key, values in (wanted | barred).items():
        there = {*database.qos, *policy["qos"]}
        existing = [name for name in values.get("qos", "").split(",") if name.lstrip("+") in there]
        values = {**values, "qos": ",".join(existing)} if "qos" in values else values
        words, arguments = _settings(values, known.get(key, Entry(True)), ASSOCIATION)
        if arguments:
            alike[words, tuple(arguments)].append(key)
    for (words, settings), keys in alike.items():
        for account, names in _grouped(keys):
            where = ["where", f"names={names}", f"account={account}", here, 'partition=""']
            yield from _modify(f"{names} in {account}: {words}", ["user", *where], settings)

    # A new user's first account becomes the default by itself, but accounts are added in no user's order.
    old_users = {user for _, user in known}
    defaults = [
        (entry["accounts"][0], user) for user, entry in users.items() if entry["accounts"][1:] or user in old_users
    ]
    for account, names in _grouped([key for key in defaults if not (key in known and known[key].default)]):
        where = ["where", f"names={names}", here]
        yield _sacctmgr(
            f"make {account} the default for {names}", "modify", "user", *where, "set", f"defaultaccount={account}"
        )

    # Slurm keeps a user's default account for as long as they have another.
    staying = {user for key in known.keys() - (leaving.keys() - active) if (user := key[1]) not in users}
    for last in (False, True):
        going = [
            k for k, e in leaving.items() if e.default == last and k not in active and not (last and k[1] in staying)
        ]
        for account, names in _grouped(going):
            where = ["where", f"names={names}", f"account={account}", here, 'partition=""']
            yield _sacctmgr(f"take {names} out of {account}", "delete", "user", *where)
    stuck = [k for k, e in leaving.items() if e.default and k not in active and k[1] in staying]
    for account, names in _grouped([key for key in stuck if known[key].values.get("grpsubmitjobs") != "0"]):
        where = ["where", f"names={names}", f"account={account}", here, 'partition=""']
        yield _sacctmgr(f"bar {names} from {account}", "modify", "user", *where, "set", "grpsubmitjobs=0")


def _grouped(keys: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    members = defaultdict(list)
    for account, user in keys:
        members[account].append(user)
    for account, names in members.items():
        for at in range(0, len(names), _AT_ONCE):
            yield account, ",".join(names[at : at + _AT_ONCE])
