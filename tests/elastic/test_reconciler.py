import itertools
import random

import pytest
from simulation import SimJob, Simulation

from tigon.clouds.protocol import Cause, CloudError, PartlyAnswered


def settled(sim):
    done = all(job.state in ("COMPLETED", "NODE_FAIL") for job in sim.sim_jobs.values())
    return (
        done and not sim.rows and all((n.base, n.flags) == ("IDLE", {"POWERED_DOWN"}) for n in sim.sim_nodes.values())
    )


@pytest.mark.parametrize("seed", range(20))
def test_whatever_fails_and_wherever_it_is_killed_every_job_runs_once_and_no_server_is_leaked_or_doubled(
    tmp_path, seed
):
    chance, sim = random.Random(seed), Simulation(tmp_path, {"near": 5, "far": 3})
    for second in range(150):
        if second % 10 == 0:
            sim.sim_jobs[str(second)] = SimJob(chance.choice([1, 1, 2, 4]), requeue=chance.random() < 0.7)
            sim.room, sim.down = chance.choice([0, 2, 4, 99, 99]), chance.random() < 0.15
            sim.lost_answers, sim.failed_deletes = chance.randrange(2), chance.randrange(3)
        sim.tick(fuse=chance.choice([None, chance.randrange(9)]))
    sim.room, sim.down = 99, False
    for _ in range(900):
        if not settled(sim):
            sim.tick()
    assert settled(sim)
    assert {(job.state, job.runs) for job in sim.sim_jobs.values()} == {("COMPLETED", 1)}
    assert sim.most_for_one_node == 1
    assert not sim.ledger.launches()


def test_a_job_that_can_never_fit_does_not_keep_small_ones_from_running(tmp_path):
    sim = Simulation(tmp_path, {"near": 8})
    sim.room, sim.sim_jobs = 3, {"1": SimJob(6), "2": SimJob(1), "3": SimJob(1)}
    for _ in range(60):
        sim.tick()
    assert [job.runs for job in sim.sim_jobs.values()] == [0, 1, 1]


