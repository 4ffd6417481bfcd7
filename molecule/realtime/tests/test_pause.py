import pytest

pytestmark = pytest.mark.after("pause")


def unbroken(numbers):
    return numbers == list(range(1, len(numbers) + 1))


def test_the_job_with_least_memory_is_paused_and_then_finishes_with_the_right_output(lab, cluster):
    light = cluster.start("-w n[1-2] -N2 -c2 --mem=200M --time=1")
    others = [cluster.start("-w n3 -c2 --mem=900M"), cluster.start("-w g1 -c2 --mem=100M --gres=gpu:1")]
    waiting = cluster.submit("--mem=50M")
    job = cluster.urgent()
    assert cluster.shown(job, "NodeList") == "n1"
    assert f"paused for job {job}" in cluster.seen_by_owner(light)

    # It is paused for longer than its whole limit, and nothing takes its other node meanwhile.
    lab.eventually(lambda: len(cluster.counts(job)) > 20)
    frozen = cluster.counts(light)
    lab.eventually(lambda: len(cluster.counts(job)) > 130)
    assert cluster.counts(light) == frozen
    assert cluster.states(light, *others, waiting) == ["SUSPENDED", "RUNNING", "RUNNING", "PENDING"]

    cluster.finish(job)
    lab.eventually(lambda: len(cluster.counts(light)) > len(frozen) + 2)
    assert cluster.shown(waiting) == "PENDING"
    cluster.finish(light)
    assert unbroken(cluster.counts(light))
    assert cluster.events(light) == ["began"]
    assert all(words in cluster.output(light) for words in ("this job is paused", "this job goes on", "done"))
    assert cluster.fates(job) == {light: "paused"}
    assert cluster.record(job)["paused_node_hours"] * 3600 > 2 * 60
    assert cluster.record(job)["lost_node_hours"] == 0
    assert cluster.has_metered("paused")


def test_jobs_with_the_default_memory_leave_room_and_one_with_a_gpu_is_never_paused(lab, cluster):
    plain = cluster.fill("n1", "n2", "n3")
    gpu = cluster.start("-w g1 -c2 --mem=100M --gres=gpu:1")
    job = cluster.urgent("-N4", wait=False)
    lab.eventually(lambda: "nodes are draining for it" in cluster.seen_by_owner(job))
    assert cluster.states(*plain, gpu) == ["RUNNING"] * 4
    cluster.finish(gpu)
    cluster.becomes(job, "RUNNING")
    assert cluster.states(*plain) == ["SUSPENDED"] * 3
    cluster.slurm(f"scancel {job}")
    lab.eventually(lambda: cluster.states(*plain) == ["RUNNING"] * 3)


def test_a_paused_job_goes_on_although_the_service_has_gone(lab, cluster):
    (paused,) = cluster.fill("n1")
    by_hand, requeued = cluster.fill("n2", "n3")
    cluster.slurm(f"scontrol suspend {by_hand}")
    job = cluster.urgent("-w n[1,3]")
    assert cluster.states(paused, requeued) == ["SUSPENDED"] * 2
    cluster.slurm("systemctl stop tigon-realtime.path tigon-realtime.timer tigon-realtime; systemctl restart slurmctld")
    cluster.slurm(f"scontrol requeue {requeued}")  # as Slurm's own preemption would
    cluster.finish(job)
    cluster.becomes(paused, "RUNNING")
    lab.eventually(lambda: "requeued while paused" in cluster.seen_by_owner(requeued))
    cluster.slurm(f"scontrol update job={requeued} starttime=now")
    cluster.becomes(requeued, "RUNNING")
    cluster.finish(paused)
    assert unbroken(cluster.counts(paused))
    assert cluster.shown(by_hand) == "SUSPENDED"
