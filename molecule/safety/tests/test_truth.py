"""`tigon status` and a run look at what is in effect."""

import json
import subprocess

import pytest
from labs.recap import assert_unchanged


def problems(lab):
    try:
        shown = lab.tigon("status", "--json")
    except subprocess.CalledProcessError as unwell:
        shown = unwell.stdout
    return [problem["what"] for problem in json.loads(shown)["problems"]]


def rights(lab, *paths):
    return lab.admin("mgmt", f"stat -c '%U:%G %a' {' '.join(paths)}").splitlines()


@pytest.fixture
def broken(lab):
    lab.admin("login1", "systemctl stop sackd")
    lab.admin("rc1", "nft flush table inet tigon")
    lab.admin("rc2", "nft flush ruleset; systemctl stop chrony")
    lab.admin("mgmt", "chmod 0777 /project/physics; chown student /scratch/researcher; chmod 750 /home/student")
    yield
    lab.admin("login1", "systemctl start sackd")
    lab.admin("rc1", "systemctl reload tigon-firewall")
    lab.admin("rc2", "systemctl reload tigon-firewall; systemctl start chrony")
    lab.admin("mgmt", "chmod 2770 /project/physics; chown researcher /scratch/researcher; chmod 700 /home/student")


def test_status_names_a_partition_that_is_down(lab):
    lab.admin("mgmt", "scontrol update partition=cloud state=down")
    try:
        assert any("cloud is down" in what for what in problems(lab))
    finally:
        lab.admin("mgmt", "scontrol update partition=cloud state=up")


@pytest.mark.usefixtures("broken")
def test_status_names_what_is_not_in_effect(lab):
    found = "\n".join(problems(lab))
    for words in (
        "login1: sackd does not run",
        "rc1: tigon-firewall is not in effect: the nftables table",
        "rc2: tigon-firewall is not in effect: nftables has no table",
        "rc2: chrony does not run",
        "mgmt: /project/physics has gid 3001 and mode",
        "mgmt: /scratch/researcher belongs to uid 2002",
    ):
        assert words in found
    assert "/home/student" not in found


@pytest.mark.usefixtures("broken")
def test_a_run_mends_it_and_leaves_what_a_user_chose(lab):
    lab.playbook("site.yml")
    assert all("dport" in lab.admin(host, "nft list ruleset") for host in ("rc1", "rc2"))
    assert lab.host("researcher@login1").run("squeue").succeeded
    assert rights(lab, "/project/physics", "/scratch/researcher", "/home/student") == [
        "root:physics 2770",
        "researcher:researcher 700",
        "student:student 750",
    ]
    assert not [what for what in problems(lab) if what.startswith("On ")]
    assert_unchanged(lab.playbook("site.yml"))
