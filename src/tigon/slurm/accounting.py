"""Accounts and their users in Slurm's database."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .commands import SlurmError, rows, run

MARK = "tigon"  # the comment on each association that Tigon made. It removes no other.
_AT_ONCE = 200


@dataclass(frozen=True)
class Association:
    account: str
    user: str  # empty for the account itself
    parent: str
    shares: str
    ours: bool
    default: bool


@dataclass(frozen=True)
class Step:
    says: str
    arguments: list[str]


def observe(cluster: str) -> list[Association]:
    def listed(kind: str, fields: list[str], *options: str) -> list[dict[str, str]]:
        command = ["sacctmgr", "--noheader", "--parsable2", "list", kind, *options, f"cluster={cluster}"]
        return rows(run([*command, f"format={','.join(fields)}"]), fields)

    defaults = {(row["account"], row["user"]) for row in listed("associations", ["account", "user"], "onlydefaults")}
    return [
        Association(*key, row["parentname"], row["share"], row["comment"] == MARK, key in defaults)
        for row in listed("associations", ["account", "user", "parentname", "share", "partition", "comment"])
        if not row["partition"]
        for key in [(row["account"], row["user"])]
    ]


def steps(
    cluster: str,
    accounts: Sequence[Mapping[str, Any]],
    users: Sequence[Mapping[str, Any]],
    present: Sequence[Association],
) -> Iterator[Step]:
    """`accounts` has parents before their children, and each user's first account is the default."""
    here, known = f"cluster={cluster}", {(each.account, each.user): each for each in present}
    for declared in accounts:
        name, parent, shares = declared["name"], declared["parent"], str(declared["shares"])
        if not (old := known.get((name, ""))):
            settings = [f"parent={parent}", f"fairshare={shares}", f"comment={MARK}"]
            yield Step(f"add the account {name}", ["add", "account", f"names={name}", here, *settings])
            continue
        modify = ["modify", "account", "where", f"names={name}", here, "set"]
        if old.parent != parent:
            yield Step(f"move {name} from {old.parent} to {parent}", [*modify, f"parent={parent}"])
        if old.shares != shares:
            yield Step(f"change the shares of {name} from {old.shares} to {shares}", [*modify, f"fairshare={shares}"])

    wanted = [(account, user["name"]) for user in users for account in user["accounts"]]
    for account, names in _by_account([pair for pair in wanted if pair not in known]):
        yield Step(
            f"add {names} to {account}",
            ["add", "user", f"names={names}", f"account={account}", here, f"comment={MARK}"],
        )

    # A new user's first account becomes the default by itself, but accounts are added in no user's order.
    old_users = {user for _, user in known}
    defaults = [(u["accounts"][0], u["name"]) for u in users if len(u["accounts"]) > 1 or u["name"] in old_users]
    for account, names in _by_account([pair for pair in defaults if not (pair in known and known[pair].default)]):
        arguments = ["modify", "user", "where", f"names={names}", here, "set", f"defaultaccount={account}"]
        yield Step(f"make {account} the default for {names}", arguments)

    kept = set(wanted)
    leaving = [each for each in present if each.user and each.ours and (each.account, each.user) not in kept]
    # Slurm keeps a user's default account for as long as they have another.
    for last in (False, True):
        for account, names in _by_account([(each.account, each.user) for each in leaving if each.default == last]):
            arguments = ["delete", "user", "where", f"names={names}", f"account={account}", here, 'partition=""']
            yield Step(f"take {names} out of {account}", arguments)


def _by_account(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    members = defaultdict(list)
    for account, user in pairs:
        members[account].append(user)
    for account, names in members.items():
        for at in range(0, len(names), _AT_ONCE):
            yield account, ",".join(names[at : at + _AT_ONCE])


def take(step: Step) -> None:
    try:
        run(["sacctmgr", "--immediate", *step.arguments])
    except SlurmError as error:
        if "Nothing modified" not in str(error):
            raise SlurmError(f"Slurm would not {step.says}: {error}") from None
