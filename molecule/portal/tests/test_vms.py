"""A VM's saves outlive its job, and its guards outlive a flush. With real guests."""

import re
import shlex
import subprocess

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.after("portal_template")

USER = "researcher@login1"
STORE = "/home/researcher/.tigon"
MARK = "sudo sh -c 'echo marked-$((6 * 7)) >/var/mark'"
ENDLESS = "echo began; while :; do n=$((n + 1)); echo count $n; sleep 1; done"


@pytest.fixture
def user(lab):
    lab.admin("login1", f"rm -rf {STORE}/images {STORE}/hibernated")
    yield lab.host(USER)
    lab.admin("mgmt", "scancel --signal=KILL --full -u researcher; scancel -u researcher")
    lab.eventually(lambda: not lab.admin("mgmt", "squeue -h"))


def shows(lab, job, text, seconds=600):
    def output():
        return lab.host(USER).run(f"cat slurm-{job}.out").stdout

    try:
        lab.eventually(lambda: text in output(), seconds)
    except AssertionError:
        pytest.fail(f"The job's output lacks {text!r}:\n{output()}")
    return output()


def freezing(lab, job, folder, unlike):
    """Stops QEMU once a save has written a part of its file, so that it takes as long as that of a large VM."""
    written = f"find {STORE}/{folder} -type f -size +20M ! -regex '{unlike}' 2>/dev/null"
    script = f'until [ -n "$({written})" ]; do sleep 0.02; done; kill -STOP $(pgrep -f "^/usr/bin/qemu.*/tmp/{job}/")'
    command = f"sudo timeout 600 sh -c {shlex.quote(script)}"
    return subprocess.Popen(["ssh", "-F", lab.ssh_config, "phys1", command])


def kill(lab, job):
    """As Slurm does once KillWait has passed."""
    lab.admin("mgmt", f"scancel --signal=KILL --full {job}; scancel {job}")


def files(lab):
    return sorted(lab.admin("login1", f"cd {STORE}; find images hibernated -type f 2>/dev/null || :").split())


def test_a_save_outlives_its_job_and_end_waits_for_it(lab, portal, user):
    job = lab.submit(USER, "--vm-image=debian13", f"{MARK}; echo began; sleep 3600")
    shows(lab, job, "began")
    command = ["ssh", "-F", lab.ssh_config, USER, f"tigon vm save {job} kept"]
    page = portal.visit("researcher")
    with freezing(lab, job, "images", ".*qcow2") as frozen:
        client = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert frozen.returncode == 0
    answer = portal.post(page, f"/jobs/{job}/end").text()
    state = lab.admin("mgmt", f"squeue -h -j {job} -o %T")
    kill(lab, job)
    said = client.communicate(timeout=600)[0]
    assert (files(lab), client.returncode) == (["images/kept.qcow2"], 0), said
    assert (state, "is being saved" in answer) == ("RUNNING", True)
    shows(lab, job, "the VM's disk is now your image kept.")
    assert user.check_output("srun -Q --vm-image=kept cat /var/mark") == "marked-42"


def test_so_does_that_of_vm_save(lab, user):
    job = lab.submit(USER, "--vm-image=debian13 --vm-save=built", f"{MARK}; echo began; sleep 5")
    shows(lab, job, "began")
    assert freezing(lab, job, "images", ".*qcow2").wait() == 0
    kill(lab, job)
    shows(lab, job, "the VM's disk is now your image built.", 120)
    assert files(lab) == ["images/built.qcow2"]
    lab.admin("phys1", f"qemu-img check {STORE}/images/built.qcow2; grep -qa marked-42 {STORE}/images/built.qcow2")


