import random
import time

import pytest


def test_a_node_that_boots_too_slowly_once_is_usable_again_with_no_operator(sky):
    sky.faults(slow_boots=1)
    job = sky.submit("-w near001")
    assert sky.ended(job) == "COMPLETED"
    assert sky.calls("create") == {"near001": 2}
    assert "had not joined" in sky.field(job, "admincomment")


def test_a_pool_with_no_capacity_is_set_aside_and_the_job_runs_on_another(lab, sky):
    sky.faults(room={"near": 0})
    job = sky.hold()
    assert sky.queued(job, "NodeList").startswith("far")
    assert "no capacity: No host has room for it" in sky.seen_by_owner(job)
    assert sum(count for node, count in sky.calls("create").items() if node.startswith("near")) == 1
    assert sky.status()["pools"]["near"]["refusals"] == 1
    sky.release(job)


def test_a_quota_refusal_reaches_the_owner_and_even_a_job_that_forbids_requeueing_survives(lab, sky):
    sky.faults(quota=1)
    job = sky.submit("-p near --no-requeue", "until [ -e go-$SLURM_JOB_ID ]; do sleep 0.5; done")
    lab.eventually(lambda: " PD " in (line := sky.seen_by_owner(job)) and "over quota: Quota exceeded" in line)
    lab.eventually(lambda: sky.status()["pools"]["near"]["refusals"] >= 2)
    sky.faults()
    lab.eventually(lambda: sky.queued(job) == "RUNNING")
    assert sky.queued(job, "Requeue") == "0"
    sky.release(job)


def test_an_interactive_job_that_gets_no_server_is_told_why(sky):
    sky.faults(quota=1)
    failed = sky.user.run("timeout 300 srun -p near true")
    assert failed.rc not in (0, 124)
    assert "Quota exceeded" in failed.stderr


def test_a_job_gets_all_its_nodes_or_none(lab, sky):
    sky.faults(room={"near": 2})
    job = sky.submit("-p near -N3", "srun hostname")
    lab.eventually(lambda: sky.calls("create") and sky.queued(job) == "PENDING" and not sky.servers())
    assert sky.user.run(f"cat {job}.out").failed
    sky.faults()
    assert sky.ended(job) == "COMPLETED"
    assert len(set(sky.user.check_output(f"cat {job}.out").split())) == 3


def test_a_server_whose_first_delete_fails_is_removed_later_and_its_node_does_not_loop(lab, sky):
    job = sky.hold("-w near001")
    sky.faults(failed_deletes=2)
    sky.release(job)
    lab.eventually(lambda: sky.truth()["faults"]["failed_deletes"] < 2)
    assert sky.ended(sky.submit("-w near001")) == "COMPLETED"
    assert sky.calls("create") == {"near001": 2}


def test_servers_of_a_powered_down_node_an_unknown_node_and_a_working_node_are_removed(lab, sky):
    job = sky.hold("-w near001")
    original = sky.server("near001")["id"]
    sky.faults(failed_deletes=1, slow_boots=3)
    for node in ("near002", "near999", "near001"):
        sky.cloud.call("POST", f"/servers/{original}/copy", {"node": node})
    lab.eventually(lambda: [server["id"] for server in sky.servers()] == [original])
    assert sky.ended(sky.submit("-w near002")) == "COMPLETED"
    sky.release(job)
    assert sky.starts(job) == 1


def test_a_create_that_times_out_but_succeeds_makes_no_second_server(lab, sky):
    sky.faults(lost_answers=1)
    assert sky.ended(sky.submit("-w near001")) == "COMPLETED"
    lab.eventually(lambda: any("got no answer" in event["what"] for event in sky.status()["events"]))
    assert sky.calls("create") == {"near001": 1}


@pytest.mark.parametrize(("method", "path", "why"), [("POST", "/stop", "was stopped"), ("DELETE", "", "is gone")])
def test_the_job_of_a_server_that_stops_or_vanishes_is_requeued_and_runs_again(lab, sky, method, path, why):
    job = sky.hold("-p near")
    sky.cloud.call(method, f"/servers/{sky.servers()[0]['id']}{path}")
    lab.eventually(lambda: sky.starts(job) == 2)
    assert f"its server {why}" in sky.seen_by_owner(job)
    sky.release(job)


def test_a_static_node_whose_server_vanishes_comes_back(lab, sky):
    before = sky.server("steady001")["id"]
    sky.cloud.delete(before)
    lab.eventually(lambda: sky.calls("create") and lab.nodes()["steady001"] == "IDLE+CLOUD")
    assert sky.server("steady001")["id"] != before


