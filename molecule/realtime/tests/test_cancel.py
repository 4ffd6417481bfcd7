import json
import re
import time

import pytest


@pytest.mark.quick
def test_only_those_with_the_right_may_submit(lab, cluster):
    outsider = lab.host("researcher@login1")
    for options in ("-p realtime", "--qos=realtime", "-p batch,realtime", "-p realtime -A floods"):
        refusal = outsider.run(f"sbatch {options} --wrap true")
        assert refusal.failed
        assert "may not submit real-time jobs" in refusal.stderr or "Invalid account" in refusal.stderr
    job = cluster.submit("--hold")
    assert "cannot become a real-time one" in outsider.run(f"scontrol update job={job} partition=realtime").stderr
    assert "realtime" not in cluster.slurm("sacctmgr -nP list assoc user=researcher format=qos")
    assert lab.host("forecaster@login1").check_output("srun -Q -p realtime printenv SLURM_JOB_QOS") == "realtime"
    assert lab.host("forecaster@login1").check_output("srun -Q printenv SLURM_JOB_QOS") == "normal"


@pytest.mark.parametrize(
    ("options", "words"),
    [("-N5", "cannot hold the job"), ("--time=5:00:00", "time limit"), ("--array=1-2", "cannot have --array")],
)
def test_a_job_past_the_limits_is_refused(lab, options, words):
    refusal = lab.host("beamline@login1").run(f"sbatch -p realtime {options} --wrap true")
    assert refusal.failed
    assert words in refusal.stderr


@pytest.mark.quick
def test_the_victims_are_those_that_the_estimator_finds_cheapest(lab, cluster):
    (oldest,) = cluster.fill("n1")
    lab.eventually(lambda: len(cluster.counts(oldest)) > 40)
    (middle,) = cluster.fill("g1")
    youngest = cluster.start("-w n[2-3] -N2 -c2")
    # Both are older by now, and the younger has lost more, on its two nodes.
    lab.eventually(lambda: 2 * len(cluster.counts(youngest)) > len(cluster.counts(middle)) + 16)
    waiting = cluster.submit("-c2")
    now = int(time.time()) - 1  # a job no longer runs in the second in which it ends
    job = cluster.urgent()
    assert cluster.shown(job, "NodeList") == "g1"
    assert cluster.states(oldest, middle, youngest, waiting) == ["RUNNING", "PENDING", "RUNNING", "PENDING"]
    assert cluster.events(middle) == ["began", "warned"]
    assert f"requeued for job {job} of beamline" in cluster.seen_by_owner(middle)
    assert f"the real-time job {job} of beamline needs its nodes" in cluster.output(middle)

    cluster.slurm(f"scancel {waiting}")
    cluster.finish(job)
    cluster.slurm(f"scontrol update job={middle} starttime=now")
    lab.eventually(lambda: cluster.events(middle) == ["began", "warned", "began"])
    cluster.finish(middle)
    assert cluster.output(middle).endswith("done")

    record = cluster.record(job)
    assert (cluster.fates(job), record["fallback"]) == ({middle: "requeued"}, False)
    (row,) = json.loads(lab.tigon("realtime", "estimate", "--json", "--request=1", f"--at={now}"))["rows"]
    least, paper = (row[f"cancel_{name}_node_hours"]["median"] * 3600 for name in ("lost", "youngest_lost"))
    assert least - 1 <= record["lost_node_hours"] * 3600 <= least + record["wait_seconds"] + 10
    assert least < paper
    totals = json.loads(lab.tigon("realtime", "report", "--json"))["totals"]
    assert re.search(r"beamline .* cancel .* requeued \d+", lab.tigon("realtime", "report"))
    assert cluster.has_metered("lost")
    assert cluster.metric("sum(tigon_realtime_jobs_total)") == [totals["started"]]


def test_jobs_that_cannot_run_again_are_cancelled_and_one_that_ignores_the_signal_is_killed(lab, cluster):
    stubborn = cluster.start("-w n1 --no-requeue", script="trap '' TERM; echo count 1; sleep 1000")
    array = cluster.submit("-w n1 --array=1-2 -o %A_%a.out")
    lab.eventually(lambda: cluster.slurm(f"squeue -h -t running -j {array}"))
    cluster.slurm(f"scontrol hold {array}_2")  # or it may start, should Slurm drain the node by mistake
    job = cluster.urgent("-w n1")
    assert "this job is requeued" in cluster.run(array, f"cat {array}_1.out")
    cluster.finish(job)
    assert cluster.fates(job) == {stubborn: "cancelled", f"{array}_1": "requeued"}
    assert lab.job("researcher@login1", stubborn, "admincomment") == f"realtime: cancelled for job {job} of beamline"
    assert f"JOB {stubborn} ON n1 CANCELLED" in lab.admin("n1", "journalctl -q _COMM=slurmstepd")


