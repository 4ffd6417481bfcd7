"""Whom backups are encrypted to, for an inventory that is in no lab."""

import subprocess

import pyrage
import pytest
import yaml

from tigon.ansible import backup_keys
from tigon.base.problems import BadInput
from tigon.inventory import offline
from tigon.inventory.store import Store
from tigon.site.plan import backup as backup_plan
from tigon.slurm.backup_keys import logins

SITE = {"cluster_name": "t", "cluster_pools": {"cpu": {}}, "cluster_partitions": {"batch": {"pools": ["cpu"]}}}
KINDS = {
    "operator": ["-N", "sesame"],
    "colleague": [],
    "cluster": [],
    "ecdsa": ["-t", "ecdsa"],
    "short": ["-t", "rsa", "-b", "1024"],
}
TOKEN = "sk-ssh-ed25519@openssh.com AAAAGnNrLXNzaC1lZDI1NTE5QG9wZW5zc2guY29t"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    for name, options in KINDS.items():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", folder / name], check=True)
    return {name: " ".join((folder / f"{name}.pub").read_text().split()[:2]) for name in KINDS} | {"folder": folder}


@pytest.fixture
def chosen(keys, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(backup_keys, "run", lambda command: "")  # ssh takes no notice of HOME
    (tmp_path / ".ssh").mkdir()

    def choose(authorized_keys, in_files, **backup):
        for name in in_files:
            (tmp_path / ".ssh" / name).write_bytes((keys["folder"] / name).read_bytes())
        groups = {"controller": {"hosts": {"mgmt": None}}, "cpu": {"hosts": {"n1": None}}}
        (tmp_path / "hosts.yml").write_text(yaml.dump(groups | {"all": {"vars": SITE | {"cluster_backup": backup}}}))
        (store := Store(tmp_path / "store")).folder.mkdir()
        store.save_secrets({"admin_key": (keys["folder"] / "cluster").read_text()})
        found = list(logins(authorized_keys.format(**keys)))
        return backup_keys.recipients(offline.load([str(tmp_path / "hosts.yml")]), store, found, "", [])

    return choose


def test_they_are_the_keys_that_log_in_and_that_age_takes(chosen, keys):
    lines = '{operator} me\nfrom="10.0.0.1",environment="A=b c,command" {colleague}\n{cluster}\n{ecdsa}\n{short}\n'
    assert chosen(lines + TOKEN, ["operator"]) == sorted([keys["operator"], keys["colleague"]])


@pytest.mark.parametrize(
    "line",
    [
        "",
        "{ecdsa}",
        "{short}",
        TOKEN,
        "{cluster}",
        "# {operator}",
        "cert-authority {operator}",
        'no-pty,command="echo \\"{colleague}\\"" {operator}',
    ],
)
def test_with_no_such_key_the_run_stops_and_names_what_to_set(chosen, line):
    with pytest.raises(BadInput, match=r"^cluster_backup\.recipients: .* no key by which an operator logs in to mgmt"):
        chosen(line, KINDS)


def test_a_key_that_lives_only_in_an_agent_is_not_relied_on(chosen):
    with pytest.raises(BadInput, match=r"^cluster_backup\.recipients: .* no private key file"):
        chosen("{operator} cardno:123", ["colleague"])


def test_the_inventorys_keys_take_their_place(chosen, keys):
    given = [str(pyrage.x25519.Identity.generate().to_public()), keys["colleague"]]
    assert chosen("{operator}", [], recipients=[given[0], f"{given[1]} a comment"]) == given


def test_a_key_that_could_never_be_used_is_refused_with_the_inventory(problems, keys):
    own = pyrage.x25519.Identity.generate()
    mistyped = str(own.to_public())[:-1] + ("q" if str(own.to_public())[-1] != "q" else "p")
    found = problems(backup={"recipients": [keys["ecdsa"], keys["operator"][:-4], mistyped, str(own)]})
    assert [problem.partition(":")[0][:25] for problem in found] == ["cluster_backup.recipients"] * 4
    assert str(own) not in "".join(found)


@pytest.mark.parametrize(
    ("groups", "host"),
    [({}, "n1"), ({"login": ["login"]}, "login"), ({"login": ["login"], "storage": ["store"]}, "store")],
)
def test_the_copy_goes_to_another_host(planned, groups, host):
    assert backup_plan.copy_host(planned(groups=groups).cluster, "mgmt") == host


@pytest.mark.parametrize(("host", "words"), [("mgmt", "takes the backups"), ("n3", "no host")])
def test_a_host_that_cannot_keep_copies_is_refused(problems, host, words):
    assert words in problems(backup={"copy_to": host})[0]
