import json
import re
import time

import pytest

from tigon.site.overhead import COST_OF_EMULATION, most_ram

pytestmark = pytest.mark.after("template")

SCRIPT = r"""
echo "$1|$2|$PLAIN|$ODD|$PWD|$(umask)|$(id)|$SLURM_JOB_NAME|$(ulimit -s)"
echo one; echo two >&2; echo three >>/dev/stdout
echo kept >>kept; srun -n1 printenv SLURM_PROCID
exit 7
"""


@pytest.mark.after
@pytest.mark.fresh
def test_jobs_that_want_a_template_at_once_have_it_booted_once(lab, vms):
    jobs = [vms.submit("echo $TIGON_VM_START") for _ in range(2)]
    assert [vms.end(job) for job in jobs] == ["COMPLETED|0:0"] * 2
    outputs = "".join(map(vms.output, jobs))
    assert (outputs.count("fetching the image"), outputs.count("booting"), outputs.count("clone\n")) == (1, 1, 2)
    assert lab.admin("hv1", "find /var/cache/tigon-vm ! -user tigon-vm -o -type f -perm /022") == ""


def test_an_unchanged_script_does_in_a_vm_what_it_does_on_bare_metal(vms):
    vms.run("rm -rf 'a b'")  # and if it must boot a template, this job is the one that says so
    vms.write("same.sh", f"#!/bin/bash{SCRIPT}")
    start = r"""mkdir -p 'a b'; cd 'a b'; umask 027; export PLAIN=é ODD="$(printf 'x\n$y %%s')" """
    start += "; sbatch --parsable -o ../%j.out"
    options = ("-p hv", "--vm-image=debian13")
    jobs = [vms.user.check_output(f"{start} -w hv1 {each} ../same.sh 'a  b' '*'") for each in options]
    assert [vms.end(job) for job in jobs] == ["FAILED|7:0"] * 2
    assert vms.output(jobs[1]) == vms.output(jobs[0])
    assert "one\ntwo\nthree\n0\n" in vms.output(jobs[1])
    assert vms.user.check_output("cat 'a b/kept'") == "kept\nkept"


def test_exec_takes_input_and_gives_both_outputs_and_the_status(vms):
    done = vms.exec("sha256sum; systemd-detect-virt >&2; exit 42", before="seq 500000 |")
    assert (done.rc, done.stdout) == (42, vms.user.run("seq 500000 | sha256sum").stdout)
    assert {"qemu", "kvm"} & set(done.stderr.splitlines())
    script = "tigon vm exec debian13 nothing; echo $?; tigon vm exec debian13 yes | head -n1; echo ${PIPESTATUS[0]}"
    assert vms.run(script, image=None) == ["nothing: No such file or directory (in the VM)", "127", "y", "141"]


def test_srun_gives_a_vm_a_terminal(vms):
    command = "script -qec \"srun -Q -w hv1 --vm-image=debian13 --pty sh -c 'tty; exit 5'\" /dev/null"
    done = vms.user.run(f"sleep 30 | {command}")
    assert (done.rc, "/dev/pts/0" in done.stdout) == (5, True), done


@pytest.mark.after("template", "own_images", "debian12")
def test_a_guest_can_differ_from_its_host(vms):
    assert vms.run(". /etc/os-release; echo $VERSION_ID $TIGON_VM_START", image="debian12") == ["12 clone"]


def test_each_task_of_an_array_has_a_vm(vms):
    job = vms.submit("echo $SLURM_ARRAY_TASK_ID $(hostname) >task-$SLURM_ARRAY_TASK_ID", "--array=3,5,9 --export=NONE")
    vms.lab.eventually(lambda: not vms.queued(job))
    tasks = dict(line.split() for line in vms.user.check_output("cat task-*").splitlines())
    assert (list(tasks), len(set(tasks.values()))) == (["3", "5", "9"], 3)


def test_signals_reach_the_script_alone_or_all_its_processes_as_slurm_sends_them(vms):
    child = "(trap 'echo child' USR2; while :; do sleep 1 & wait; done) &"
    job = vms.submit(f"trap 'echo script' USR2; {child} sleep 2; echo began; while :; do sleep 1 & wait $!; done")
    vms.shows(job, "began")
    vms.user.check_output(f"scancel --batch --signal=USR2 {job}")
    vms.shows(job, "script")
    vms.user.check_output(f"scancel --full --signal=USR2 {job}")
    vms.lab.eventually(lambda: vms.output(job).count("script\n") == 2 and "child" in vms.output(job))
    assert vms.output(job).count("child") == 1
    vms.user.check_output(f"scancel --batch --signal=USR1 {job}")
    assert vms.end(job) == "FAILED|0:10"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--vm-image=debian14", 'Did you mean "debian1'),
        ("--vm-image=/etc/passwd", "neither qcow2 nor a raw disk"),
        ("--vm-image=debian13 --mem=300M", "needs at least --mem=524M"),
        ("--vm-image=debian13 --mem=1T", "no hypervisor there can hold the job"),
        ("--vm-image=debian13 -c3", "no hypervisor there can hold the job"),
        ("--vm-image=debian13 -N2", "a VM runs on one node"),
        ("--vm-image=debian13 -p metal", "metal: it has no hypervisors"),
        ("--vm-image=debian13 --vm-hibernate --gpus=1", "cannot hibernate"),
        ("--vm-image=debian13 --vm-hibernate --no-requeue", "may be requeued"),
        ("--vm-image=debian13 --vm-stage-in=x", "Staging is for your own images"),
        ("--vm-hibernate", "need --vm-image"),
    ],
)
def test_what_cannot_run_is_refused_at_submission(vms, options, words):
    done = vms.user.run(f"sbatch {options} --wrap true")
    assert (done.rc, words in done.stderr) == (1, True), done.stderr
    assert not vms.user.check_output("squeue -h")


