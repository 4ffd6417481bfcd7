import random

import pytest

from tigon.base.problems import BadInput
from tigon.estimate.predict import predict

T, NODES = 1_900_000_000, 8


def log(run_time, until=None):
    """Each node is one user's, and is always busy."""
    rng, lines = random.Random(1), ["JobID|User|Start|End|NNodes|Timelimit"]
    for node in range(NODES):
        start = T + node
        for turn in range(150):
            seconds, minutes = run_time(rng, node, turn)
            end = "Unknown" if until and start + seconds > until else start + seconds
            lines += [f"{node}{turn:03}|u{node}|{start}|{end}|1|{minutes}"] * (not until or start <= until)
            start += seconds
    return "\n".join(lines)


def alternating(rng, node, turn):
    return (1000, 9000)[turn % 2] + rng.randrange(100), 1440


def test_the_model_is_used_where_it_beats_both_and_knows_nothing_of_the_future(history):
    now = T + 600_000
    made = predict(history(log(alternating), history=True), [1, NODES], str(now))
    errors = made["judged"]["wait_error_hours"]
    assert made["method"] == "model"
    assert errors["model"] < min(errors["limits"], errors["last_two"]) / 2
    whole = history(log(alternating), history=True)
    truth = (whole.end[(whole.start <= now) & (whole.end > now)].max() - now) / 3600
    wait = made["rows"][1]["wait_hours"]
    assert wait["low"] <= wait["likely"] <= wait["high"]
    assert wait["likely"] == pytest.approx(truth, abs=0.3)

    cut = history(
        log(alternating, until=now) + f"\n0|u0|{now - 1}|{now}|0|1\n1|x|{now}|Unknown|1|1", NODES, history=True
    )
    cut.log.jobs = cut.log.jobs[:-1]  # which was there only to say when the log was taken
    assert predict(cut, [1, NODES], None)["rows"] == made["rows"]


def test_users_limits_are_used_where_they_are_exact(history):
    def exact(rng, node, turn):
        return (minutes := rng.randint(10, 200)) * 60, minutes

    made = predict(history(log(exact), history=True), [2], str(T + 700_000))
    assert (made["method"], made["judged"]["wait_error_hours"]["limits"]) == ("limits", 0)
    assert made["rows"][0]["wait_hours"]["low"] == pytest.approx(made["rows"][0]["wait_hours"]["high"])


def test_too_short_a_past_is_refused(history):
    with pytest.raises(BadInput, match="it takes 200"):
        predict(history(log(alternating), history=True), [1], str(T + 20_000))
