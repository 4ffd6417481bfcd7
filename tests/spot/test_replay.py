import gzip
import json
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.spot.engine import Kind, Market, Offer, Policy, Trend, place, rank
from tigon.spot.offline import price_files
from tigon.spot.offline.price_files import Change
from tigon.spot.offline.replay import replay

A, B, C = (Market(name, "z") for name in "abc")
KIND = Kind(4, 1.0)
HOUR = 3600


def offer(price, kind=KIND, running=0):
    return Offer(kind, Trend.begun(0, price), running)


def order(offers, policy="default"):
    return [each.market for each in rank(Policy(policy), offers) if not each.why_not]


def test_work_and_not_the_instance_is_what_must_be_cheap():
    assert order({A: offer(0.1), B: offer(0.15, Kind(4, 1.0, 2)), C: offer(0.3, Kind(8, 1.0))}) == [B, A, C]


@pytest.mark.parametrize("policy", ["default", "hepcloud"])
@pytest.mark.parametrize(
    "unknown", [offer(0), Offer(KIND, None), offer(0.01, Kind(4, 1.0, None)), offer(0.01, Kind(None, 1.0))]
)
def test_a_type_with_no_price_or_benchmark_never_ranks(policy, unknown):
    assert order({A: unknown, B: offer(0.2)}, policy) == [B]


def test_recent_evictions_count_against_a_market_and_are_forgotten():
    trend = Trend.begun(0, 0.1)
    for hour in range(0, 20, 2):
        trend = trend.after(hour * HOUR, 5, 1).after(hour * HOUR + 1, 0.1, 1)
    assert order({A: Offer(KIND, trend), B: offer(0.11)}) == [B, A]
    assert order({A: Offer(KIND, trend.after(1000 * HOUR, 0.1, 1)), B: offer(0.11)}) == [A, B]


@given(
    st.lists(st.tuples(st.floats(0.01, 0.9), st.sampled_from([1, 2, 8, 36])), min_size=3, max_size=9),
    st.integers(300, 5000),
)
def test_the_fleet_is_filled_with_no_market_above_its_share(markets, vcpus):
    offers = {Market(str(n), "z"): offer(price, Kind(size, 1.0)) for n, (price, size) in enumerate(markets)}
    sizes = [count * offers[market].kind.vcpus for market, count in place(Policy(), offers, vcpus).items()]
    assert max(sizes) <= vcpus / 2
    assert vcpus <= sum(sizes) < vcpus + 36


def test_hepcloud_bids_a_quarter_and_spreads_over_its_ten_best():
    offers = {Market(f"{n:02}", "z"): offer(0.1 + n / 100) for n in range(20)}
    assert len(order(offers, "hepcloud")) == 15
    placed = place(Policy("hepcloud"), offers, 4000)
    assert sorted(placed) == sorted(placed, key=placed.get, reverse=True) == sorted(offers)[:10]


def test_a_replay_by_hand():
    """Three hours at 0.2 are lost to a spike. An hour later the price is 0.4, above HEPCloud's bid."""
    changes = [Change(0, A, 0.2), Change(3 * HOUR, A, 2), Change(4 * HOUR, A, 0.4), Change(12 * HOUR, A, 0.4)]
    made = replay(changes, {"a": KIND}, 4, Policy())["policies"]
    found = {name: (each["usd_per_useful_vcpu_hour"], each["work_lost"]) for name, each in made.items()}
    assert found["default"] == pytest.approx(((3 * 0.2 + 8 * 0.4) / 32, 3 / 11))
    assert (found["hepcloud"], found["on_demand"]) == ((None, 1), (0.25, 0))
    assert found["bound"] == pytest.approx(((3 * 0.2 + 2 + 8 * 0.4) / 48, 0))


@pytest.mark.parametrize("seed", range(5))
def test_a_replay_sees_only_the_past_and_never_beats_the_bound(seed):
    rng, kinds = random.Random(seed), dict.fromkeys("abc", KIND)
    past = sorted(Change(rng.uniform(0, 200 * HOUR), m, rng.choice([0.1, 0.11, 0.2, 0.1, 3])) for m in (A, B, C) * 40)
    future = [Change(200 * HOUR + 1, market, 0.001) for market in (A, B, C)]
    made = replay(past, kinds, 40, Policy(), 50 * HOUR, 190 * HOUR)
    assert made == replay([*past, *future], kinds, 40, Policy(), 50 * HOUR, 190 * HOUR)
    steady = [change._replace(price=min(change.price, 0.2)) for change in past]
    found = replay(steady, kinds, 40, Policy(), 50 * HOUR)["policies"]
    assert found["default"]["usd_per_useful_vcpu_hour"] >= found["bound"]["usd_per_useful_vcpu_hour"]


HEADER = ["AvailabilityZone", "InstanceType", "ProductDescription", "SpotPrice", "Timestamp"]
ROWS = [
    ["z", "a", "Linux/UNIX", "0.125", "2030-01-02T00:00:00+00:00"],
    ["z", "a", "Windows", "0.900", "2030-01-01T00:00:00+00:00"],
    ["z", "a", "Linux/UNIX", "0.250", "2030-01-01T00:00:00+00:00"],
]
PRICES = "\n".join(map(",".join, [HEADER, *ROWS, ROWS[0]]))
FIRST = datetime(2030, 1, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "saved",
    [
        PRICES.encode(),
        gzip.compress(PRICES.encode()),
        f"Prices\n\n{PRICES.upper()}".replace(",", ";").replace("0.", "0,").replace("\n", "\r\n").encode("utf-16"),
        json.dumps({"SpotPriceHistory": [dict(zip(HEADER, row, strict=True)) for row in ROWS]}).encode(),
    ],
)
def test_prices_read_alike_in_any_order_and_form(tmp_path, saved):
    (path := tmp_path / "prices").write_bytes(saved)
    assert price_files.changes(path)[0] == [Change(FIRST, A, 0.25), Change(FIRST + 24 * HOUR, A, 0.125)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("0.250", "cheap", "line 4: 'cheap' is not a price"),
        ("0.250", "0,250", "more fields"),
        ("2030-01-02", "2/1/30", "line 2"),
        ("SpotPrice", "X", "no header"),
    ],
)
def test_a_bad_price_is_refused_with_its_line(tmp_path, old, new, words):
    (path := tmp_path / "prices").write_text(PRICES.replace(old, new))
    with pytest.raises(BadInput, match=words):
        price_files.changes(path)


def test_the_command_names_the_types_that_it_leaves_out(tigon, tmp_path):
    (tmp_path / "prices").write_text(PRICES + "\nz,b,Linux/UNIX,0.001,2030-01-01\nz,c,Linux/UNIX,0.001,2030-01-01")
    (tmp_path / "types").write_text("InstanceType,OnDemandUSDPerHour,vCPUs\na,2,4\nb,2,\n")
    command = ["cloud", "replay", tmp_path / "prices", "--types", tmp_path / "types"]
    made = tigon(*command, "--json")
    assert made["left_out"] == {"b": "it has no number of vCPUs", "c": "it is not in the table of types"}
    assert made["policies"]["default"]["usd_per_useful_vcpu_hour"] == pytest.approx(0.25 / 4)
    assert "The prices run from 2030-01-01" in tigon(*command, "--since=2031-01-01", status=2)
