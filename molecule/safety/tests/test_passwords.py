"""SSH takes passwords on login nodes alone, and a run leaves its own operator a way in."""

import os
import secrets
import subprocess

import pytest

PASSWORD = secrets.token_hex(12)


@pytest.fixture
def logs_in(lab, tmp_path):
    (askpass := tmp_path / "askpass").write_text('#!/bin/sh\necho "$TEST_PASSWORD"\n')
    askpass.chmod(0o700)

    def tried(who, password=PASSWORD):
        options = ["BatchMode=no", "ControlPath=none", "PubkeyAuthentication=no", "NumberOfPasswordPrompts=1"]
        asking = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force", "TEST_PASSWORD": password}
        command = ["ssh", "-F", lab.ssh_config, *(f"-o{option}" for option in options), who, "true"]
        return not subprocess.run(command, env=os.environ | asking, stdin=subprocess.DEVNULL, timeout=60).returncode

    return tried


@pytest.fixture
def operator(lab):
    """A second operator, who has a password and no key, on hosts whose own files allow both kinds of password."""
    hosts, theirs = ("mgmt", "login1", "rc1"), "/etc/ssh/sshd_config.d/00-site.conf"
    for host in hosts:
        lab.admin(
            host,
            f"""useradd --uid 4001 --groups sudo --create-home --base-dir /var/lib second
            echo second:{PASSWORD} | chpasswd
            echo 'second ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/second
            printf '%s yes\\n' PasswordAuthentication KbdInteractiveAuthentication >{theirs}
            systemctl reload ssh""",
        )
    yield "second"
    for host in hosts:
        lab.admin(host, f"userdel -fr second; rm /etc/sudoers.d/second {theirs}; systemctl reload ssh")


def test_only_a_login_node_takes_a_password(operator, logs_in):
    assert [logs_in(f"{operator}@{host}") for host in ("login1", "mgmt", "rc1")] == [True, False, False]


def test_a_user_who_has_no_password_is_not_let_in_without_one(lab, operator, logs_in):
    lab.admin("login1", f"passwd --delete {operator}")
    lab.admin("login1", "echo PermitEmptyPasswords yes >>/etc/ssh/sshd_config.d/00-site.conf; systemctl reload ssh")
    assert not logs_in(f"{operator}@login1", "")


def test_an_operator_who_logs_in_by_password_keeps_it_until_they_come_with_a_key(lab, operator, logs_in):
    def run(password):
        options = "-oControlPath=none" + (" -oBatchMode=no -oPubkeyAuthentication=no" if password else "")
        variables = {"ansible_ssh_user": operator} | ({"ansible_password": PASSWORD} if password else {})
        variables["ansible_ssh_args"] = f"{options} -F {lab.ssh_config}"
        return " ".join(lab.playbook("site.yml", "--tags=hosts", "--limit=mgmt", **variables).split())

    lab.admin("mgmt", "rm /etc/ssh/sshd_config.d/10-tigon.conf; systemctl reload ssh")  # as before the first run
    assert "Ansible logs in to mgmt with a password" in run(password=True)
    lab.playbook("site.yml", "--tags=hosts", "--limit=mgmt")  # another operator's, with a key
    assert logs_in(f"{operator}@mgmt")
    assert "passwordauthentication no" in lab.admin("mgmt", "sshd -T -C user=researcher")

    lab.admin("mgmt", f"install -Dm644 /root/.ssh/authorized_keys /var/lib/{operator}/.ssh/authorized_keys")
    run(password=False)
    assert not logs_in(f"{operator}@mgmt")
