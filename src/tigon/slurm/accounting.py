"""QOS, accounts and their users in Slurm's database. Only what Tigon made is ever removed, and never a job's record.

Slurm forgets the usage of what is deleted. So a user or an account that leaves is retired until its usage has decayed.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .commands import SlurmError, rows, run
from .jobs import Job

MARK = "tigon"  # the comment on each association that Tigon made, and the description of each QOS
RETIRED = "tigon-retired"  # in its place, on one that has left. job_submit.lua refuses its jobs
_AT_ONCE = 200

# The fields that Tigon keeps, as sacctmgr shows them when they are not set.
_GROUP = {"grpjobs": "", "grpsubmitjobs": "", "grptres": ""}
ASSOCIATION = {"share": "1", **_GROUP, "grptresmins": "", "qos": "", "defaultqos": "", "comment": MARK}
QOS = {"priority": "0", "usagefactor": "1.000000", "maxwall": "", "maxtres": "", **_GROUP, "preempt": "", "flags": ""}
QOS |= {"maxjobspu": "", "maxsubmitjobspu": "", "maxtrespu": "", "gracetime": "0"}
_BARRED = {"grpsubmitjobs": "0", "comment": RETIRED}
_INHERIT = "qos="

Values = Mapping[str, str]


@dataclass(frozen=True)
class Entry:
    """A QOS, an account, or a user in an account."""

    ours: bool
    values: Values = field(default_factory=dict)
    parent: str = ""
    default: bool = False

    @property
    def retired(self) -> bool:
        return self.values.get("comment") == RETIRED


@dataclass(frozen=True)
class Database:
    qos: Mapping[str, Entry] = field(default_factory=lambda: {"normal": Entry(False)})
    associations: Mapping[tuple[str, str], Entry] = field(default_factory=dict)  # by account and user
    by_partition: frozenset[str] = frozenset()  # accounts with associations for one partition, which are never ours
    jobs: Sequence[Job] = ()
    used: frozenset[tuple[str, str]] = frozenset()  # the associations that have usage of their own to lose


@dataclass(frozen=True)
class Step:
    says: str
    command: list[str]


def observe(cluster: str, jobs: Sequence[Job]) -> Database:
    def listed(kind: str, fields: list[str], *options: str) -> list[dict[str, str]]:
        return rows(run(["sacctmgr", "-nP", "list", kind, *options, f"format={','.join(fields)}"]), fields)

    here = f"cluster={cluster}"
    defaults = {(row["account"], row["user"]) for row in listed("assoc", ["account", "user"], here, "onlydefaults")}
    fields = ["account", "user", "parentname", "partition", *ASSOCIATION]
    associations = listed("assoc", fields, here, "woplimits")
    qos = listed("qos", ["name", *QOS, "grptresmins", "description"])
    qos = [row | {"gracetime": str(seconds(row["gracetime"]))} for row in qos]
    return Database(
        {row["name"]: Entry(row["description"] == MARK, row) for row in qos},
        {
            key: Entry(row["comment"] in (MARK, RETIRED), row, row["parentname"], key in defaults)
            for row in associations
            if not row["partition"]
            for key in [(row["account"], row["user"])]
        },
        frozenset(row["account"] for row in associations if row["partition"]),
        jobs,
    )


def with_usage(database: Database, spenders: Iterable[str]) -> Database:
    """Whatever the controller does not show to be unused counts as used. So do accounts that have spent this period."""
    try:
        shares = rows(run(["sshare", "-anP", "--format=account,user,rawusage"]), ["account", "user", "usage"])
    except SlurmError:
        shares = []
    usage: dict[tuple[str, str], int] = defaultdict(int)
    for row in shares:
        usage[row["account"].strip(), row["user"].lower()] += int(row["usage"] or 0)
    own = dict(usage)
    for (account, user), amount in usage.items():
        entry = database.associations.get((account, ""))
        if (above := (account if user else entry.parent if entry else "", "")) in own:
            own[above] -= amount + 1  # each figure is rounded down
    used = {key for key in database.associations if own.get(key, 1) > 0}
    return replace(database, used=frozenset(used | {(account, "") for account in spenders}))


def seconds(shown: str) -> int:
    """sacctmgr shows [DAYS-]HH:MM:SS, and takes only seconds."""
    parts = reversed(shown.replace("-", ":").split(":"))
    return sum(int(part or 0) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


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
        if added and before and old.ours:
            arguments.append(_INHERIT)
        if name == "comment":
            words.append("retired, with its usage kept" if value == RETIRED else "no longer retired")
        elif name == "grptresmins" and old.parent and value:
            words.append("held to its allocation")  # the figure is not the declared one: see allocations.py
        else:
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


def _beneath(name: str, parents: Mapping[str, str]) -> list[str]:
    """The accounts beneath one, each before its own children."""
    return [each for child in parents if parents[child] == name for each in (child, *_beneath(child, parents))]


def _move(says: str, name: str, parent: str, parents: dict[str, str], here: str) -> Iterator[Step]:
    """Before 25.05, slurmdbd records a move only for an account's direct children, and whatever lies deeper may lose
    its parent when slurmctld next starts. So the accounts beneath it go ahead one by one, and are then put back.
    """

    def step(words: str, account: str, to: str) -> Step:
        return _sacctmgr(words, "modify", "account", "where", f"names={account}", here, "set", f"parent={to}")

    beneath = _beneath(name, parents)
    yield from (step(f"set {each} aside while {name} moves", each, parent) for each in reversed(beneath))
    yield step(says, name, parent)
    yield from (step(f"put {each} back beneath {parents[each]}", each, parents[each]) for each in beneath)
    parents[name] = parent


def steps(policy: Mapping[str, Any], database: Database) -> Iterator[Step]:
    """The policy's accounts have parents before their children, and each user's first account is the default."""
    here, known = f"cluster={policy['cluster']}", database.associations
    renamed = policy.get("renamed", {})
    parents = {name: entry.parent for (name, user), entry in known.items() if not user}  # as the steps leave them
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
            parents[name] = old.parent
        where = ["account", "where", f"names={name}", here]
        parent = parent or ("root" if old.ours else old.parent)
        while parent in renamed and (parent, "") in known:  # it is about to move beneath its heir
            parent = known[parent, ""].parent
        if old.parent != parent:
            yield from _move(f"move {name} from {old.parent} to {parent}", name, parent, parents, here)
        words, arguments = _settings(account["values"], old, ASSOCIATION)
        yield from _modify(f"account {name}: {words}", where, arguments)

    kept = _kept(policy, database)
    yield from _user_steps(policy, database, kept)

    wanted = {(account, user) for user, entry in policy["users"].items() for account in entry["accounts"]}
    staying = wanted | kept
    left = {key: entry for key, entry in known.items() if not key[1] or key in staying or not entry.ours}
    left |= {
        key: replace(known[key], parent=account["parent"] or "root")
        for name, account in policy["accounts"].items()
        if (key := (name, "")) in known and (account["parent"] or known[key].ours)
    }
    leaving = [name for (name, user), e in left.items() if not user and e.ours and name not in policy["accounts"]]
    while empty := [
        name
        for name in leaving
        if (name, "") in left and (name, "") not in database.used and name not in database.by_partition
        if not any(other.parent == name or (key[0] == name and key[1]) for key, other in left.items())
    ]:
        for name in empty:
            del left[name, ""], parents[name]
            yield _sacctmgr(f"remove the account {name}", "delete", "account", "where", f"names={name}", here)

    # Its limits stay while jobs, or users whom Tigon did not add, are in it or beneath it.
    in_use = {job.account for job in database.jobs} | database.by_partition
    in_use |= {account for (account, _), entry in left.items() if not entry.ours}
    while above := {left[name, ""].parent for name in in_use if (name, "") in left} - in_use:
        in_use |= above
    for name in (name for name in leaving if (name, "") in left and name not in in_use):
        words, arguments = _settings({"comment": RETIRED}, known[name, ""], ASSOCIATION)
        yield from _modify(f"account {name}: {words}", ["account", "where", f"names={name}", here], arguments)
    # Slurm cannot rename an account, but it counts the usage of one that is beneath another for both.
    for name, heir in sorted(renamed.items(), key=lambda pair: len(_beneath(pair[0], parents))):
        if (name, "") in left and known[name, ""].parent != heir:
            where = ["account", "where", f"names={name}", here]
            yield from _move(f"move {name}, with its usage, beneath {heir}", name, heir, parents, here)
            if name in in_use and heir != "root" and (had := _items(known[name, ""].values.get("grptresmins", ""))):
                lifted = ",".join(sorted(f"{item.partition('=')[0]}=-1" for item in had))
                yield from _modify(f"{name} spends the allocation of {heir}", where, [f"grptresmins={lifted}"])

    used = {job.qos for job in database.jobs} | set(policy["qos"]) | set(policy["partition_qos"])
    used.update(*(_items(entry.values.get("qos", "")) for entry in left.values() if not entry.ours))
    busy = {(job.account, user) for job in database.jobs for user in (job.user.lower(), "")}
    busy |= {(name, "") for name in in_use}
    declared = wanted | {(name, "") for name in policy["accounts"]}
    used.update(*(_items(left[key].values.get("qos", "")) for key in (busy & left.keys()) - declared))
    for name in (name for name, entry in database.qos.items() if entry.ours and name not in used):
        yield _sacctmgr(f"remove the QOS {name}", "delete", "qos", "where", f"names={name}")


def _kept(policy: Mapping[str, Any], database: Database) -> set[tuple[str, str]]:
    """The users' associations that leave, and cannot go yet."""
    known, users = database.associations, policy["users"]
    leaving = {k for k, e in known.items() if k[1] and e.ours and k[0] not in users.get(k[1], {}).get("accounts", ())}
    # Slurm will not take a user with jobs out of an account, nor out of the default one while they have another.
    kept = leaving & ({(job.account, job.user.lower()) for job in database.jobs} | database.used)
    staying = {user for _, user in known.keys() - (leaving - kept) if user not in users}
    return kept | {key for key in leaving if known[key].default and key[1] in staying}


