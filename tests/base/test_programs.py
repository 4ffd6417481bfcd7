import pytest

from tigon.base import programs
from tigon.base.errors import Failed


def test_a_program_that_is_missing_or_hangs_has_a_status_like_any_other():
    assert programs.capture(["/no/such"]) == (programs.NOT_STARTED, "", "/no/such: No such file or directory")
    assert programs.capture(["sleep", "60"], timeout=0.1) == (programs.TIMED_OUT, "", "sleep took more than 0.1 s")


def test_a_failure_has_the_programs_last_words_and_none_of_its_arguments():
    with pytest.raises(Failed) as failure:
        programs.run(["sh", "-c", "echo refused >&2; exit 3", "a-password"])
    assert str(failure.value) == "sh failed:\nrefused"


def test_a_program_that_is_not_to_inherit_sees_none_of_our_variables(monkeypatch):
    monkeypatch.setenv("SQUEUE_FORMAT", "%i")
    assert "SQUEUE_FORMAT" in programs.run(["env"])
    seen = programs.run(["env"], env={"OWN": "1"}, inherit=False).splitlines()
    assert sorted(line.partition("=")[0] for line in seen) == ["LC_ALL", "OWN", "PATH"]
