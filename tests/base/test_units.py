import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.units import UNLIMITED, format_duration, parse_duration, parse_size


@pytest.mark.parametrize("size", ["256G", "256GB", "256 GiB", "256gib", 262144, "262144", "0.25T"])
def test_every_spelling_of_a_size_is_a_power_of_1024(size):
    assert parse_size(size) == 262144


@pytest.mark.parametrize("size", ["", "lots", "-1G", "1,5G", "1e3", True, "12 GiBs"])
def test_what_is_not_a_size_is_refused(size):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(size)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("30m", 30), ("48h", 2880), ("2 days", 2880), ("1h30m", 90), ("48:00:00", 2880), ("2-00:00:00", 2880),
     ("1-12", 2160), ("5:30", 6), ("90", 90), ("UNLIMITED", UNLIMITED)],
)  # fmt: skip
def test_durations_read_as_slurm_reads_them(text, minutes):
    assert parse_duration(text) == minutes


def test_a_bare_number_is_refused_because_of_yaml():
    with pytest.raises(ValueError, match="YAML reads an unquoted 48:00:00 as 172800"):
        parse_duration(172800)


@given(st.integers(1, 50_000_000))
def test_a_written_duration_reads_back(minutes):
    assert parse_duration(format_duration(minutes)) == minutes


@given(st.integers(0, 10**6), st.sampled_from([("K", 1), ("MB", 2**10), (" GiB", 2**20), ("t", 2**30)]))
def test_sizes_round_down_to_mib(number, unit):
    assert parse_size(f"{number}{unit[0]}") == number * unit[1] // 1024
