import itertools
import json
import random
from dataclasses import replace

import pytest

from tigon.base.errors import Failed
from tigon.realtime.episodes import STALL_SECONDS, advance, batches
from tigon.realtime.ledger import Ledger
from tigon.realtime.model import PAUSED, Job, Node, Request, Rule, Seen
from tigon.realtime.policy import Occupancy

NAMES = ["n1", "n2", "n3", "n4"]


def nodes(**allocated):
    return {name: Node(1000, allocated.get(name, 1000)) for name in NAMES}


def request(count=1, number="90", **more):
    return Request(number, count, frozenset(NAMES), 400, "ana", note="realtime: needs it", **more)


def chosen(policy, jobs, count=1, max_age=None, **allocated):
    choice = Occupancy(Rule(policy, max_age=max_age), jobs, nodes(**allocated)).choose(request(count), NAMES)
    return choice and (choice.nodes, choice.fates)


FULL = [Job("1", ("n1",), 500), Job("2", ("n2", "n3"), 200), Job("3", ("n4",), 300, requeue=False)]


def test_free_nodes_come_first_under_every_policy():
    for policy in ("drain", "cancel", "pause", "auto"):
        assert chosen(policy, FULL[1:]) == (["n1"], {})


def test_cancelling_takes_the_least_work_within_the_age():
    assert chosen("cancel", FULL) == (["n4"], {"3": "cancelled"})
    assert chosen("cancel", FULL, 2) == (["n2", "n3"], {"2": "requeued"})
    assert chosen("cancel", FULL, max_age=250) == (["n2"], {"2": "requeued"})
    assert chosen("cancel", FULL, 3, max_age=250) is None
    assert chosen("drain", FULL) is None


def test_pausing_leaves_the_most_memory_and_never_frees_a_gpu():
    assert chosen("pause", FULL, n1=600, n4=100) == (["n4"], {"3": "paused"})
    with_gpu = [*FULL[:2], replace(FULL[2], devices=True)]
    assert chosen("pause", with_gpu, n1=600, n4=100) == (["n1"], {"1": "paused"})
    assert chosen("pause", with_gpu, n1=601, n4=100) is None
    assert chosen("auto", with_gpu, n1=601, n4=100) == (["n4"], {"3": "cancelled"})


def test_auto_pauses_then_hibernates_then_cancels():
    jobs = [replace(FULL[0], hibernates=True), *FULL[1:]]
    assert chosen("auto", jobs, n4=0)[1] == {"3": "paused"}
    assert chosen("auto", jobs, 2, max_age=1, n4=0)[1] == {"3": "paused", "1": "hibernated"}
    assert chosen("auto", jobs, 4, n4=0)[1] == {"3": "paused", "1": "hibernated", "2": "requeued"}


def test_a_job_that_a_person_suspended_is_left_alone():
    jobs = [replace(job, state="SUSPENDED") for job in FULL]
    assert chosen("auto", jobs, n1=0) is None
    assert advance(Rule("auto"), {}, Seen(0, [], jobs)).deeds == []


@pytest.mark.parametrize("seed", range(30))
def test_no_other_nodes_would_have_lost_less(seed):
    rng, names = random.Random(seed), [f"n{n}" for n in range(8)]
    jobs = [Job(str(n), tuple(rng.sample(names, rng.choice([1, 1, 2, 3]))), rng.randint(1, 999)) for n in range(8)]
    site, count = Occupancy(Rule("cancel"), jobs, dict.fromkeys(names, Node(1))), rng.randint(1, 6)
    among = rng.sample(names, 6)

    def loss(some):
        return sum(site.size[job.id] * job.age for job in jobs if set(job.nodes) & set(some))

    choice = site.choose(request(count), among)
    assert set(choice.fates) == {job.id for job in jobs if set(job.nodes) & set(choice.nodes)}
    assert loss(choice.nodes) == pytest.approx(min(map(loss, itertools.combinations(among, count))))


def verbs(outcome):
    return [(deed.verb, deed.job) for deed in outcome.deeds if deed.verb != "note"]


