import subprocess

import pytest

pytestmark = pytest.mark.quick

RESEARCHER, STUDENT = "researcher@login1", "student@login1"


def test_users_have_the_same_ids_on_every_host(lab):
    ids = "uid=2001(researcher) gid=2001(researcher)"
    assert {lab.host(name).check_output("id researcher").split(" groups")[0] for name in lab.hosts} == {ids}


def test_a_users_name_stays_text(lab):
    assert lab.host("rc2").user("visitor").gecos == 'Zoë "{{ 7 * 7 }}" $(id)'


@pytest.mark.parametrize("node", ["rc1", "rc2"])
def test_ssh_to_a_node_is_refused_without_a_job_and_joins_the_job_with_one(lab, node):
    lab.eventually(lambda: not lab.admin("mgmt", "squeue -h"))
    hop = f"ssh -o BatchMode=yes {node} cat /proc/self/cgroup || false"
    assert "no active jobs" in lab.host(RESEARCHER).run(hop).stderr
    with pytest.raises(subprocess.CalledProcessError):
        lab.tigon("lab", "ssh", f"researcher@{node}", "true")
    job = lab.submit(RESEARCHER, f"-w {node}", "sleep 600")
    lab.await_start(RESEARCHER, job)
    assert "step_extern" in lab.host(RESEARCHER).check_output(hop)
    for _ in range(8):  # by default, sshd would shut out the whole login node after four
        assert "no active jobs" in lab.host(STUDENT).run(hop).stderr
    assert "step_extern" in lab.host(RESEARCHER).check_output(hop)


def test_a_users_own_key_does_not_open_the_controller(lab):
    setup = "mkdir -p .ssh; [ -e .ssh/own ] || ssh-keygen -q -N '' -f .ssh/own; cp .ssh/own.pub .ssh/authorized_keys"
    lab.host(STUDENT).check_output(setup)
    hop = "ssh -o BatchMode=yes -i .ssh/own %s true || false"
    assert lab.host(STUDENT).run(hop, "login1").succeeded
    assert lab.host(STUDENT).run(hop, "mgmt").failed


@pytest.mark.parametrize("folder", ["/home/researcher", "/project/physics", "/scratch/researcher"])
def test_shared_folders_reach_the_nodes_and_are_closed_to_others(lab, folder):
    lab.host(RESEARCHER).check_output(f"srun -w rc2 sh -c 'hostname > {folder}/from-a-node'")
    assert lab.host(RESEARCHER).check_output(f"cat {folder}/from-a-node") == "rc2"
    assert "Permission denied" in lab.host(STUDENT).run(f"ls {folder}").stderr


def test_a_job_has_a_private_folder_that_is_removed_afterwards(lab):
    script = "mkdir $TMPDIR/a && touch $TMPDIR/a/b && chmod 0 $TMPDIR/a && stat -c '%n %U %a' $TMPDIR"
    folder, owner, mode = lab.host(RESEARCHER).check_output("srun -w phys1 sh -c %s", script).split()
    assert (folder.rpartition("/")[0], owner, mode) == ("/var/local/tmp", "researcher", "700")
    lab.eventually(lambda: not lab.host("phys1").file(folder).exists)


def test_the_host_that_began_as_plain_debian_runs_containers_and_mpi(lab):
    assert lab.hosts["rc2"].kind == "plain"
    assert not lab.host("rc2").file("/etc/tigon-image").exists
    script = """set -e; module load Singularity; cd $TMPDIR; mkdir -p t/bin; cp /usr/bin/busybox t/bin/sh
    singularity -s build t.sif t; singularity exec t.sif sh -c 'echo inside > /scratch/student/from-a-container'
    mpicc --version"""
    job = lab.submit(STUDENT, "-w rc2 -o plain.out", f"bash <<'END'\n{script}\nEND")
    assert lab.ended(STUDENT, job) == "COMPLETED", lab.host(STUDENT).check_output("cat plain.out")
    assert lab.host(STUDENT).check_output("cat /scratch/student/from-a-container") == "inside"


def test_a_pbs_script_runs_with_qsub_and_shows_in_qstat(lab):
    student = lab.host(STUDENT)
    script = "#!/bin/sh\n#PBS -N from-pbs\n#PBS -q physical\nuntil [ -e ~/go ]; do sleep 0.2; done\n"
    job = student.check_output("rm -f go; printf %s > pbs.sh && qsub pbs.sh", script)
    assert "from-pbs" in student.check_output("qstat")
    student.check_output("touch go")
    assert lab.ended(STUDENT, job) == "COMPLETED"
    assert lab.job(STUDENT, job, "partition") == "physical"


def test_nodes_take_the_time_from_the_controller(lab):
    for node in ("login1", "rc2"):
        lab.eventually(lambda node=node: "^* mgmt" in lab.host(node).check_output("chronyc sources"))


def test_the_parallel_shell_knows_the_pools(lab):
    assert sorted(lab.admin("mgmt", "clush -N -w @phys,@gpu hostname").split()) == ["gpu1", "phys1", "phys2"]


def test_the_sites_package_and_role_are_there(lab):
    assert lab.host(STUDENT).check_output("srun -w rc2 tree --version").startswith("tree")
    assert lab.host("login1").file("/etc/motd").content_string == "Welcome to lab\n"
