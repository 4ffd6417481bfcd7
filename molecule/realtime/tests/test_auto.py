import pytest

pytestmark = pytest.mark.after("auto")


def test_it_pauses_where_memory_fits_and_cancels_where_it_does_not(lab, cluster):
    large, small = cluster.start("-w n1 -c2 --mem=1900M"), cluster.start("-w n2 -c2 --mem=1000M")
    lab.eventually(lambda: len(cluster.counts(small)) > 20)
    gpu, young = cluster.start("-w g1 -c2 --mem=100M --gres=gpu:1"), cluster.start("-w n3 -c2 --mem=1900M")

    first = cluster.urgent()
    assert cluster.states(large, small, gpu, young) == ["RUNNING", "SUSPENDED", "RUNNING", "RUNNING"]
    cluster.finish(first)
    cluster.becomes(small, "RUNNING")

    second = cluster.urgent("-N3")
    assert cluster.states(large, small, gpu, young) == ["RUNNING", "SUSPENDED", "PENDING", "PENDING"]
    cluster.finish(second)
    assert cluster.fates(second) == {small: "paused", gpu: "requeued", young: "requeued"}

    third = cluster.urgent("-w n2 --mem=1500M")
    cluster.finish(third)
    assert cluster.fates(third) == {small: "requeued"}


def test_a_paused_job_that_a_second_request_cancels_runs_again(lab, cluster):
    wide = cluster.start("-w n[1-2] -N2 -c2 --mem=1000M")
    jobs = [cluster.urgent("-w n1"), cluster.urgent("-w n2 --mem=1500M")]
    assert cluster.events(wide) == ["began", "warned"]
    for job in jobs:
        cluster.finish(job)
    cluster.slurm(f"scontrol update job={wide} starttime=now")
    cluster.becomes(wide, "RUNNING")


def test_a_vm_hibernates_before_any_work_is_cancelled_and_then_goes_on(lab, cluster):
    vm = cluster.start("-w n1 --vm-image=debian13 --vm-hibernate --mem=768M --time=60")
    others = cluster.fill("n2", "n3", "g1", options="-c2 --mem=768M")
    job = cluster.urgent("--mem=1500M")
    assert (cluster.shown(job, "NodeList"), cluster.states(vm, *others)) == ("n1", ["PENDING"] + ["RUNNING"] * 3)
    assert "hibernates, since a real-time job needs its node" in cluster.output(vm)
    before = cluster.counts(vm)
    cluster.finish(job)
    cluster.slurm(f"scontrol update job={vm} starttime=now")
    lab.eventually(lambda: len(cluster.counts(vm)) > len(before) + 2, 900)
    cluster.finish(vm)
    assert cluster.counts(vm) == list(range(1, len(cluster.counts(vm)) + 1))
    assert (cluster.fates(job), cluster.record(job)["lost_node_hours"]) == ({vm: "hibernated"}, 0)