def test_a_full_pool_is_tried_ever_less_often_until_a_node_joins(tmp_path):
    sim, tries = Simulation(tmp_path, {"near": 1}), []
    sim.room, sim.sim_jobs = 0, {"1": SimJob(1)}
    for _ in range(600):
        sim.tick()
        tries += [made for _, _, made in sim.rows.values() if made not in tries]
    gaps = [round((later - sooner) // 10) for sooner, later in itertools.pairwise(tries)]
    assert gaps == [1, 2, 4, 8, 16, 16]
    sim.room = 1
    while not settled(sim):
        sim.tick()
    assert sim.ledger.standings() == {}


def test_a_list_that_misses_a_running_server_is_not_believed(tmp_path):
    sim = Simulation(tmp_path, {"near": 1})
    sim.sim_jobs = {"1": SimJob(1)}
    while sim.sim_jobs["1"].state != "RUNNING":
        sim.tick()
    sim.servers = list
    for _ in range(5):
        sim.tick()
    assert (sim.sim_jobs["1"].state, sim.sim_jobs["1"].runs) == ("COMPLETED", 1)


def test_a_comment_of_the_sites_own_is_kept(tmp_path):
    sim = Simulation(tmp_path, {"near": 2})
    sim.room, sim.sim_jobs = 0, {"1": SimJob(1, note="grant 7"), "2": SimJob(1)}
    for _ in range(5):
        sim.tick()
    assert sim.sim_jobs["1"].note == "grant 7"
    assert sim.sim_jobs["2"].note.endswith("no capacity: full")


def test_a_part_of_the_cloud_that_is_down_stops_neither_its_job_nor_the_rest(tmp_path):
    sim = Simulation(tmp_path, {"near": 2})
    sim.sim_jobs = {"1": SimJob(1)}
    while sim.sim_jobs["1"].state != "RUNNING":
        sim.tick()
    sim.sim_jobs["1"].begin, whole = float("inf"), sim.servers

    def fail(server_id):
        raise CloudError(Cause.UNANSWERED, "cell1 is down")

    sim.servers, sim.server = lambda: [server for server in whole() if server.node != "near0"], fail
    sim.sim_jobs["2"] = SimJob(1)
    for _ in range(40):
        sim.tick()
    assert ([job.state for job in sim.sim_jobs.values()], len(sim.rows)) == (["RUNNING", "COMPLETED"], 1)


def test_a_node_that_a_job_got_while_the_cloud_hung_is_not_drained_under_it(tmp_path):
    sim = Simulation(tmp_path, {"near": 1})
    sim.down = True
    sim.tick()

    def hang():
        sim.sim_nodes["near0"].base = "ALLOCATED"
        raise CloudError(Cause.UNANSWERED, "timed out")

    sim.servers, sim.now = hang, sim.now + 60
    sim.tick()
    assert "DRAIN" not in sim.sim_nodes["near0"].flags


@pytest.mark.parametrize(("requeue", "outcome"), [(False, ("NODE_FAIL", 1)), (True, ("COMPLETED", 2))])
def test_a_job_whose_launch_a_killed_controller_forgot_runs_again_only_if_it_may(tmp_path, requeue, outcome):
    sim = Simulation(tmp_path, {"near": 1})
    job = sim.sim_jobs["1"] = SimJob(1, requeue=requeue)
    while job.state != "RUNNING":
        sim.tick()
    # The state that it had saved. This node never registers again.
    job.state, sim.sim_nodes["near0"].flags, sim.slurm_started = "CONFIGURING", {"POWERING_UP"}, sim.now
    for _ in range(200):
        sim.tick()
    assert (job.state, job.runs) == outcome


def test_a_job_that_was_lent_the_right_to_be_requeued_gives_it_back_although_slurm_fails_once(tmp_path):
    sim = Simulation(tmp_path, {"near": 1})
    job, set_jobs, failures = SimJob(1, requeue=False), sim.set_jobs, ["timed out"]
    sim.room, sim.sim_jobs = 0, {"1": job}
    while not job.requeue:
        sim.tick()
    sim.set_jobs = lambda ids, **given: failures.pop() if "requeue" in given and failures else set_jobs(ids, **given)
    sim.room = 1
    while job.state != "RUNNING":
        sim.tick()
    assert not job.requeue


def test_a_server_in_a_part_of_the_cloud_that_did_not_answer_is_not_taken_for_gone(tmp_path):
    def partly():
        raise PartlyAnswered("zone b did not answer", [])

    sim = Simulation(tmp_path, {"near": 1})
    sim.sim_jobs = {"1": SimJob(1)}
    while sim.sim_jobs["1"].state != "RUNNING":
        sim.tick()
    sim.ledger.forget("near0")  # so not even its id is known
    sim.servers = partly
    for _ in range(5):
        sim.tick()
    assert (sim.sim_jobs["1"].state, sim.sim_jobs["1"].runs) == ("COMPLETED", 1)


def test_the_rest_of_a_cloud_goes_on_working_while_a_part_does_not_answer(tmp_path):
    def partly():
        raise PartlyAnswered("zone b did not answer", Simulation.servers(sim))

    sim = Simulation(tmp_path, {"near": 1})
    sim.sim_jobs, sim.servers = {"1": SimJob(1)}, partly
    for _ in range(40):
        sim.tick()
    assert (sim.sim_jobs["1"].state, sim.rows) == ("COMPLETED", {})


def test_a_node_that_says_that_it_could_not_join_has_its_console_kept_at_once(tmp_path):
    sim = Simulation(tmp_path, {"near": 1})
    sim.sim_jobs = {"1": SimJob(1)}
    while not sim.rows:
        sim.tick()
    sim.ledger.update(sim.ledger.launches()["near0"], error="its image lacks lustre")
    sim.tick()
    assert "it could not join: its image lacks lustre" in sim.sim_jobs["1"].note
    assert [path.read_text() for path in (tmp_path / "consoles").iterdir()] == ["it booted"]
