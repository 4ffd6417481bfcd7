import itertools
import random
import re

import numpy as np
import pytest

from tigon.base.problems import BadInput
from tigon.estimate.history import Setting
from tigon.estimate.policies import Question, estimate
from tigon.realtime import victims

T = 1_900_000_000
HOUR = 3600


def text(jobs):
    """Each job: its start and end from T, its nodes' numbers, and its GiB on each."""
    lines = [
        f"{n}|{T + start}|{'Unknown' if end is None else T + end}|{len(nodes)}|n[{','.join(map(str, nodes))}]|{gib}G"
        for n, (start, end, nodes, gib) in enumerate(jobs)
    ]
    return "\n".join(["JobID|Start|End|NNodes|NodeList|MaxRSS", *lines])


def brute_force(jobs, total, request, gib):
    running = [job for job in jobs if job[0] <= 0 < job[1]]
    on = {node: [job for job in running if node in job[2]] for node in range(total)}
    sets = [some for size in range(len(running) + 1) for some in itertools.combinations(running, size)]

    def freed(some):
        return [node for node, there in on.items() if all(job in some for job in there)]

    def work(some):
        return sum(-job[0] / len(on[node]) for job in some for node in job[2]) / HOUR

    def load(some):
        return sorted(sum(job[3] for job in on[node]) for node in freed(some))[request - 1]

    wait = next(
        w for w in sorted({0, *(job[1] for job in running)}) if len(freed([j for j in running if j[1] <= w])) >= request
    )
    ends = [max((job[1] for job in there), default=0) for there in on.values()]
    by_age = sorted(running, key=lambda job: -job[0])
    enough = [some for some in sets if len(freed(some)) >= request]
    return {
        "drain_wait_hours": wait / HOUR,
        "drain_idle_node_hours": sum(wait - end for end in ends if end <= wait) / HOUR,
        "cancel_lost_node_hours": min(map(work, enough)),
        "cancel_youngest_lost_node_hours": next(
            work(by_age[:n]) for n in range(len(running) + 1) if len(freed(by_age[:n])) >= request
        ),
        "pause_free_gib": gib - min(map(load, enough)),
    }


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_a_brute_force_agrees_on_small_random_logs(history, costs, seed, shared):
    rng, total = random.Random(seed), 12
    free, jobs = rng.sample(range(total), total), [(-(10**5), 0, (0,), 1), (1, 10**5, (0,), 1)]
    for start in rng.sample(range(-9000, 1), 8):
        size = rng.choice([1, 1, 2, 3, 4])
        nodes, free = (rng.sample(range(total), size), free) if shared else (free[:size], free[size:])
        jobs += [(start, rng.randint(1, 9000), tuple(nodes), rng.randint(1, 9))] * bool(nodes)
    found = costs(history(text(jobs), total), T, range(1, total + 1), gib=100)
    assert found == [pytest.approx(brute_force(jobs, total, request, 100)) for request in range(1, total + 1)]


@pytest.mark.parametrize("exact_up_to", [0, 10])
@pytest.mark.parametrize("seed", range(20))
def test_the_places_that_are_chosen_cost_what_was_said(monkeypatch, seed, exact_up_to):
    monkeypatch.setattr(victims, "EXACT_UP_TO", exact_up_to)
    rng = random.Random(seed)
    pairs = [(job, node) for job in range(10) for node in rng.sample(range(30), rng.choice([1, 1, 2, 5]))]
    layout, cost = victims.Layout.of(10, *np.array(pairs).T), np.array([rng.random() for _ in range(10)])
    cheapest, most = victims.Cheapest(layout, cost), layout.width.sum()
    for need, least in enumerate(cheapest.costs(np.arange(most + 1))):
        places = cheapest.places(need)
        assert layout.width[places].sum() >= need
        assert cost[layout.jobs_in(places)].sum() == pytest.approx(least)
    assert cheapest.places(most + 1) is None


def test_the_least_loss_spares_a_young_job_of_many_nodes(history, costs):
    (found,) = costs(history(text([(-HOUR, HOUR, range(8), 1), (-2 * HOUR, HOUR, [8], 1)]), 9), T, [1])
    assert (found["cancel_lost_node_hours"], found["cancel_youngest_lost_node_hours"]) == (2, 8)


