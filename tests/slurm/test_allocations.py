from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.slurm import allocations
from tigon.slurm.accounting import Database
from tigon.slurm.allocations import Ledger, Run, limit, period_start
from tigon.slurm.commands import SlurmError
from tigon.slurm.config.entitlements import policy

FORTNIGHT = 14 * 86400


def ran(seconds, start=1000, ended=True, account="optics", qos="normal", record="r1"):
    return Run(record, "7", account, qos, start, start + seconds if ended else None, seconds, {"cpu": 4, "gres/gpu": 1})


def test_a_job_is_charged_once_with_its_factor_to_its_account_and_those_above():
    ledger = Ledger(0, 0, 0)
    for run in (ran(60, ended=False, qos="dear"), ran(180, qos="dear"), ran(180, qos="dear")):
        ledger.charge([run], {"dear": 2}, {"7"}, 900)
    totals = ledger.totals({"optics": "physics", "physics": "root", "root": ""})
    assert totals["optics"] == totals["physics"] == {"cpu": 24, "gres/gpu": 6}


def test_only_what_a_job_ran_within_the_period_is_charged():
    ledger = Ledger(1120, 1120, 1120)
    ledger.charge([ran(180)], {}, (), 2000)
    assert (ledger.spent["optics"]["cpu"], ledger.charged) == (4, {})


def test_a_record_whose_end_was_lost_costs_no_more_and_a_late_end_is_refunded():
    ledger = Ledger(0, 0, 0)
    ledger.charge([ran(120, ended=False)], {}, {"7"}, 0)
    ledger.charge([ran(9000, ended=False)], {}, (), 0)
    assert ledger.spent["optics"]["cpu"] == 8
    ledger.charge([ran(60)], {}, (), 0)
    assert ledger.spent["optics"]["cpu"] == 4


@pytest.mark.parametrize(("period", "month"), [("monthly", 8), ("quarterly", 7), ("yearly", 1)])
def test_a_period_begins_with_its_first_month(period, month):
    assert period_start(period, datetime(2030, 8, 17, 9).timestamp()) == datetime(2030, month, 1).timestamp()


@pytest.mark.parametrize(("period", "after"), [("monthly", 4), ("quarterly", 12), ("none", 12)])
def test_an_allocation_renews_with_its_period(monkeypatch, tmp_path, period, after):
    midnight = int(datetime(2030, 8, 1).timestamp())
    monkeypatch.setattr(allocations, "LEDGER", tmp_path / "ledger.json")
    allocations._save(Ledger(period_start(period, midnight - 1), midnight - 900, midnight - 900))

    def spent_at(now):
        monkeypatch.setattr(allocations.time, "time", lambda: now)
        monkeypatch.setattr(allocations, "_runs", lambda *_: [ran(now - midnight + 120, midnight - 120, ended=False)])
        return allocations._counted(period, Database(), {"7"}, complete=True).spent["optics"]["cpu"]

    assert [spent_at(midnight - 60), spent_at(midnight + 60)] == [4, after]


@given(st.none() | st.integers(0, 10**9), st.integers(-100, 10**8), st.integers(0, 10**8))
def test_a_limit_leaves_nearly_all_that_is_left_and_no_more_even_after_ten_minutes(present, left, usage):
    chosen = limit(present, left, usage, FORTNIGHT)
    assert chosen - usage * 0.5 ** (600 / FORTNIGHT) <= max(left, 0) + 0.5
    assert left <= 0 or chosen - usage >= left - 0.0042 * usage - 0.5
    assert limit(chosen, left, usage, FORTNIGHT) == chosen


@pytest.mark.parametrize(("text", "words"), [("{", "is damaged"), ('{"version": 2}', "A later Tigon")])
def test_a_ledger_that_cannot_be_read_is_not_taken_for_an_empty_one(monkeypatch, tmp_path, text, words):
    monkeypatch.setattr(allocations, "LEDGER", tmp_path / "ledger.json")
    allocations.LEDGER.write_text(text)
    with pytest.raises(SlurmError, match=words):
        allocations.load()


def test_slurm_asks_the_full_price_wherever_that_cannot_hold_a_job_for_its_length(planned):
    qos = {"dear": {"charge_factor": 2}, "brief": {"charge_factor": 2, "max_time": "1h"}}
    qos["cheap"] = {"charge_factor": 0.5, "max_time": "1h"}
    made = policy(planned(qos=qos, accounts={"x": {"core_hours": 1}}))["qos"]
    assert [name for name, values in made.items() if "UsageFactorSafe" in values["flags"]] == ["dear", "cheap"]
