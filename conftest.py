import gc
import os
import random

import pytest
from labs.lab import scenario_of
from labs.report import Report

os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}  # no SDK may look for a metadata service
os.environ["OMP_NUM_THREADS"] = "1"  # scikit-learn's threads spin while they wait for a core that another test has
gc.set_threshold(50_000)  # the SDKs' models are millions of objects, which each full collection walks


def pytest_addoption(parser):
    parser.addoption(
        "--resume", action="store_true", help="leave out the system tests that have passed on this content"
    )
    parser.addoption("--shuffle", type=int, metavar="SEED", help="run each scenario's tests in a random order")


def pytest_configure(config):
    config.pluginmanager.register(Report(config))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that begin with the same state follow one another, so that few need a new copy of it."""
    seed = config.getoption("shuffle")
    chance, in_labs = random.Random(seed), list(filter(scenario_of, items))

    def place(item):
        scenario, after = scenario_of(item), item.get_closest_marker("after")
        order = [after.args if after else (), not item.get_closest_marker("fresh")]
        return (scenario / "cluster").resolve(), scenario, order if seed is None else [chance.random()]

    for item in in_labs:
        item.add_marker("system")
    items[:] = [item for item in items if not scenario_of(item)] + sorted(in_labs, key=place)
