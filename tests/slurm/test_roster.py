import pytest

from tigon.slurm import policy as reconciling
from tigon.slurm import roster
from tigon.slurm.config.entitlements import policy


@pytest.fixture
def site(planned):
    def made(accounts, **users):
        people = {name: {"uid": 2000 + ord(name), "accounts": theirs.split()} for name, theirs in users.items()}
        return policy(planned(accounts=accounts, users=people))

    return made


def difference(before, after, members=(), joining=()):
    return roster.difference(before, after | {"renamed": roster.renames(before, after)[0]}, members, joining)


def test_a_run_is_stopped_only_if_more_than_half_would_go(site):
    before = site({"x": {}}, a="x", b="x", c="x", d="x")
    half = difference(before, site({"x": {}}, a="x", b="x", e="x"))
    assert (half["users"], half["too_many"]) == ({"added": ["e"], "removed": ["c", "d"]}, [])
    assert "3 of the 4 users in cluster_users: b, c, d" in difference(before, site({"x": {}}, a="x"))["too_many"][0]


def test_the_directorys_users_and_the_accounts_count_too(site):
    (users, accounts) = difference(site({"x": {}}, a="x"), site({}, a=""), ["a", "m", "n"], ["a"])["too_many"]
    assert "2 of the 3 users in Slurm's accounts" in users
    assert "1 of the 1 accounts" in accounts


def test_an_account_with_the_same_members_or_gid_is_the_same_account(site):
    before = site({"x": {}, "y": {"gid": 3000}, "z": {}}, a="x", b="x", c="z")
    after = site({"p": {}, "q": {"gid": 3000}, "r": {}}, a="p", b="p", d="r")
    assert difference(before, after)["accounts"] == {"added": ["r"], "removed": ["z"], "renamed": {"x": "p", "y": "q"}}


def test_two_heirs_that_fit_alike_are_not_guessed_between(site):
    before = site({"x": {}}, a="x")
    assert "p or q may be its new name" in roster.renames(before, site({"p": {}, "q": {}}, a="p q"))[1][0]
    assert roster.renames(before, site({"p": {}, "q": {"replaces": "x"}}, a="p q")) == ({"x": "q"}, [])


def test_a_rename_is_remembered_until_it_is_denied(site):
    before = site({"p": {}}, a="p") | {"renamed": {"x": "p"}}
    assert roster.renames(before, site({"p": {}}, a="p"))[0] == {"x": "p"}
    assert roster.renames(before, site({"p": {"replaces": []}}, a="p"))[0] == {"x": "root"}


def test_the_first_account_does_not_inherit_what_users_ran_without_one(site):
    assert roster.renames(site({}, a=""), site({"p": {}}, a="p")) == ({}, [])


@pytest.mark.parametrize(("known", "members"), [({}, None), ({("passwd", "a"): "a:*:5:5:::"}, [])])
def test_a_group_is_gone_only_if_the_directory_still_knows_its_members(monkeypatch, known, members):
    monkeypatch.setattr(reconciling, "_look_up", lambda *key: known.get(key))
    assert reconciling.members("chem", ["a"]) == members