def test_a_pause_from_the_submission_to_the_resumption(tmp_path):
    rule, episodes, memory = Rule("pause"), {}, nodes(n2=0, n3=0)
    asked = request(submitted=100, start=130, reason="BeginTime")
    first = advance(rule, episodes, Seen(100, [asked], FULL, memory))
    assert (verbs(first), first.hold) == ([("watch", "90"), ("paused", "2")], {"n2", "n3"})
    # Killed before it acted, it does the same again.
    assert advance(rule, json.loads(json.dumps(episodes)), Seen(101, [asked], FULL, memory)).deeds == first.deeds

    paused = replace(FULL[1], state="SUSPENDED", note=f"{PAUSED}90")
    second = advance(rule, episodes, Seen(101, [asked], [FULL[0], paused, FULL[2]], memory))
    assert (verbs(second), second.hold) == ([("release", "90")], {"n3"})
    running = replace(asked, state="RUNNING", start=102, nodes=("n2",))
    third = advance(rule, episodes, Seen(103, [running], [paused]))
    assert (third.deeds, third.hold) == ([], {"n2", "n3"})
    ended = replace(running, state="COMPLETED", end=1900)
    assert verbs(advance(rule, episodes, Seen(1900, [ended], [paused]))) == [("resume", "2")]
    last = advance(rule, episodes, Seen(1901, [ended], []))
    assert (episodes, last.hold) == ({}, set())

    for _ in range(2):
        (ledger := Ledger(tmp_path)).write(ledger.read(), last.closed)
        with (tmp_path / "history.jsonl").open("a") as file:
            file.write('\n{"version": 1, "cut sh')
    totals = ledger.report()["totals"]
    assert (totals["started"], totals["wait_seconds"], totals["paused_node_hours"]) == (1, 2, 1)


def test_requests_get_different_nodes_within_the_limit_for_all():
    both = [request(2, "91", submitted=1), request(2, "90")]
    advance(Rule("cancel"), episodes := {}, Seen(0, both, FULL, nodes()))
    assert {name: each["nodes"] for name, each in episodes.items()} == {"90@0": "n[2-3]", "91@1": "n[1,4]"}
    assert advance(Rule("cancel", max_nodes=3), {}, Seen(0, both, FULL, nodes())).hold == {"n2", "n3"}


@pytest.mark.parametrize("unfit", [{"in_service": False}, {"reserved_from": 50}])
def test_nothing_is_held_or_cancelled_for_a_job_that_could_not_start(unfit):
    memory = nodes() | {"n1": Node(1000, **unfit)}
    outcome = advance(Rule("cancel"), {}, Seen(0, [request(4, limit=60)], FULL, memory))
    assert (verbs(outcome), outcome.hold) == ([("defer", "90")], set())


def test_a_job_that_slurm_does_not_start_costs_no_second_victim():
    asked, paused = request(reason="Licenses"), [replace(FULL[0], state="SUSPENDED", note=f"{PAUSED}90"), *FULL[1:]]
    advance(rule := Rule("auto"), episodes := {}, Seen(1, [asked], paused, nodes(n1=0)))
    assert verbs(advance(rule, episodes, Seen(STALL_SECONDS + 2, [asked], paused, nodes(n1=0)))) == [("resume", "1")]
    assert verbs(advance(rule, episodes, Seen(STALL_SECONDS + 9, [asked], FULL, nodes(n1=0)))) == []


def test_two_requests_share_a_victim_which_is_counted_once_and_paused_for_both():
    both = [request(number="90"), request(number="91")]
    jobs = [Job("1", ("n1", "n2"), 100), Job("2", ("n3",), 250), Job("3", ("n4",), 999)]
    outcome = advance(Rule("cancel"), episodes := {}, Seen(0, both, jobs, nodes()))
    assert [each for each in verbs(outcome) if each[0] != "defer"] == [("requeued", "1")]
    assert [victim["lost"] for each in episodes.values() for victim in each["victims"].values()] == [200]
    outcome = advance(Rule("pause"), {}, Seen(0, both, jobs, nodes(n1=0, n2=0, n3=9)))
    assert [(verb, words) for verb, job, words in outcome.deeds if job == "1" and verb == "note"][-1][
        1
    ] == f"{PAUSED}90 91"
    assert [job for verb, job in verbs(outcome) if verb == "paused"] == ["1"]


def test_a_thousand_victims_take_a_few_commands_and_each_is_noted_before_it_is_paused():
    names = [f"n{number}" for number in range(1000)]
    jobs = [Job(name[1:], (name,), 9) for name in names]
    asked = Request("9999", 1000, frozenset(names), 1, start=30, note="realtime: needs it")
    outcome = advance(Rule("pause"), {}, Seen(0, [asked], jobs, dict.fromkeys(names, Node(9))))
    commands = [(verb, len(jobs)) for verb, jobs, _ in batches(outcome.deeds)]
    assert commands == [("watch", 1), ("note", 500), ("note", 500), ("note", 1), ("paused", 500), ("paused", 500)]


def test_of_jobs_with_the_same_memory_the_narrowest_is_paused():
    assert chosen("pause", FULL, n2=5, n3=5, n4=5) == (["n4"], {"3": "paused"})


def test_a_paused_job_goes_on_before_it_is_requeued_or_slurm_would_hold_it():
    paused = replace(FULL[1], state="SUSPENDED", note=f"{PAUSED}89")
    first = request(number="89", state="RUNNING", nodes=("n2",))
    outcome = advance(
        Rule("auto"), {}, Seen(0, [first, replace(request(), among=frozenset(["n3"]))], [paused], nodes())
    )
    assert verbs(outcome) == [("defer", "90"), ("resume", "2"), ("requeued", "2")]