def _user_steps(policy: Mapping[str, Any], database: Database, kept: set[tuple[str, str]]) -> Iterator[Step]:
    here, known, users = f"cluster={policy['cluster']}", database.associations, policy["users"]
    wanted = {(account, user): entry["values"] for user, entry in users.items() for account in entry["accounts"]}
    for account, names in _grouped([key for key in wanted if key not in known]):
        options = [f"names={names}", f"account={account}", here, f"comment={MARK}"]
        yield _sacctmgr(f"add {names} to {account}", "add", "user", *options)

    # Jobs that wait need their QOS and limits still.
    active = {(job.account, job.user.lower()) for job in database.jobs}
    leaving = {key: entry for key, entry in known.items() if key[1] and entry.ours and key not in wanted}
    barred = {
        key: {name: entry.values.get(name, v) for name, v in ASSOCIATION.items() if key in active} | _BARRED
        for key, entry in leaving.items()
        if key in kept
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

    for last in (False, True):  # a user's default account goes last
        for account, names in _grouped([k for k, e in leaving.items() if e.default == last and k not in kept]):
            where = ["where", f"names={names}", f"account={account}", here, 'partition=""']
            yield _sacctmgr(f"take {names} out of {account}", "delete", "user", *where)


def _grouped(keys: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    members = defaultdict(list)
    for account, user in keys:
        members[account].append(user)
    for account, names in members.items():
        for at in range(0, len(names), _AT_ONCE):
            yield account, ",".join(names[at : at + _AT_ONCE])
