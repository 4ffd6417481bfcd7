import base64

import pytest

pytestmark = pytest.mark.after("template")


def test_the_time_limit_lets_the_script_clean_up(vms):
    job = vms.submit("trap 'sleep 1; echo tidied; exit' TERM; sleep 900 & wait", "--time=1")
    assert vms.end(job).startswith("TIMEOUT")
    assert "tidied" in vms.output(job)
    assert vms.clean()


def test_scancel_leaves_nothing(vms):
    job = vms.hold()
    assert vms.remains()
    vms.user.check_output(f"scancel {job}")
    assert vms.end(job).startswith("CANCELLED")
    assert vms.clean()


def test_a_job_that_is_cancelled_while_its_template_boots_leaves_nothing(vms):
    job = vms.submit("true", "--mem=900M")
    vms.shows(job, "booting")
    vms.lab.eventually(lambda: "qemu" in vms.remains())
    vms.user.check_output(f"scancel {job}")
    assert vms.clean()


def test_a_guest_that_runs_out_of_memory_says_so(vms):
    job = vms.submit("exec python3 -c \"held = [b'x' * 2**24 for _ in range(999)]\"")
    assert vms.end(job) == "FAILED|0:9"
    assert "the VM ran out of its" in vms.output(job)
    assert vms.clean()


def test_a_job_that_slurm_kills_for_its_memory_leaves_nothing(vms):
    guest = (
        "tigon vm exec debian13 python3 -c \"import time; a = b'x' * 450 * 2**20; open('full', 'w'); time.sleep(999)\""
    )
    host = "python3 -c \"import time; a = b'x' * 500 * 2**20; time.sleep(999)\""
    job = vms.submit(f"{guest} & until [ -e full ]; do sleep 1; done; {host} & wait -n", image=None)
    assert vms.end(job).startswith("OUT_OF_MEMORY")
    assert vms.clean()


@pytest.mark.parametrize("victim", ["qemu", "its parent"])
def test_kill_9_leaves_nothing_even_while_the_job_goes_on(lab, vms, victim):
    job = vms.submit("tigon vm exec debian13 sh -c 'echo began; sleep 999'; echo status $?; sleep 999", image=None)
    vms.shows(job, "began")
    pid = vms.qemu(job)
    lab.admin("hv1", f"kill -9 {pid if victim == 'qemu' else f'$(ps -o ppid= -p {pid})'}")
    vms.shows(job, "status 1\n" if victim == "qemu" else "status 137")
    lab.eventually(lambda: "qemu" not in vms.remains())
    vms.user.check_output(f"scancel {job}")
    assert vms.clean()


def test_a_guest_whose_kernel_dies_fails_its_job_with_its_console(vms):
    job = vms.submit("echo c | sudo tee /proc/sysrq-trigger; sleep 999")
    assert vms.end(job) == "FAILED|1:0"
    assert "The console's last lines" in vms.output(job)
    assert vms.clean()


def test_a_vm_outlives_a_restart_of_slurmd_and_then_leaves_nothing(lab, vms):
    job = vms.hold()
    lab.admin("hv1", "systemctl restart slurmd")
    vms.release(job)
    assert vms.clean()


def test_a_start_that_fails_is_tried_twice_and_shows_the_console(vms):
    # Writes the text after it to the serial port, and resets the machine.
    code = bytes.fromhex("fc31c08ed8be1b7cbaf803ac84c07403eeebf8b006baf90ceef490") + b"No system here\r\n"
    sector = base64.b64encode(code.ljust(510, b"\0") + b"\x55\xaa").decode()
    vms.user.check_output(f"echo {sector} | base64 -d >broken.raw; truncate -s 8M broken.raw")
    job = vms.submit("echo ran", image="./broken.raw")
    assert vms.end(job) == "FAILED|1:0"
    output = vms.output(job)
    assert (output.count("booting"), "  No system here" in output, "ran\n" in output) == (2, True, False)
    assert vms.clean()


def test_a_damaged_template_costs_only_a_cold_boot(lab, vms):
    states = "/var/cache/tigon-vm/debian13-*-1x*/state"
    lab.admin("hv1", f"for state in {states}; do cp $state /root/state; echo x >$state; done")
    try:
        vms.user.check_output("mkdir -p many; cd many; seq 1500 | xargs touch")
        script = "echo $TIGON_VM_START; echo x >cold; grep -c virtiofs /proc/mounts; ls -l many | grep -c researcher"
        assert vms.run(script) == ["cold", "4", "1500"]
    finally:
        lab.admin("hv1", f"for state in {states}; do cp /root/state $state; done")
