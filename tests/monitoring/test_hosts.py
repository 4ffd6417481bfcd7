import socket

import pytest

from tigon.monitoring import findings, hosts

SEEN = {
    "at": 1e9,
    "controller": {"running": True, "active": True, "held_back": ""},
    "partitions": {},
    "jobs": {"totals": {}},
    "nodes": {},
    "database": True,
    "cloud": None,
    "roll": None,
    "new_image": [],
    "outdated": [],
    "backed_up": 1e9,
    "alerts": [],
}


def problems(**seen):
    before = findings.report("test", {"a": SEEN})["problems"]
    return [each["what"] for each in findings.report("test", {"a": SEEN | seen})["problems"] if each not in before]


@pytest.mark.parametrize(("state", "words"), [("down", "is down"), ("inact", "is down"), ("drain", "no new jobs")])
def test_a_partition_that_is_not_up_is_a_problem(state, words):
    (found,) = problems(partitions={"batch": {"up": False, "state": state}})
    assert words in found


def test_hosts_with_one_fault_share_a_line_and_a_silent_one_is_a_problem():
    answers = {name: {"faults": ["chrony does not run"]} for name in ("n1", "n2")}
    answers |= {"login1": {"silent": "no route"}, "n3": {"unasked": "no time"}, "n4": {"faults": []}}
    assert problems(hosts=answers) == [
        "login1 did not answer the controller: no route",
        "On n[1-2]: chrony does not run",
    ]


def test_thousands_of_different_faults_fit_a_screen():
    assert len(problems(hosts={"mgmt": {"faults": [f"/home/u{n} is missing" for n in range(5000)]}})) == 13


def test_a_host_without_tigons_programs_has_a_fault(monkeypatch, tmp_path):
    monkeypatch.setattr(hosts.code, "RUN", str(tmp_path / "run"))
    answer = hosts._probe(socket.gethostname().partition(".")[0], {}, "[]")
    assert answer == {"faults": [f"{tmp_path}/run is missing"]}