def test_jobs_that_share_a_node_count_it_once(history, costs):
    one, two = costs(history(text([(-HOUR, HOUR, [0], 1), (-HOUR, 2 * HOUR, [0], 2)]), 2), T, [1, 2], gib=8)
    assert list(one.values()) == [0, 0, 0, 0, 8]
    assert list(two.values()) == [2, 2, 1, 1, 5]


def test_a_figure_that_the_log_cannot_give_is_null_with_the_reason(history):
    def row(log):
        return estimate(history(log), Question([1], at=[str(T)]))["rows"][0]

    unended = row(text([(-HOUR, None, [0], 1), (5, 6, [0], 1)]))
    assert (unended["drain_wait_hours"], unended["cancel_lost_node_hours"]["median"]) == (None, 1)
    assert "still running" in unended["reasons"]["drain_wait_hours"]
    assert "MaxRSS" in row(f"Start|End|NNodes\n{T}|{T + 9}|1")["reasons"]["pause_free_gib"]
    assert "NNodes" in row(f"Start|End\n{T}|{T + 9}")["reasons"]["cancel_lost_node_hours"]


def test_more_nodes_in_use_than_there_are_is_said(history):
    made = estimate(history(text([(-9, 9, range(8), 1)]), 2), Question(at=[str(T)]))
    assert any("8 nodes are in use" in note for note in made["notes"])


def test_samples_avoid_a_logs_thin_edges(history):
    full = [(hour * HOUR, (hour + 1) * HOUR, [node], 1) for hour in range(100) for node in range(4)]
    made = history(text([(-900 * HOUR, 0, [0], 1), *full, (100 * HOUR, 999 * HOUR, [0], 1)]))
    assert T <= made.sample(1000, 0).min() < T + 10 * HOUR < T + 90 * HOUR < made.sample(1000, 0).max() < T + 100 * HOUR
    assert made.total.value == 4


@pytest.mark.parametrize(("hours", "gib", "policy"), [(0.05, 60, "drain"), (9, 8, "auto"), (9, 60, "cancel")])
def test_the_recommendation_follows_the_figures(history, hours, gib, policy):
    log = text([(-HOUR, int(hours * HOUR), [0, 1], gib), (-9 * HOUR, -8 * HOUR, [0], 64)])
    assert "--node-memory" in estimate(history(log), Question(at=[str(T)]))["rows"][0]["reasons"]["pause_free_gib"]
    question = Question(at=[str(T)], node_memory=Setting(64 * 1024, "given"))
    assert f"`policy: {policy}`" in estimate(history(log), question)["recommendation"]


@pytest.mark.parametrize(
    ("question", "words"),
    [(Question([3]), "more than the 2"), (Question(at=["2001-01-01"]), "outside"), (Question(at=["noon"]), "Write it")],
)
def test_a_question_that_the_log_cannot_answer_is_refused(history, question, words):
    with pytest.raises(BadInput, match=words):
        estimate(history(text([(0, 9, [0, 1], 1)])), question)


def test_the_command_takes_defaults_from_an_inventory_and_draws_a_page(tigon, write_inventory, tmp_path):
    (log := tmp_path / "<b>jobs").write_text(text([(-HOUR, HOUR, [0], 1), (-HOUR, 3 * HOUR, [1], 2)]))
    pools = {"cpu": {"hardware": {"cores_per_socket": 4, "memory": "9G", "real_memory": "8G"}}}
    inventory = write_inventory(tmp_path / "site", groups={"cpu": ["a", "b", "c"]}, pools=pools)
    said = tigon("realtime", "estimate", log, "-i", inventory, f"--at={T}", "--request=3", "--report", tmp_path / "p")
    assert "Nodes: 3 (the inventory)." in said
    assert re.search(r"^ 3 +3 +5 +2 +2 +6$", said, re.MULTILINE)
    page = (tmp_path / "p").read_text()
    assert (page.count('src="data:image/svg+xml'), "<b>" in page, "http" in page) == (4, False, False)
    assert "is the log itself" in tigon("realtime", "estimate", log, "--report", log, status=2)
