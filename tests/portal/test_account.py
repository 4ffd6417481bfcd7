"""With a PAM that stands in. molecule/portal has the real one, and a real directory."""

import os
import pwd

import pytest

from tigon.portal import account
from tigon.portal.account import Account

ANA = pwd.struct_passwd(("ana", "x", 2001, 2001, "", "/home/ana", "/bin/bash"))


class Host:
    def __init__(self):
        self.users, self.groups, self.password, self.tried = {"ana": ANA}, [2001, 3001], "old", []

    def pam(self, name, password, service):
        if service == account.ACCOUNT_SERVICE:
            return True
        self.tried.append(password)
        return password == self.password

    def log_in(self):
        return Account(ANA, self.password, account.password_hash("ana"), self.pam)


@pytest.fixture
def host(tmp_path, monkeypatch):
    host = Host()
    monkeypatch.setattr(account, "SHADOW", tmp_path / "shadow")
    monkeypatch.setattr(account, "REFUSED", tmp_path / "refused")
    monkeypatch.setattr(pwd, "getpwnam", lambda name: host.users[name])
    monkeypatch.setattr(os, "getgrouplist", lambda *_: host.groups)
    account.SHADOW.write_text("root:*:1::::::\n")
    return host


def test_a_local_password_is_never_tried_again(host):
    account.SHADOW.write_text("ana:$y$one:1::::::\n")
    login = host.log_in()
    assert (login.objection(to_change=True), host.tried) == (None, [])
    account.SHADOW.write_text("ana:!$y$one:1::::::\n")
    assert "locked" in login.objection()


def test_a_directory_sees_one_failure_for_all_the_logins_of_a_former_password(host):
    former = [host.log_in() for _ in range(8)]
    host.password = "new"
    newer = host.log_in()
    assert all(login.objection(to_change=True) for login in former)
    assert (newer.objection(to_change=True), host.tried) == (None, ["old", "new"])
    host.password = "old"
    assert host.log_in().objection(to_change=True) is None


def test_an_idle_login_asks_the_directory_in_time(host, monkeypatch):
    login, host.password = host.log_in(), "new"
    assert login.objection() is None
    monkeypatch.setattr(account, "_PASSWORD_SECONDS", -1)
    assert "no longer takes" in login.objection()


def test_a_login_keeps_no_group_that_its_user_has_left_and_no_name_that_is_anothers(host):
    login = host.log_in()
    host.groups = [2001, 3001, 3002]
    assert login.objection() is None
    host.groups = [2001]
    assert "left a group" in login.objection()
    host.users["ana"] = pwd.struct_passwd(("ana", "x", 2002, *ANA[3:]))
    assert "another account" in login.objection()
    host.users.clear()
    assert "gone" in login.objection()