def test_a_node_that_slurm_drains_for_a_job_that_did_end_returns_and_takes_the_urgent_one(lab, cluster):
    bystander = cluster.start("-w n1")
    left = "/sys/fs/cgroup/$(test -d /sys/fs/cgroup/freezer && echo freezer)/job_999999"
    lab.admin("n1", f"mkdir {left}; scontrol update nodename=n1 state=drain reason='Kill task failed'")
    job = cluster.urgent("-w n1", wait=False)
    lab.admin("n1", "flock /run/tigon-health true; /usr/local/libexec/tigon/health")
    assert "DRAIN" in lab.nodes()["n1"]
    lab.admin("n1", f"rmdir {left}; /usr/local/libexec/tigon/health")
    cluster.becomes(job, "RUNNING")
    cluster.finish(job)
    assert cluster.fates(job) == {bystander: "requeued"}


def test_two_at_once_get_nodes_of_their_own_and_of_the_right_kind(cluster):
    cluster.fill("g1", "n1", "n2", "n3")
    jobs = [cluster.urgent("-n4", wait=False), cluster.urgent("--gres=gpu:1", user="forecaster", wait=False)]
    for job in jobs:
        cluster.becomes(job, "RUNNING")
    assert [cluster.shown(job, "NodeList") for job in jobs] == ["n[2-3]", "g1"]


def test_nothing_is_cancelled_for_a_job_that_cannot_start_yet(lab, cluster):
    (first,) = cluster.fill("n1")
    others = cluster.fill("n2", "n3", "g1")
    job = cluster.urgent(f"--dependency=afterok:{first}", wait=False)
    held = cluster.urgent("--hold", wait=False)
    lab.eventually(lambda: len(cluster.counts(others[-1])) > 60)  # longer than the fallback
    assert cluster.states(first, *others, job, held) == ["RUNNING"] * 4 + ["PENDING"] * 2
    cluster.finish(first)
    cluster.becomes(job, "RUNNING")
    assert (cluster.shown(job, "NodeList"), cluster.states(*others)) == ("n1", ["RUNNING"] * 3)
    cluster.run(held, f"scontrol release {held}")
    cluster.becomes(held, "RUNNING")
    assert cluster.shown(held, "NodeList") == "g1"


def test_without_the_service_slurm_preempts_and_the_report_learns_of_it(lab, cluster):
    jobs = cluster.fill("n1", "n2", "n3", "g1")
    cluster.slurm("systemctl stop tigon-realtime.path tigon-realtime.timer tigon-realtime")
    job = cluster.urgent()
    (victim,) = (each for each in jobs if cluster.shown(each) == "PENDING")
    cluster.finish(job)
    lab.eventually(lambda: not json.loads(cluster.slurm("tigon-cluster status"))["realtime"]["up"])
    cluster.slurm("systemctl start tigon-realtime.path tigon-realtime.timer")
    assert cluster.record(job)["fallback"]
    assert cluster.fates(job) == {victim: "preempted"}


def test_a_controller_that_starts_before_the_database_does_not_abort_when_it_comes(lab, cluster):
    cluster.slurm("systemctl stop slurmdbd; systemctl restart --no-block slurmctld; sleep 10; systemctl start slurmdbd")
    lab.eventually(lambda: lab.host("mgmt").run("sudo sinfo").succeeded)
    first = cluster.slurm("systemctl show --value -p MainPID slurmctld")
    assert lab.ended("researcher@login1", cluster.submit("", script="sleep 15")) == "COMPLETED"
    assert cluster.slurm("systemctl show --value -p MainPID slurmctld") == first


def test_a_job_past_max_age_is_never_chosen_and_the_request_waits_for_it(lab, cluster):
    cluster.use(max_age="5s")
    jobs = cluster.fill("n1", "n2", "n3", "g1")
    lab.eventually(lambda: len(cluster.counts(jobs[-1])) > 14)
    job = cluster.urgent(wait=False)
    lab.eventually(lambda: len(cluster.counts(jobs[-1])) > 80)  # longer than the fallback
    assert cluster.states(*jobs, job) == ["RUNNING"] * 4 + ["PENDING"]
    assert "nodes are draining for it" in cluster.seen_by_owner(job)
    cluster.finish(jobs[1])
    cluster.becomes(job, "RUNNING")
    assert cluster.shown(job, "NodeList") == "n2"