def test_nodes_that_do_not_come_clear_are_given_up_for_free_ones_then_for_others_then_to_slurm():
    rule, hung = Rule("cancel"), nodes() | {"n4": Node(1000, leaving=True)}
    advance(rule, episodes := {}, Seen(0, [request()], FULL[:2], hung))
    assert ("release", "90") in verbs(
        advance(rule, json.loads(json.dumps(episodes)), Seen(1, [request()], FULL[1:2], hung))
    )
    passes = [
        advance(rule, episodes, Seen(turn * (rule.patience + 1), [request()], FULL[:2], hung)) for turn in range(1, 6)
    ]
    assert ("requeued", "2") in verbs(passes[0])
    assert (verbs(passes[-1]), passes[-1].hold) == ([], set())


def test_a_later_request_does_not_take_the_nodes_that_an_earlier_one_has_gathered():
    both = [request(3), request(1, "91", submitted=1)]
    assert "release" not in dict(verbs(advance(Rule("drain"), {}, Seen(1, both, FULL[:2], nodes()))))


def test_a_vm_that_does_not_save_in_time_becomes_an_ordinary_job():
    rule, episodes, asked = Rule("auto", hibernate_time=10), {}, replace(request(), among=frozenset(["n1"]))

    def at(now, hibernates):
        seen = Seen(now, [replace(asked, start=now + 30)], [replace(FULL[0], hibernates=hibernates)], nodes())
        return verbs(advance(rule, episodes, seen))

    assert [at(0, True), at(5, False), at(11, True)] == [[("hibernated", "1")], [], [("requeued", "1")]]


@pytest.fixture
def given_up():
    """A pass for a request whose only node did not come clear."""
    rule, episodes = Rule("cancel"), {}

    def at(later, node, jobs=(), **more):
        asked = replace(request(**more), among=frozenset(["n1"]))
        return advance(rule, episodes, Seen(rule.patience + later, [asked], list(jobs), {"n1": node}))

    at(-rule.patience, Node(1000, leaving=True))
    assert "is left to Slurm" in at(1, Node(1000, leaving=True)).deeds[-1].detail
    return at


def test_a_node_that_was_given_up_is_tried_again_once_it_has_been_out_of_service(given_up):
    assert verbs(given_up(2, Node(1000), FULL[:1])) == []
    given_up(3, Node(1000, in_service=False))
    assert verbs(given_up(4, Node(1000), FULL[:1])) == [("defer", "90"), ("requeued", "1")]
    assert verbs(given_up(5, Node(1000))) == [("release", "90")]


def test_a_job_that_is_left_to_slurm_does_not_sit_out_an_earlier_wait(given_up):
    assert ("defer", "90", "300") in given_up(2, Node(1000, reserved_from=0)).deeds
    assert ("defer", "90", "1") in given_up(3, Node(1000), FULL[:1]).deeds
    assert verbs(given_up(4, Node(1000), FULL[:1])) == []


def test_records_of_format_1_open_whole(tmp_path):
    (tmp_path / "history.jsonl").write_text(
        '\n{"version": 1, "key": "9@100", "job": "9", "user": "ana", "size": 2, "policy": "cancel", "asked": 100, '
        '"started": 103, "ended": 200, "nodes": "n[1-2]", "idle": 1800, "fallback": false, "victims": {"7": '
        '{"user": "ben", "start": 1, "fate": "requeued", "size": 2, "at": 101, "told": 101, '
        '"lost": 7200, "paused": 0}}}'
    )
    (job,) = Ledger(tmp_path).report()["jobs"]
    assert (job["wait_seconds"], job["lost_node_hours"], job["idle_node_hours"]) == (3, 2, 0.5)
    assert [(victim["job"], victim["user"], victim["fate"]) for victim in job["victims"]] == [("7", "ben", "requeued")]


def test_records_of_a_later_format_are_refused(tmp_path):
    (tmp_path / "open.json").write_text('{"version": 2}')
    with pytest.raises(Failed, match="format 2"):
        Ledger(tmp_path).read()


def test_a_request_does_not_take_the_node_that_a_later_one_has_cleared_for_itself():
    rule, both = Rule("cancel"), [request(2), replace(request(1, "91", submitted=1), among=frozenset(["n1"]))]
    jobs = [Job(name[1], (name,), 50 - 10 * int(name[1])) for name in NAMES]
    advance(rule, episodes := {}, Seen(1, both, jobs, nodes()))
    advance(rule, episodes, Seen(2, both, jobs[1:2], nodes() | {"n3": Node(1000, leaving=True)}))
    assert [each["nodes"] for each in episodes.values()] == ["n[3-4]", "n1"]