def test_a_node_whose_partition_stopped_while_it_booted_can_be_resumed_at_once(lab, sky):
    sky.faults(slow_boots=1)
    job = sky.submit("-p near -w near001")
    lab.eventually(sky.servers)
    lab.admin("mgmt", f"scontrol update partitionname=near state=down; scontrol requeue {job}")
    lab.admin("mgmt", "scontrol update nodename=near001 state=power_down_force")
    lab.eventually(lambda: not sky.servers())
    lab.admin("mgmt", f"scontrol update partitionname=near state=up; scontrol update jobid={job} starttime=now")
    assert sky.ended(job) == "COMPLETED"
    assert sky.calls("create") == {"near001": 2}
    assert sky.status()["pools"]["near"]["failed_boots"] == 0


def test_an_api_that_is_down_costs_no_job_and_no_server(lab, sky):
    running = sky.hold("-w near001")
    sky.faults(down=True)
    waiting = sky.submit("-p near -w near002")
    lab.eventually(lambda: " PD " in (line := sky.seen_by_owner(waiting)) and "sky does not answer" in line)
    assert "DOES NOT ANSWER" in lab.admin("mgmt", "tigon-cloud status")
    sky.faults()
    assert sky.ended(waiting) == "COMPLETED"
    assert "near001" not in sky.calls("delete")
    sky.release(running)
    assert sky.starts(running) == 1


def test_repeated_boot_failures_stop_a_pool_and_the_console_is_kept(lab, sky):
    sky.faults(broken_boots=99)
    job = sky.submit("-p near -w near001")
    lab.eventually(lambda: "is stopped after 3 failed boots" in sky.seen_by_owner(job))
    assert "tigon cloud resume near" in lab.tigon("cloud", "status")
    assert "The root file system is damaged" in lab.tigon("cloud", "console", "near001")
    assert sky.calls("create") == {"near001": 3}
    sky.faults()
    assert "starts nodes again" in lab.tigon("cloud", "resume", "near")
    assert sky.ended(job) == "COMPLETED"


def test_a_persons_drain_outlasts_the_nodes_server_and_its_pools_troubles(lab, sky):
    job = sky.hold("-w near001")
    lab.admin("mgmt", "scontrol update nodename=near[001-002] state=drain reason='ticket 12'")
    sky.release(job)
    sky.faults(room={"near": 0})
    assert sky.ended(sky.submit()) == "COMPLETED"
    sky.faults()
    lab.eventually(lambda: not sky.servers() and lab.nodes()["near004"] == "IDLE+CLOUD+POWERED_DOWN")
    assert lab.admin("mgmt", "sinfo -h -p near -t drain -o '%N %E'") == "near[001-002] ticket 12"
    lab.admin("mgmt", "scontrol update nodename=near[001-002] state=resume")


def test_a_suspended_job_keeps_its_server_although_its_node_is_to_power_down(lab, sky):
    job = sky.hold("-w near001")
    lab.admin("mgmt", f"scontrol suspend {job}; scontrol update nodename=near001 state=power_down_asap")
    since = sky.status()["at"]
    lab.eventually(lambda: sky.status()["at"] > since + 5)
    lab.admin("mgmt", f"scontrol resume {job}")
    assert not sky.calls("delete")
    sky.release(job)
    assert sky.starts(job) == 1


def test_a_busy_node_outlives_the_loss_of_the_ledger(lab, sky):
    lab.spoil()
    job = sky.hold("-w near001")
    lab.admin("mgmt", "systemctl stop tigon-cloud.timer tigon-cloud; rm /var/lib/tigon-cloud/ledger.sqlite")
    lab.admin("mgmt", "systemctl start tigon-cloud.timer")
    lab.eventually(lambda: any("adopted" in event["what"] for event in sky.status()["events"]))
    assert not sky.calls("delete")
    sky.release(job)
    assert sky.starts(job) == 1


def test_killed_at_random_points_the_reconciler_leaks_and_doubles_nothing_and_every_job_finishes(lab, sky):
    chance, jobs, kills = random.Random(4), [], 0
    sky.faults(room={"near": 3}, failed_deletes=2, lost_answers=1)
    deadline = time.monotonic() + 900
    while len(jobs) < 12 or sky.user.check_output("squeue -h"):
        assert time.monotonic() < deadline
        if len(jobs) < 12:
            jobs.append(sky.submit(f"--exclusive -N{chance.choice([1, 1, 2])}", "sleep 1"))
        # Each life is cut short just after one of its first few actions, or at a random time.
        wait = f"timeout {chance.uniform(0.3, 3):.2f} journalctl -fqn0 -t tigon-cloud"
        kills += (
            lab.host("mgmt")
            .run(f"head -n{chance.randint(1, 4)} <({wait}); systemctl kill -sKILL tigon-cloud")
            .succeeded
        )
        names = [server["node"] for server in sky.servers()]
        assert len(names) == len(set(names))
    assert kills >= 10
    assert [sky.ended(job) for job in jobs] == ["COMPLETED"] * 12
    lab.eventually(sky.at_rest)
