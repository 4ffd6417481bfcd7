import contextlib
import json
import random
import sqlite3
from dataclasses import replace
from functools import partial

import pytest
from market_simulation import MARKETS, TERMS, MarketSimulation, PaidJob

from tigon.slurm import snapshot
from tigon.spot import cost_ledger


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    def connect(real, *arguments, **options):
        db = real(*arguments, **options)
        with contextlib.suppress(sqlite3.DatabaseError):
            db.execute("PRAGMA synchronous = OFF")
        return db

    monkeypatch.setattr(sqlite3, "connect", partial(connect, sqlite3.connect))


def run(sim, seconds):
    for _ in range(seconds):
        sim.tick()


def spent(sim):
    return sim.books("SELECT TOTAL(compute_usd) FROM days")[0][0]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_fails_and_wherever_it_is_killed_the_cap_holds_and_the_ledger_is_the_clouds_bill(tmp_path, seed):
    chance, cap = random.Random(seed), [1.25, 50][seed % 2]
    sim = MarketSimulation(tmp_path, 6, {"": {"per_month": cap, "per_hour": 16}})
    for second in range(200):
        if second % 10 == 0:
            sim.sim_jobs[str(second)] = PaidJob(chance.choice([1, 1, 2, 3]), limit=60, lasts=chance.choice([3, 30]))
            sim.full, sim.down = set(chance.sample(MARKETS, chance.randrange(4))), chance.random() < 0.1
            sim.lost_answers = chance.randrange(2)
        if sim.rows and chance.random() < 0.04:
            sim.take(chance.choice(sorted(sim.rows)))
        sim.tick(fuse=chance.choice([None, chance.randrange(12)]))
        assert sum(sim.prices[server.purchase[:2]] for server, *_ in sim.rows.values()) <= 16
    sim.full, sim.down = set(), False
    run(sim, 500)
    assert (sim.rows, sim.books("SELECT * FROM instances WHERE ended = 0")) == ({}, [])
    assert 0 < sim.bill(sim.now) == pytest.approx(spent(sim))
    assert spent(sim) <= cap
    waiting = [job for job in sim.sim_jobs.values() if job.state != "COMPLETED"]
    assert bool(waiting) == (cap < 50)
    assert all(job.state == "PENDING" and "cap of $1.25 a month" in job.note for job in waiting)


def test_a_queue_past_an_accounts_cap_is_not_requeued_again_and_again_and_holds_up_nobody_else(tmp_path):
    sim = MarketSimulation(tmp_path, 8, {"poor": {"per_hour": 8}})
    sim.sim_jobs = {str(number): PaidJob(1, account="poor") for number in range(20)} | {"99": PaidJob(3)}
    run(sim, 40)
    assert sim.sim_jobs["99"].state == "COMPLETED"
    run(sim, 200)
    assert {(job.state, job.runs) for job in sim.sim_jobs.values()} == {("COMPLETED", 1)}
    assert sum(job.restarts - 1 for job in sim.sim_jobs.values()) <= 20


def test_jobs_are_stopped_before_a_price_that_rises_passes_the_months_cap(tmp_path):
    sim = MarketSimulation(tmp_path, 1, {"": {"per_month": 1.5}})
    sim.sim_jobs["1"] = PaidJob(1, limit=1200, lasts=1200)
    run(sim, 20)
    assert sim.sim_jobs["1"].state == "RUNNING"
    sim.prices = dict.fromkeys(MARKETS, 7.9)
    run(sim, 900)
    assert (sim.rows, sim.sim_jobs["1"].state) == ({}, "PENDING")
    assert 1.3 < spent(sim) <= 1.5


@pytest.mark.parametrize(("buy", "bought"), [("spot", []), ("spot_then_on_demand", [("fast", "a", False, None)])])
def test_with_no_spot_capacity_on_demand_is_used_only_where_the_pool_allows_it(tmp_path, buy, bought):
    sim = MarketSimulation(tmp_path, 1, terms=replace(TERMS, buy=buy))
    sim.full, sim.sim_jobs = set(MARKETS), {"1": PaidJob(1)}
    run(sim, 30)
    assert [server.purchase for server in sim.made.values()] == bought
    assert (sim.sim_jobs["1"].runs, "no market is open" in sim.sim_jobs["1"].note) == (len(bought), not bought)