def test_a_save_that_has_no_room_says_so_and_leaves_nothing_and_the_vm_runs_on(lab, user):
    small = "/var/local/tmp/small"
    job = lab.submit(USER, "--vm-image=debian13", "echo began; sleep 3600")
    shows(lab, job, "began")
    lab.admin("phys1", f"mkdir {small}; mount -t tmpfs -o size=50M,uid=2001 small {small}")
    try:
        failed = user.run(f"ssh phys1 TIGON_VM_STORE={small} tigon vm save {job} large")
        assert (failed.rc, "No space left" in failed.stderr) == (1, True), failed.stderr
        assert lab.admin("phys1", f"find {small} -type f") == ""
    finally:
        lab.admin("phys1", f"umount --lazy {small}; rmdir {small}")
    user.check_output(f"tigon vm save {job} large")
    assert files(lab) == ["images/large.qcow2"]


def test_a_hibernation_that_is_killed_says_so_and_leaves_only_the_last_whole_save(lab, user):
    job = lab.submit(USER, "--vm-image=debian13 --vm-hibernate", ENDLESS)
    shows(lab, job, "began")
    user.check_output(f"scontrol requeue {job}")
    lab.eventually(lambda: lab.admin("mgmt", f"squeue -h -j {job} -o %T") == "PENDING")
    whole = files(lab)
    lab.admin("mgmt", f"scontrol update job={job} StartTime=now")
    shows(lab, job, "the VM goes on")
    lab.eventually(lambda: re.search("goes on.*count", shows(lab, job, "count"), re.DOTALL))
    with freezing(lab, job, "hibernated", r".*/\(image\|1/.*\)") as frozen:
        lab.eventually(lambda: lab.admin("phys1", "pgrep -x timeout || :"))
        user.check_output(f"scontrol requeuehold {job}")
    assert frozen.returncode == 0
    shows(lab, job, "the job was killed before its VM was saved", 120)
    assert files(lab) == whole


def test_a_terminal_closes_once_its_user_is_locked(lab, portal, user):
    job = lab.submit(USER, "--vm-image=debian13", "echo began; sleep 3600")
    shows(lab, job, "began")
    page = portal.visit("researcher")
    page.goto(f"/jobs/{job}/terminal")
    expect(page.locator(".xterm-rows")).to_contain_text(re.compile(r"researcher@\S+\$"))
    lab.admin("login1", "usermod --lock researcher")
    try:
        expect(page.locator("#closed")).to_contain_text("has closed", timeout=40_000)
        lab.eventually(lambda: not lab.admin("login1", "pgrep -u researcher -x ssh || :"), 40)
    finally:
        lab.admin("login1", "usermod --unlock researcher")


def test_files_are_not_staged_out_to_a_folder_that_ends_with_the_job(user):
    boot_sector = r"head -c 510 /dev/zero; printf '\125\252'"
    user.check_output(f"({boot_sector}) >own.raw; truncate -s 1M own.raw")
    refused = user.run("sbatch --vm-image=own.raw --vm-stage-out=/var/tmp/results --wrap true")
    assert (refused.failed, "each job has its own" in refused.stderr) == (True, True)


def test_a_users_own_image_stays_out_of_the_cluster_when_the_ruleset_is_flushed(lab):
    """A connection to the service is all that a VM's network is."""
    hold = "import socket, os; s = socket.socket(socket.AF_UNIX); s.connect('/run/tigon-vm/outbound'); os.read(0, 1)"
    reach = f"timeout 10 bash -c 'true </dev/tcp/{lab.admin('phys1', 'getent hosts mgmt').split()[0]}/22'"
    command = ["ssh", "-F", lab.ssh_config, "phys1", f'python3 -c "{hold}"']
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        lab.eventually(lambda: lab.admin("phys1", "pgrep -u tigon-outbound passt || :"), 60)
        lab.admin("phys1", "nft flush ruleset")
        try:
            lab.admin("phys1", reach)
            assert lab.host("phys1").run(f"sudo setpriv --reuid=tigon-outbound {reach}").failed
        finally:
            lab.admin("phys1", "systemctl restart tigon-firewall")
    lab.eventually(lambda: "tigon-vm-" not in lab.admin("phys1", "nft list tables"), 60)
