import json
import re

import pytest
from labs.states import step

pytestmark = pytest.mark.after("booted")

RESEARCHER = "researcher@front"
# Prints what a lease says, and configures nothing.
ASK = """printf '#!/bin/sh\\n[ $1 != bound ] || echo "$ip $boot_file$bootfile"\\n' >/root/lease.sh
chmod +x /root/lease.sh; busybox udhcpc -fnq -t 3 -T 2 -s /root/lease.sh"""


def on_node(lab, command):
    return lab.host("mgmt").check_output("ssh -o BatchMode=yes net1 %s", command)


def wait_until_idle(lab):
    lab.eventually(lambda: lab.admin("mgmt", "sinfo -h -o '%N %T %E'") == "net1 idle none", 1800)


@step
def booted(lab):
    wait_until_idle(lab)
    lab.admin("front", "install -d -o researcher /data/results")


def test_a_machine_with_no_disk_boots_from_the_network_and_joins(lab):
    assert on_node(lab, "lsblk -dno type") == "loop"
    assert on_node(lab, "findmnt -no fstype /") == "overlay"
    assert "ok  " in lab.playbook("playbooks/verify.yml")


def test_its_homes_come_by_nfs_over_the_storage_network(lab):
    source, kind = on_node(lab, "findmnt -no source,fstype /home").split()
    assert (source.rpartition(".")[0], kind) == ("10.215.0", "nfs4")
    lab.host(RESEARCHER).check_output("srun sh -c 'hostname > from-the-node'")
    assert lab.host(RESEARCHER).check_output("cat from-the-node") == "net1"


def test_cgroup_v2_holds_its_jobs(lab):
    assert on_node(lab, "stat -fc %T /sys/fs/cgroup") == "cgroup2fs"
    assert re.fullmatch(
        r"0::/\S+slurmstepd.scope/job_\S+", lab.host(RESEARCHER).check_output("srun cat /proc/self/cgroup")
    )
    job = lab.submit(RESEARCHER, "--mem=100M", "python3 -c 'b\"x\" * 400 * 2**20'")
    assert lab.ended(RESEARCHER, job) == "OUT_OF_MEMORY"


def test_a_job_writes_to_a_real_cephfs_which_needs_its_secret(lab):
    assert on_node(lab, "findmnt -no fstype /data") == "ceph"
    lab.host(RESEARCHER).check_output("srun sh -c 'hostname > /data/results/first; sync /data/results/first'")
    assert lab.host(RESEARCHER).check_output("cat /data/results/first") == "net1"
    assert lab.admin("mgmt", "rados -p data get $(rados -p data ls | head -1) -") == "net1"

    secret = lab.admin("mgmt", "cat /root/ceph.secret")
    assert secret not in lab.host(RESEARCHER).run("cat /proc/mounts /etc/fstab /etc/tigon/secrets/*").stdout
    other = (
        "ceph-authtool --gen-print-key >/run/other; mount -t ceph 10.213.0.2:/ /mnt -o name=hpc,secretfile=/run/other"
    )
    assert lab.host("front").run("sudo sh -c %s", other).failed


def test_what_it_boots_holds_no_secret(lab):
    stored = json.loads((lab.inventory / ".tigon/_lab/net/secrets.json").read_text())["secrets"]
    assert not any(value in on_node(lab, "cat /proc/cmdline") for value in stored.values())
    served = "cd /run/live/rootfs/*; ls -d etc/slurm etc/slurm/*.jwks etc/tigon/secrets/* etc/ssh/*_key root/.ssh/*"
    assert on_node(lab, f"{served} 2>/dev/null; true") == "etc/slurm"


@pytest.mark.parametrize(("options", "loader"), [("", "undionly.kpxe"), ("-x 93:0007", "snponly.efi")])
def test_firmware_with_no_ipxe_is_sent_it(lab, options, loader):
    link = on_node(lab, "ip -brief address show to 10.213.0.0/24").split()[0]
    assert on_node(lab, f"{ASK} -i {link} {options}") == f"10.213.0.4 {loader}"
    fetched = on_node(lab, f"busybox tftp -g -r {loader} -l - 10.213.0.2 | sha256sum")
    assert fetched == lab.admin("mgmt", f"sha256sum < /usr/lib/ipxe/{loader}")


def test_dhcp_answers_no_other_machine_and_on_no_other_network(lab):
    link = lab.admin("front", "ip -brief address show to 10.213.0.0/24").split()[0]
    assert "no lease" in lab.host("front").run("sudo sh -c %s", f"{ASK} -i {link}").stderr
    declared = on_node(lab, "cat /etc/hostname /proc/cmdline | grep -o 'BOOTIF=[^ ]*'")[10:].replace("-", ":")
    link = lab.admin("front", "ip -brief address show to 10.215.0.0/24").split()[0]
    lab.admin("front", f"ip link add twin link {link} address {declared} up type macvlan")
    assert "no lease" in lab.host("front").run("sudo sh -c %s", f"{ASK} -i twin").stderr
    lab.admin("front", "ip link delete twin")


def test_after_a_reboot_it_has_forgotten_all_and_joins_again_under_the_same_host_key(lab):
    lab.admin("front", "echo kept >/data/results/kept; sync")
    before = on_node(lab, "touch /root/left; systemd-run -q --on-active=1 reboot; cat /etc/tigon/joined")
    joined = "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes -o ConnectTimeout=20 net1 cat /etc/tigon/joined"
    lab.eventually(lambda: lab.host("mgmt").run(f"{joined} || true").stdout.strip() not in ("", before), 1800)
    wait_until_idle(lab)
    assert lab.host(RESEARCHER).check_output("srun cat /data/results/kept") == "kept"
    assert "left" not in on_node(lab, "ls /root")