def pinned(lab, node, pid):
    """The host's CPUs for each vCPU's thread."""
    threads = f"for task in $(grep -l ^CPU /proc/{pid}/task/*/comm); do cat ${{task%comm}}status; done"
    return re.findall(r"Cpus_allowed_list:\s*(\S+)", lab.admin(node, threads))


def test_a_vm_has_its_jobs_cores_and_memory_and_runs_as_its_user_in_its_cgroup(lab, vms):
    jobs = [vms.hold(before="nproc"), vms.hold(before="nproc")]
    cores = []
    for job in jobs:
        pid, vm = vms.qemu(job), vms.listed()[job]
        assert lab.admin("hv1", f"ps -o user:20= -p {pid}") == "researcher"
        assert f"/job_{job}/step_batch" in lab.admin("hv1", f"cat /proc/{pid}/cgroup")
        own = vms.user.check_output(f"srun -Q --overlap --jobid={job} grep Cpus_allowed_list /proc/self/status")
        assert pinned(lab, "hv1", pid) == own.split()[1:]
        cores += own.split()[1:]
        emulated = "tcg" in lab.admin("hv1", f"ps -ww -o args= -p {pid}")
        assert (vm["vcpus"], vm["ram_mib"]) == (1, most_ram(1, 1020 - COST_OF_EMULATION * emulated, 2))
        assert vms.output(job).startswith("1\n")
    assert len(set(cores)) == 2


def test_a_pool_can_give_a_vm_job_its_node_whole(lab, vms):
    job = vms.hold("-p whole", before="echo cpus $(nproc)", node=None)
    assert ("cpus 2" in vms.output(job), lab.nodes()["whole1"]) == (True, "ALLOCATED")
    cpus = pinned(lab, "whole1", vms.qemu(job, "whole1"))
    assert (len(set(cpus)), all(map(str.isdigit, cpus))) == (2, True)
    vms.release(job)
    assert "Use --exclusive" in vms.user.run("srun -p whole -c1 tigon vm exec debian13 true").stderr


def test_a_guest_can_use_all_its_memory_within_its_jobs(vms):
    fill = (
        "import re; free = int(re.search(r'Available: *(\\d+)', open('/proc/meminfo').read())[1]); b'x' * (free * 950)"
    )
    assert vms.run(f'python3 -c "{fill}"; echo done') == ["done"]


def test_two_clones_are_two_machines(vms):
    shown = "hostname; cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub"
    script = f"od -An -tx8 -N16 /dev/urandom; {shown}; date +%s; ls /opt; sudo touch /opt/mine"
    began = time.time()
    first, second = vms.run(script), vms.run(script)
    assert (len(first), len(second)) == (6, 6)
    assert not set(first[:5]) & set(second[:5])
    assert began - 1 <= int(first[5]) <= int(second[5]) <= time.time() + 1


def test_a_trusted_guest_has_the_users_own_rights_even_as_its_root(lab, vms):
    lab.host("student@login1").check_output("echo private >secret")
    lab.admin("login1", "echo shared >/project/physics/data")
    script = """cat /project/physics/data; echo x >/scratch/researcher/x; echo y >$TMPDIR/y; sudo id -u
        sudo cat /home/student/secret || echo refused; sudo touch by-root; sudo chown 0 by-root || echo refused
        ls /etc/slurm || echo absent; timeout 20 head -c7 </dev/tcp/login1/22"""
    lines = [line for line in vms.run(script) if ": " not in line]
    assert lines == ["shared", "0", "refused", "refused", "absent", "SSH-2.0"]
    assert vms.user.check_output("stat -c %U by-root /scratch/researcher/x") == "researcher\nresearcher"


def test_only_its_owner_sees_and_enters_a_vm(lab, vms):
    job, student = vms.hold(before="echo inside >/tmp/mark"), lab.host("student@login1")
    vm = vms.listed()[job]
    assert (vm["node"], vm["image"], vm["start"]) == ("hv1", "debian13", "clone")
    assert re.search(rf"{job} +{vm['name']} +running +hv1", vms.user.check_output("tigon vm list"))
    done = vms.user.run(f"tigon vm ssh {job} 'id -un; hostname; cat /tmp/mark; exit 3'")
    assert (done.rc, done.stdout.split()) == (3, ["researcher", vm["name"], "inside"]), done.stderr
    assert json.loads(student.check_output("tigon vm list --json")) == []
    assert student.run(f"tigon vm ssh {job} true").rc == 2


def test_the_controller_gives_images_only_to_hypervisors(lab):
    ask = "bash -c 'exec 3<>/dev/tcp/mgmt/6823; echo %s >&3; head -c99 <&3'"
    assert "only hypervisors" in lab.admin("metal1", ask % lab.admin("mgmt", "ls /var/lib/tigon-images").split()[0])
    assert "no such image" in lab.admin("hv1", ask % "../../../etc/passwd")


def test_the_proof_jobs_include_a_vm_for_each_pool(lab):
    rows = re.findall(r"ok +VM +(\w+) .* debian13 under \w+, clone start", lab.playbook("playbooks/verify.yml"))
    assert rows == ["hv", "whole"]
