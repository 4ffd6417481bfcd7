import json
import os
import re
import subprocess
import sys
import time

import pytest
from labs.states import step

from tigon.lab.layout import find, lab_id

pytestmark = pytest.mark.after("enrolled")

RESEARCHER = "researcher@mgmt"
BOOT_SECONDS = 1800
AS_ROOT = ["sudo"] if os.geteuid() else []
SWAP = """import sys; from tigon.lab.layout import find
lab = find(sys.argv[1]); lab.hosts["net1"].kind = sys.argv[2]; lab.save()"""


def on_node(lab, command):
    return lab.host("mgmt").run("ssh -o BatchMode=yes -o ConnectTimeout=60 net1 %s || false", command).stdout.strip()


def console(lab):
    record = find(lab_id(lab.inventory))
    return (record.folder / f"{record.hosts['net1'].number}.log").read_text(errors="replace")


def outcomes(lab):
    """Of each knock since the controller booted."""
    return lab.admin("mgmt", f"journalctl -o cat -t tigon-admit --since @{started(lab)}")


def started(lab):
    return lab.admin("mgmt", "systemctl show --value --timestamp=unix -p ActiveEnterTimestamp tigon-admit.socket")[1:]


def problems(lab):
    with pytest.raises(subprocess.CalledProcessError) as failure:
        lab.tigon("status", "--json")
    return {each["what"]: each["do"] for each in json.loads(failure.value.stdout)["problems"]}


def await_controller(lab):
    lab.eventually(lambda: subprocess.run([*ssh(lab), "sinfo"], capture_output=True).returncode == 0)


def ssh(lab):
    return ["ssh", "-F", lab.ssh_config, "-oControlPath=none", "mgmt"]


def await_knock(lab, pattern):
    def found():
        time.sleep(2)  # the guest needs the processor
        return re.search(pattern, outcomes(lab))

    return lab.eventually(found, BOOT_SECONDS)[0]


def admit_by_hand(lab):
    fingerprint = lab.eventually(lambda: re.findall(r"fingerprint is (SHA256:\S{43})", console(lab)))[-1]
    lab.tigon("admit", f"net1={fingerprint}")
    await_knock(lab, "net1 has joined.* an operator")


def runs_a_job(lab):
    job = lab.submit(RESEARCHER, "-D /tmp -o /dev/null", "true")
    return (lab.ended(RESEARCHER, job), lab.job(RESEARCHER, job, "nodelist")) == ("COMPLETED", "net1")


def restart(lab):
    lab.cut_power()
    lab.power_on("mgmt", "net1")
    await_controller(lab)


@step
def enrolled(lab):
    await_knock(lab, "net1 waits")
    admit_by_hand(lab)
    lab.eventually(lambda: lab.nodes()["net1"] == "IDLE", BOOT_SECONDS)


@pytest.fixture
def joined(lab):
    """When the node joined."""
    return lab.eventually(lambda: on_node(lab, "cat /etc/tigon/joined"))


def test_a_node_whose_tpm_is_forgotten_waits_until_an_operator_gives_the_fingerprint_on_its_console(lab):
    lab.tigon("admit", "--forget", "net1")
    restart(lab)
    await_knock(lab, "net1 waits")
    assert problems(lab)["net1 waits to be admitted: no TPM is enrolled for it."].endswith("admit net1=FINGERPRINT")
    with pytest.raises(subprocess.CalledProcessError) as refusal:
        lab.tigon("admit", "net1=" + "A" * 43)
    assert "another fingerprint" in refusal.value.stderr
    assert "has joined" not in outcomes(lab)
    admit_by_hand(lab)
    assert runs_a_job(lab)


def test_after_a_power_cut_it_returns_by_its_tpm_although_it_starts_three_minutes_before_the_controller(lab):
    lab.cut_power()
    lab.power_on("net1")
    time.sleep(180)
    lab.power_on("mgmt")
    await_controller(lab)
    assert await_knock(lab, "net1 (has joined|waits).*").endswith("admitted by its TPM")
    assert runs_a_job(lab)


def test_a_job_that_fills_its_folders_takes_nothing_from_the_system(lab, joined):
    def free():
        return int(on_node(lab, "df -m --output=avail / | tail -n1"))

    before = free()
    job = lab.submit(RESEARCHER, "-D /tmp -o /dev/null --mem=500M", "fallocate -l 200M /tmp/big && sleep 600")
    lab.eventually(lambda: on_node(lab, "find /var/local/tmp -name big -size 200M"))
    assert free() > before - 100
    lab.admin("mgmt", f"scancel {job}")


def test_its_host_key_is_rotated_under_a_job(lab, joined):
    def keys():
        scanned = lab.admin("mgmt", "ssh-keyscan -T 60 -t ed25519 net1").split()[-1]
        known = "ssh-keygen -F net1 -f /etc/ssh/ssh_known_hosts | awk '!/^#/ {print $3}'"
        return {scanned, *lab.admin("mgmt", known).split(), *on_node(lab, known).split()}

    job = lab.submit(RESEARCHER, "-D /tmp -o /dev/null --no-requeue", "until [ -e /run/go ]; do sleep 2; done")
    lab.eventually(lambda: lab.job(RESEARCHER, job, "state") == "RUNNING")
    (before,) = keys()
    lab.playbook("playbooks/rotate_keys.yml")
    (after,) = keys()
    assert after != before
    assert lab.host(RESEARCHER).check_output("ssh -o BatchMode=yes net1 whoami") == "researcher"
    assert on_node(lab, "touch /run/go; cat /etc/tigon/joined") == joined
    assert lab.ended(RESEARCHER, job) == "COMPLETED"
    on_node(lab, "rm /run/go")


def admit_by(lab, rule):
    with lab.editing() as keys:
        keys["cluster_boot"]["admit"] = rule
    lab.playbook("site.yml", "--tags=slurm")


def test_where_nodes_are_admitted_by_hand_one_that_slurm_reboots_needs_no_one(lab, joined):
    admit_by(lab, "manual")
    before = len(outcomes(lab))
    lab.admin("mgmt", "scontrol reboot net1")
    outcome = await_knock(lab, f"(?s)(?<=^.{{{before}}}).*net1 (has joined|waits)[^\n]*")
    assert outcome.endswith("admitted by its ticket")
    assert runs_a_job(lab)
    assert on_node(lab, "cat /etc/tigon/joined") not in ("", joined)


def test_another_machine_at_its_address_gets_no_key_unless_the_site_trusts_the_network(lab):
    """That machine is a container, with the node's address and MAC, and no TPM."""
    record = find(identity := lab_id(lab.inventory))
    disk = record.home(record.hosts["net1"]) / "upper"
    key = json.loads(lab.admin("mgmt", "cat /etc/slurm/slurm.jwks"))["keys"][0]["k"]

    def has_key():
        search = [*AS_ROOT, "grep", "-rqsF", "--devices=skip", "--file=-", disk]
        return subprocess.run(search, input=key, text=True).returncode == 0

    lab.cut_power()
    subprocess.run([*AS_ROOT, sys.executable, "-Bc", SWAP, identity, "image"], check=True)
    lab.power_on("mgmt", "net1")
    await_controller(lab)
    assert await_knock(lab, "net1 (has joined|waits|could not).*") == "net1 waits to be admitted: it shows no TPM 2.0"
    assert not has_key()
    admit_by(lab, "network")
    lab.eventually(has_key)
