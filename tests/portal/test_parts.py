import pwd
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.portal import authenticator, chart, usage, work
from tigon.portal.middleware import Attempts
from tigon.slurm import own_jobs, partitions

OFFERED = {"images": ["debian13"], "own_images": ["mine"]}
FORM = {"image": "mine", "cpus": "2", "hours": "1,5", "memory": " 0.5", "name": "--uid=0"}


def test_pam_is_asked_only_about_people(monkeypatch):
    uids, asked = {"root": 0, "toor": 0, "slurm": 999, "nobody": 65534, "ana": 2001}, []
    monkeypatch.setattr(pwd, "getpwnam", lambda name: pwd.struct_passwd((name, "", uids[name], 1, "", "", "")))
    for name in (*uids, "unknown", "-ana", "ana\n"):
        assert bool(authenticator.admitted(name, "word", lambda *both: not asked.append(both))) == (name == "ana")
    assert asked == [("ana", "word")]
    assert not authenticator.admitted("ana", "", lambda *_: True)
    assert not authenticator.admitted("ana", "word", lambda *_: False)


def test_attempts_run_out_for_one_address_and_for_one_name_and_come_back():
    attempts = Attempts(2, 100)
    assert sum(attempts.allow("ana", str(address), 0) for address in range(99)) == 20
    assert sum(attempts.allow(str(name), "here", 50) for name in range(99)) == 20
    assert (attempts.allow("ana", "there", 99), attempts.allow("ana", "there", 100)) == (False, True)
    attempts.forgive("ana", "there")
    assert [attempts.allow("ana", "there", 150) for _ in range(3)] == [True, True, False]
    assert len(attempts.counts) == 3


def test_a_form_becomes_options_that_each_stay_one_word():
    alone, several = (work.submission(FORM | {"vms": count}, OFFERED, "log") for count in "13")
    assert {"--vm-image=mine", "--time=01:30:00", "--mem=512M", "--job-name=--uid=0"} < set(alone)
    assert {"--nodes=3", "--service=plain", "--name=--uid=0"} < set(several)


@pytest.mark.parametrize(
    "fault", [{"image": "/etc/shadow"}, {"cpus": "1.5"}, {"cpus": ""}, {"hours": "0"}, {"hours": "nan"}, {"vms": "251"}]
)
def test_a_form_with_a_mistake_is_refused(fault):
    with pytest.raises(BadInput):
        work.submission(FORM | fault, OFFERED, "log")


def test_nodes_are_counted_by_whether_a_job_could_have_them():
    states = {"idle": 1, "idle~": 2, "mix": 4, "alloc#": 8, "idle*": 16, "drain": 32, "down~": 64}
    shown = "".join(f"all*|up|infinite|{state}|{count}|0/0/0/0\n" for state, count in states.items())
    row = work.summary(partitions.parse(shown)["all"])
    assert [row[key] for key in ("name", "default", "free", "off", "busy", "out")] == ["all", True, 1, 2, 12, 112]


def test_hours_are_split_at_midnight_and_a_cluster_counts_each_vm():
    midnight = int(datetime(2030, 1, 2).timestamp())
    cluster = 'sbatch --comment=tigon-cluster {"version": 1, "image": "a", "vms": 3}'
    jobs = [
        (midnight - 3600, midnight + 7200, 10800, 4, "a|b", "sbatch --wrap one\ntwo"),
        (midnight, midnight + 7200, 3600, 2, "tigon-vm-shared", "sbatch"),  # paused for an hour
        (midnight + 3600, "Unknown", 3600, 3, "tigon-vm", cluster),
        ("None", midnight, 0, 0, "", "sbatch"),
    ]
    shown = [dict(zip(usage._FIELDS, map(str, job), strict=True)) for job in jobs]
    days = usage.by_day(shown, [date(2030, 1, 1), date(2030, 1, 2)], midnight + 7200)
    assert [(day["core_hours"], day["vm_hours"]) for day in days] == [(4, 0), (8 + 2 + 3, 1 + 3)]


@given(st.lists(st.one_of(st.just(0), st.floats(1e-5, 1e8)), min_size=1, max_size=30))
def test_bars_stay_within_a_chart_that_they_fill(values):
    drawn = chart.bars(values)
    tallest = max(height for *_, height in drawn.bars)
    assert (chart.HEIGHT / 2 if any(values) else 0) <= tallest <= chart.HEIGHT + 1e-6
    assert 2 <= len(drawn.ticks) <= 5


@pytest.mark.parametrize(
    ("tasks", "numbers"), [("3-6%2", [3, 4, 5, 6]), ("0,4-5,9", [0, 4, 5, 9]), ("1-22:7%10", [1, 8, 15, 22]), ("", [])]
)
def test_an_arrays_waiting_tasks_are_read_in_each_form_that_slurm_writes(tasks, numbers):
    assert own_jobs.task_numbers(tasks) == numbers
