import pytest

from tigon.slurm import job_history
from tigon.slurm.restored_jobs import NOTE, Job, fold, reason

SINCE, NO_TASK = 1000, "4294967294"
# id, array, task, the array's other tasks, state, start, end
ROWS = f"""
    1 0 {NO_TASK} - 0 0 0
    2 0 {NO_TASK} - 3 1100 1200
    3 0 {NO_TASK} - 1 1100 0
    4 0 {NO_TASK} - 4 0 1100
    5 0 {NO_TASK} - 1 900 0
    6 0 {NO_TASK} - 3 900 1100
    7 0 {NO_TASK} - 7 1100 1200
    7 0 {NO_TASK} - 0 0 0
    8 8 {NO_TASK} 0x1A 0 0 0
    20 8 2 - 3 1100 1200
"""
HISTORY = job_history.sort(map(str.split, ROWS.strip().splitlines()), SINCE)


def job(name, state="PENDING", priority="10", note="(null)"):
    return Job(name, name.partition("+")[0], state, priority, "1", "researcher", note)


@pytest.mark.parametrize(
    ("restored", "known", "unknown"),
    [
        (job("1"), None, "unknown"),
        (job("1+0"), None, "unknown"),
        (job("1", priority="0"), None, None),
        (job("2"), "ran", "unknown"),
        (job("2", priority="0"), "ran", None),
        (job("2", priority="0", note=f"{NOTE}held"), "ran", "unknown"),
        (job("3"), "ran", "unknown"),
        (job("4"), "ran", "unknown"),
        (job("5", "RUNNING"), "running", "running"),
        (job("6", "RUNNING"), "ended", "running"),
        (job("7"), "ran", "unknown"),
        (job("8_1"), None, "unknown"),
        (job("8_2"), "ran", "unknown"),
        (job("8_4"), None, "unknown"),
        (job("8_5"), "unknown", "unknown"),
        (job("9"), "unknown", "unknown"),
    ],
)
def test_a_job_goes_free_only_if_the_database_shows_that_it_still_waits(restored, known, unknown):
    assert (reason(restored, HISTORY), reason(restored, None)) == (known, unknown)


def test_tasks_are_named_as_slurm_takes_them():
    assert fold(["9_7", "10", "3", "8_4", "8_1", "8_2"]) == ["3", "10", "8_[1-2,4]", "9_7"]
