import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.nodelist import expand, fold

names = st.from_regex(r"[a-c0-9_][a-c.-]{0,2}[0-9]{0,4}([a-c.-]{1,2}[0-9]{0,3}){0,2}", fullmatch=True)
padded = st.builds(lambda number, width: f"n{number:0{width}}", st.integers(0, 120), st.integers(1, 4))


@given(st.lists(names | padded, max_size=60))
def test_folding_and_expanding_gives_back_exactly_the_names(given_names):
    assert sorted(expand(fold(given_names))) == sorted(set(given_names))


@pytest.mark.parametrize(
    ("hosts", "folded"),
    [
        (["cn-008", "cn-007"], "cn-[007-008]"),
        (["n100", "n099"], "n[099-100]"),
        (["n9", "n10"], "n[9-10]"),
        (["r1n1", "r1n2", "r2n1", "r2n2"], "r[1-2]n[1-2]"),
        (["n1-ib", "n2-ib"], "n[1-2]-ib"),
        (["n1.example.org", "n2.example.org"], "n[1-2].example.org"),
        ([], ""),
    ],
)
def test_names_fold_as_an_operator_would_write_them(hosts, folded):
    assert fold(hosts) == folded


def test_mixed_padding_stays_distinct():
    hosts = ["n10", "n007", "n1", "n02", "n01"]
    assert sorted(expand(fold(hosts))) == sorted(hosts)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("n[1-", "not a node list"),
        ("n[5-1]", "runs backwards"),
        ("n[1:4]", "with a hyphen"),
        ("n[1-999999999999]", "more than 65,536"),
        ("a[1-300]b[1-300]", "more than 65,536"),
        ("n;reboot", "not a node name"),
    ],
)
def test_a_bad_list_is_refused_with_the_reason(expression, reason):
    with pytest.raises(ValueError, match=reason):
        expand(expression)


@given(st.text("n0123456789[],- ", max_size=14))
def test_any_text_expands_or_is_refused(text):
    try:
        result = expand(text)
    except ValueError:
        return
    assert sorted(expand(fold(result))) == sorted(result)
