import re
import subprocess

NODE, RESEARCHER = "node1.vm.example.org", "researcher@front"


def test_the_disk_booted_and_cloud_init_made_each_machine_its_own(lab):
    hosts = [lab.host(name) for name in ("front", NODE)]
    assert [host.check_output("cloud-id") for host in hosts] == ["nocloud", "nocloud"]
    assert len({host.file("/etc/machine-id").content_string for host in hosts}) == 2
    assert int(hosts[0].check_output("df -BG --output=size / | tail -1").strip(" G")) > 15


def test_a_guest_that_sees_less_than_its_2_gib_registers(lab):
    assert "config_overrides" not in lab.host("mgmt").file("/etc/slurm/slurm.conf").content_string
    assert int(lab.host(NODE).check_output("free -m | awk '/Mem/ {print $2}'")) < 2048
    assert lab.admin("mgmt", "sinfo -h -o '%N %T'") == "node1 idle"


def test_the_proof_jobs_pass(lab):
    assert len(re.findall(r"^ +ok  ", lab.playbook("playbooks/verify.yml"), re.MULTILINE)) == 3


def test_homes_come_by_nfs_over_the_storage_network_and_root_is_not_trusted(lab):
    source, kind = lab.host(NODE).check_output("findmnt -no source,fstype /home").split()
    assert (source.rpartition(".")[0], kind) == ("10.215.0", "nfs4")
    lab.host(RESEARCHER).check_output("srun sh -c 'hostname > from-the-node'")
    assert lab.host(RESEARCHER).check_output("cat from-the-node") == "node1"
    assert "Permission denied" in lab.host(NODE).run("sudo cat /home/researcher/from-the-node").stderr


def test_cgroup_v2_holds_a_job_to_its_memory_and_gpus(lab):
    assert lab.host(NODE).check_output("stat -fc %T /sys/fs/cgroup") == "cgroup2fs"
    job = lab.submit(RESEARCHER, "--mem=100M", "python3 -c 'b\"x\" * 400 * 2**20'")
    assert lab.ended(RESEARCHER, job) == "OUT_OF_MEMORY"
    errors = lab.host(RESEARCHER).run("srun --gpus=2 sh -c 'cat /dev/nvidia?'").stderr
    assert (errors.count("No such device"), errors.count("not permitted")) == (2, 2)


def test_ssh_needs_a_job_and_then_joins_it(lab):
    lab.eventually(lambda: not lab.admin("mgmt", "squeue -h"))
    hop = "ssh -o BatchMode=yes node1 cat /proc/self/cgroup || false"
    assert "no active jobs" in lab.host(RESEARCHER).run(hop).stderr
    job = lab.submit(RESEARCHER, "", "sleep 600")
    lab.await_start(RESEARCHER, job)
    assert f"job_{job}/step_extern" in lab.host(RESEARCHER).check_output(hop)
    lab.host(RESEARCHER).check_output(f"scancel {job}")


def test_a_pool_that_asks_for_rdma_has_its_packages(lab):
    assert lab.host(NODE).package("rdma-core").is_installed
    assert not lab.host("front").package("rdma-core").is_installed


def test_a_node_that_reboots_rejoins_with_no_ansible_run(lab):
    before = lab.host(NODE).check_output("cat /proc/sys/kernel/random/boot_id")
    lab.admin(NODE, "mkdir /var/local/tmp/999; systemd-run --on-active=1 systemctl reboot")

    def rebooted():
        try:
            return lab.host(NODE).check_output("systemctl is-active slurmd && cat /proc/sys/kernel/random/boot_id")
        except (AssertionError, RuntimeError):
            return before

    lab.eventually(lambda: before not in rebooted(), 900)
    assert lab.host(RESEARCHER).check_output("srun findmnt -no fstype /home") == "nfs4"
    assert not lab.host(NODE).file("/var/local/tmp/999").exists


def test_the_disk_also_boots_by_uefi(lab):
    disk = re.search(r"disk: (\S+)", lab.playbook("playbooks/images.yml"))[1]
    machine = "-machine q35 -m 1024 -nic none -nographic -snapshot -bios /usr/share/ovmf/OVMF.fd"
    command = ["timeout", "900", "qemu-system-x86_64", *machine.split(), "-drive", f"file={disk},if=virtio"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as guest:
        booted = any(b"Debian GNU/Linux 13" in line for line in guest.stdout)
        guest.terminate()
    assert booted
