import math
import sqlite3
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from market_simulation import MARKETS, TERMS

from tigon.spot import cost_ledger, costs, queue
from tigon.spot.budget import Lease, Promises
from tigon.spot.choice import Setback, Shelf
from tigon.spot.engine import Kind, Policy, Trend
from tigon.spot.offline import chart
from tigon.spot.terms import Budget

NOW = datetime(2030, 1, 31, 22, tzinfo=UTC).timestamp()
HOUR = 3600


def promises(spent=None, **caps):
    return Promises(Budget({"": caps, "dept": {"per_month": 10}}, {"lab": ["dept"]}), spent or {}, NOW)


@pytest.mark.parametrize(
    ("spent", "hours", "passed"),
    [(98, 2, False), (98.01, 2, True), (98, 102, False), (0, 103, True), (0, math.inf, True)],
)
def test_each_month_that_a_job_reaches_into_has_a_cap_of_its_own(spent, hours, passed):
    made = promises({"any": spent}, per_month=100)
    assert bool(made.passed("any", {"n1": Lease(1, NOW + hours * HOUR)})) == passed


def test_an_account_answers_for_those_beneath_it_and_a_shared_node_counts_once():
    made = promises({"lab": 7, "other": 500}, per_hour=1.5)
    made.make("lab", {"n1": Lease(1, NOW + HOUR)})
    assert made.passed("lab", {"n1": Lease(1, NOW + 2 * HOUR)}) == ""
    assert made.passed("other", {"n2": Lease(1, NOW)}) == "the cluster's cap of $1.50 an hour"
    assert made.passed("lab", {"n1": Lease(1, NOW + 13 * HOUR)}) == "account dept's cap of $10.00 a month"


def shelf(prices, terms=TERMS, **setbacks):
    trends = {market: Trend.begun(NOW, price) for market, price in zip(MARKETS, prices, strict=True) if price}
    return Shelf(terms, trends, setbacks.get("setbacks", {}), Counter(), 60, NOW)


@given(st.lists(st.none() | st.floats(0, 12), min_size=4, max_size=4), st.floats(0.05, 1), st.integers(1, 30))
def test_no_type_without_a_price_or_benchmark_is_bought_and_no_market_passes_its_share(prices, share, count):
    terms = replace(TERMS, kinds={"fast": Kind(1, 9, 2), "slow": Kind(1, 8, None)}, policy=Policy(max_share=share))
    made, usable = (
        shelf(prices, terms),
        [m for m, price in zip(MARKETS[:2], prices, strict=False) if price and price <= 9],
    )
    for _ in range(count if usable else 0):
        made.count(made.next().purchase, 1)
    assert made.running.keys() <= set(usable)
    assert bool(made.next()) == bool(usable)
    assert all(each <= math.ceil(max(share, 1 / len(usable)) * count) for each in made.running.values())


def test_a_market_that_refused_is_set_aside_and_then_counts_as_dearer_for_a_while():
    def chosen(ago):
        return shelf([3, 3.1, 3, 3], setbacks={(MARKETS[0], True): Setback(NOW - ago, 1, "full")}).next().purchase.zone

    assert [chosen(ago) for ago in (10, 100, 4 * HOUR)] == ["b", "b", "a"]


def test_old_prices_buy_nothing_and_hepclouds_rule_bids_a_quarter():
    assert replace(shelf([1, 1, 1, 1]), now=NOW + HOUR).next() is None
    assert shelf([3, 2, 3, 3], replace(TERMS, policy=Policy("hepcloud"))).next().purchase == ("fast", "b", True, 2.25)


def test_a_barred_job_keeps_its_own_constraint():
    job = queue.Demand("9", "PENDING", features="x|y&tigon-no-budget")
    assert (job.barred, job.own_features) == (True, "x|y")


@pytest.fixture
def days(tmp_path):
    sqlite3.connect(tmp_path / cost_ledger.FILE).executescript(Path(__file__).with_name("costs-1.sql").read_text())
    with cost_ledger.opened(tmp_path) as kept:
        assert [(row.node, row.purchase) for row in kept.open_instances()] == [("b001", ("c5.large", "a", True, None))]
        assert [(row.crossed, row.zone_gib_price) for row in kept.open_instances()] == [(0, 0.01)]
        assert (len(kept.trends("amazon")), len(kept.setbacks("amazon"))) == (1, 1)
        return kept.days("2030-01-01", "2030-01-31")


def test_a_useful_core_hour_bears_the_cost_of_idle_time_and_lost_work(days):
    made = costs.report(days, ["account"], 0.01)
    assert [(row["account"], row["usd"], row["usd_per_useful_core_hour"]) for row in made["rows"]] == [
        ("", 0.5, None),
        ("physics", 6.0, 0.04),
    ]
    assert (made["total"]["lost_core_hours"], made["total"]["idle_instance_hours"]) == (10, 25)


def test_the_chart_names_each_account(days, tmp_path):
    chart.draw(days, "account", 0.01, tmp_path / "costs.svg")
    assert all(name in (tmp_path / "costs.svg").read_text() for name in ("physics", "(no job)", "2030-01-02"))