def test_on_demand_is_not_used_past_the_budget_nor_for_want_of_prices(tmp_path):
    sim = MarketSimulation(tmp_path, 1, {"": {"per_hour": 5}}, replace(TERMS, buy="spot_then_on_demand"))
    sim.unpriced, sim.sim_jobs = True, {"1": PaidJob(1)}
    run(sim, 30)
    assert "prices cannot be read" in sim.sim_jobs["1"].note
    sim.unpriced, sim.full = False, set(MARKETS)
    run(sim, 60)
    assert sim.made == {}


def test_an_image_that_cannot_join_is_bought_three_times_and_no_more(tmp_path):
    sim = MarketSimulation(tmp_path, 1)
    sim.broken, sim.sim_jobs = True, {"1": PaidJob(1)}
    run(sim, 200)
    assert sim.books("SELECT DISTINCT why FROM setbacks") == [("an instance ended as it booted",)]
    assert (len(sim.made), sim.ledger.standings()["bought"].stopped) == (3, True)


def test_no_market_gets_more_than_its_share(tmp_path):
    sim = MarketSimulation(tmp_path, 6, terms=replace(TERMS, policy=replace(TERMS.policy, max_share=0.5)))
    sim.sim_jobs["1"] = PaidJob(6)
    run(sim, 5)
    assert sorted(server.purchase[:2] for server in sim.made.values()) == [("fast", "a")] * 3 + [("fast", "b")] * 3


def test_instances_that_a_restored_ledger_lacks_are_billed_from_their_start(tmp_path, monkeypatch):
    sim = MarketSimulation(tmp_path, 2)
    monkeypatch.setattr(snapshot, "COSTS", tmp_path / cost_ledger.FILE)
    sim.sim_jobs["1"] = PaidJob(1)
    run(sim, 40)
    saved, owner = snapshot.copy_of_costs(), (tmp_path.stat().st_uid, tmp_path.stat().st_gid)
    sim.sim_jobs |= {"2": PaidJob(1), "3": PaidJob(1, lasts=100)}
    run(sim, 40)
    for damaged in (False, True):
        before = spent(sim)
        (tmp_path / "saved").write_bytes(saved)
        if damaged:
            snapshot.COSTS.write_bytes(b"damaged" * 999)
        snapshot.restore_costs(tmp_path / "saved", owner)
        assert (spent(sim) < before) == damaged
    sim.restart()
    run(sim, 120)
    assert (len(sim.made), spent(sim)) == (3, pytest.approx(sim.bill(sim.now)))


def test_a_ledger_of_a_later_format_is_left_alone_and_nothing_is_bought(tmp_path):
    sim = MarketSimulation(tmp_path, 1)
    sim.books("PRAGMA user_version = 3")
    sim.sim_jobs["1"], before = PaidJob(1), (tmp_path / cost_ledger.FILE).read_bytes()
    run(sim, 20)
    assert (sim.made, (tmp_path / cost_ledger.FILE).read_bytes()) == ({}, before)
    assert "has format 3" in sim.reconciler.buyer.report["error"]


def test_a_cloud_that_does_not_answer_still_counts_against_the_cap(tmp_path):
    sim = MarketSimulation(tmp_path, 1, {"": {"per_month": 0.35}})
    sim.sim_jobs = {str(number): PaidJob(1, limit=45, lasts=40) for number in range(12)}
    run(sim, 20)
    sim.down = True
    run(sim, 500)
    assert sum(job.runs for job in sim.sim_jobs.values()) == 3


def test_a_node_that_is_adopted_with_both_ledgers_lost_takes_jobs_and_bills_their_account(tmp_path):
    sim = MarketSimulation(tmp_path, 1)
    sim.sim_jobs = {"1": PaidJob(1, lasts=30), "2": PaidJob(1, account="later", lasts=30)}
    run(sim, 20)
    for name in ("ledger.sqlite", cost_ledger.FILE, cost_ledger.BEGUN):
        (tmp_path / name).unlink()
    sim.restart()
    run(sim, 100)
    assert (sim.sim_jobs["2"].state, len(sim.made)) == ("COMPLETED", 1)
    assert sim.books("SELECT core_seconds FROM days WHERE account = 'later'") == [(30,)]


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"")])
def test_a_ledger_that_has_gone_does_not_give_the_months_budget_back(tmp_path, harm):
    run(sim := MarketSimulation(tmp_path, 1), 2)
    harm(tmp_path / cost_ledger.FILE)
    sim.sim_jobs["1"] = PaidJob(1)
    run(sim, 400)
    assert (sim.made, "ledger cannot be read" in sim.sim_jobs["1"].note) == ({}, True)


