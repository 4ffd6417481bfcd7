import re

import pytest

pytestmark = pytest.mark.quick

RESEARCHER, STUDENT, VISITOR = "researcher@login1", "student@login1", "visitor@login1"


def test_a_job_over_its_memory_is_killed_and_one_within_it_is_not(lab):
    greedy, modest = (lab.submit(RESEARCHER, "--mem=100M", f"python3 -c 'b\"x\" * {mib} * 2**20'") for mib in (400, 20))
    assert lab.ended(RESEARCHER, greedy) == "OUT_OF_MEMORY"
    assert lab.ended(RESEARCHER, modest) == "COMPLETED"


@pytest.mark.parametrize(("options", "count"), [("--gres=gpu:p100:2", 2), ("-p gpu", 0)])
def test_a_job_can_open_only_the_gpus_that_it_was_given(lab, options, count):
    script = "echo given $SLURM_STEP_GPUS; for n in 0 1 2 3; do cat /dev/nvidia$n 2>&1; done; true"
    output = lab.host(RESEARCHER).check_output(f"srun {options} sh -c %s", script)
    given = set(re.findall(r"\d", output.splitlines()[0]))
    assert len(given) == count
    # The kernel lets the open through, and then finds that a stand-in has no driver.
    assert set(re.findall(r"nvidia(\d): No such device", output)) == given
    assert set(re.findall(r"nvidia(\d): Operation not permitted", output)) == set("0123") - given


def test_a_job_cannot_leave_its_cores(lab):
    script = "import os; os.sched_setaffinity(0, range(64)); print(len(os.sched_getaffinity(0)))"
    assert lab.host(RESEARCHER).check_output("srun -c1 python3 -c %s", script) == "1"


@pytest.mark.parametrize(
    ("options", "partition"),
    [
        ("", "cloud"),
        ("-n2", "cloud"),
        ("-N2", "physical"),
        ("-n3", "physical"),
        ("--mem=3G", "physical"),
        ("--mem-per-cpu=1G -c2", "physical"),
        ("-C phys", "physical"),
        ("-w phys2", "physical"),
        ("-x 'rc[1-2]'", "physical"),
        ("--gres=gpu", "gpu"),
        ("--gpus=p100:3", "gpu"),
        ("-n2 --gpus-per-task=2", "gpu"),
    ],
)
def test_a_job_that_names_no_partition_is_routed_and_its_user_is_told(lab, options, partition):
    result = lab.host(STUDENT).run(f"srun {options} printenv SLURM_JOB_PARTITION")
    assert set(result.stdout.split()) == {partition}, result.stderr
    assert f"routed to partition {partition}" in result.stderr


def test_a_named_partition_is_left_alone(lab):
    result = lab.host(STUDENT).run("srun -p physical printenv SLURM_JOB_PARTITION")
    assert (result.stdout, result.stderr) == ("physical\n", "")


@pytest.mark.parametrize(
    ("options", "reason"),
    [("--gpus=5", "gpu: its nodes cannot hold the job"), ("--gpus=1 -t 8-0", "gpu: its time limit is 10080 minutes")],
)
def test_a_job_that_fits_nowhere_is_refused_with_the_reason(lab, options, reason):
    result = lab.host(STUDENT).run(f"sbatch {options} --wrap true")
    assert result.failed
    assert reason in result.stderr


def test_a_private_partition_admits_its_account_and_those_beneath_it(lab):
    assert lab.host(RESEARCHER).check_output("srun -p debug printenv SLURM_JOB_ACCOUNT") == "physics"
    assert lab.host(VISITOR).check_output("srun -p debug printenv SLURM_JOB_ACCOUNT") == "optics"
    assert "Invalid account" in lab.host(STUDENT).run("sbatch -p debug --wrap true").stderr
    assert "Invalid account" in lab.host(STUDENT).run("sbatch -p debug -A physics --wrap true").stderr


def test_the_sites_scripts_chain_with_ours(lab):
    script = "echo $SLURM_JOB_ID $SITE_GREETING; ls $TMPDIR"
    job, *words = lab.host(STUDENT).check_output("srun -w rc2 sh -c %s", script).split()
    assert words == ["hello", "student", "from-the-site"]
    lab.eventually(lambda: job in lab.host("rc2").run("cat /var/log/site-jobs").stdout.split())
    assert "the site forbids this name" in lab.host(STUDENT).run("sbatch -J forbidden --wrap true").stderr
    assert lab.host(STUDENT).check_output("srun -J by-the-site printenv SLURM_JOB_PARTITION") == "physical"


def test_shares_follow_the_inventory(lab):
    shares = lab.host(STUDENT).check_output("sshare -nP -A physics,teaching -o account,user,rawshares").split()
    assert {"physics||3", "teaching||1"} <= set(shares)


def test_a_short_job_is_backfilled_before_a_wide_one(lab):
    holder = lab.submit(RESEARCHER, "-p physical --exclusive -t 60", "sleep 600")
    lab.eventually(lambda: lab.job(RESEARCHER, holder, "state") == "RUNNING")
    wide = lab.submit(RESEARCHER, "-p physical --exclusive -N2 -t 60", "true")
    try:
        short = lab.submit(RESEARCHER, "-p physical --nice=100 -t 5", "true")
        assert lab.ended(RESEARCHER, short) == "COMPLETED"
        assert lab.job(RESEARCHER, short, "flags").startswith("SchedBackfill")
        assert lab.job(RESEARCHER, wide, "state") == "PENDING"
    finally:
        lab.host(RESEARCHER).check_output(f"scancel {holder} {wide}")


def test_a_job_knows_its_switch(lab):
    assert lab.host(STUDENT).check_output("srun -w phys1 printenv SLURM_TOPOLOGY_ADDR") == "tigon-top.leaf1.phys1"