def test_a_users_own_wish_for_the_sites_nodes_stays(tmp_path):
    sim = MarketSimulation(tmp_path, 1, {"": {"per_month": 100}})
    sim.sim_jobs["1"] = PaidJob(1, features="tigon-own")
    run(sim, 20)
    assert (sim.made, sim.sim_jobs["1"].features) == ({}, "tigon-own")


def test_the_instances_of_a_cloud_that_has_left_are_billed_for_a_time_and_then_no_more(tmp_path):
    sim = MarketSimulation(tmp_path, 1)
    sim.sim_jobs["1"] = PaidJob(1, lasts=100)
    run(sim, 20)
    sim.books("UPDATE instances SET cloud = 'former'")
    sim.rows.clear()
    run(sim, 2)
    assert sim.books("SELECT * FROM instances WHERE cloud = 'former' AND ended = 0") == []


def test_an_instance_that_goes_at_once_is_billed_and_not_bought_again_for_a_job_that_has_gone(tmp_path):
    sim = MarketSimulation(tmp_path, 1)
    sim.sim_jobs["1"] = PaidJob(1)
    while not sim.rows:
        sim.tick()
    sim.end("1", requeue=False)
    sim.take(min(sim.rows))
    run(sim, 30)
    assert len(sim.made) == 1
    assert 0 < spent(sim) == pytest.approx(sim.bill(sim.now))
    sim.sim_jobs["2"] = PaidJob(1)
    run(sim, 30)
    assert sim.sim_jobs["2"].state == "COMPLETED"


def test_wherever_a_launch_is_killed_nothing_more_is_bought_for_a_job_that_has_gone(tmp_path):
    unnamed = set()
    for fuse in range(12):
        (folder := tmp_path / str(fuse)).mkdir()
        sim = MarketSimulation(folder, 1)
        sim.sim_jobs["1"] = PaidJob(1)
        for _ in range(10):
            if not sim.ledger.launches():
                sim.tick(fuse=fuse)
        if not (launches := sim.ledger.launches()):
            continue
        sim.fuse = None
        sim.end("1", requeue=False)
        bought = len(sim.made)
        unnamed |= {bought for each in launches.values() if not each.server}
        for server in list(sim.rows):
            sim.take(server)
        run(sim, 120)
        assert (fuse, len(sim.made)) == (fuse, bought)
    assert unnamed == {0, 1}, "the kill must come before the cloud was asked, and before it answered"


@pytest.mark.parametrize("fuse", [None, *range(8)])
def test_the_nodes_of_jobs_that_are_refused_are_not_bought_for_nobody(tmp_path, fuse):
    sim = MarketSimulation(tmp_path, 4, {"poor": {"per_hour": 1}})
    sim.sim_jobs = {str(number): PaidJob(1, account="poor") for number in range(4)}
    sim.tick(fuse=fuse)
    run(sim, 60)
    assert sim.made == {}
    assert not any("POWERING_UP" in node.flags for node in sim.sim_nodes.values())
    sim.sim_nodes[min(sim.sim_nodes)].flags = {"POWERING_UP"}  # as an operator does
    sim.sim_nodes[min(sim.sim_nodes)].since = sim.now
    run(sim, 5)
    assert len(sim.made) == 1


def test_traffic_is_billed_once_at_the_rate_of_where_it_went(tmp_path):
    sim = MarketSimulation(tmp_path, 1, terms=replace(TERMS, gib_price=0.09, zone_gib_price=0.01))
    sim.sim_jobs = {"1": PaidJob(1, lasts=100)}
    while sim.sim_jobs["1"].state != "RUNNING":
        sim.tick()
    nodes, said = sim.nodes, json.dumps({"key": "key", "sent": 2**30, "crossed": 5 * 2**30})
    sim.nodes = lambda: {name: replace(node, comment=said) for name, node in nodes().items()}
    for _ in range(3):
        sim.tick()
    assert sim.books("SELECT TOTAL(transfer_usd) FROM days") == [(pytest.approx(0.14),)]
