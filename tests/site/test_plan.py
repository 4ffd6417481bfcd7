import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import InvalidInventory
from tigon.site.plan import proofs
from tigon.site.roles import values
from tigon.site.schema.hardware import Hardware, declared_shape

SMALL = {"hardware": {"cores_per_socket": 2, "memory": "4G"}}


def seen(address, memory_kib=8_000_000, **more):
    hardware = {"sockets": 1, "cores_per_socket": 4, "threads_per_core": 1, "numa_nodes": 1, "memory_kib": memory_kib}
    return {"address": address, "addresses": [address], "hardware": hardware, **more}


def real_memory(mib):
    return declared_shape(Hardware(cores_per_socket=1, memory=mib), None, []).real_memory


def test_guests_that_see_three_percent_less_register_and_the_margin_grows():
    sizes = [gib * 1024 for gib in (2, 16, 450)]
    margins = [size * 0.97 - real_memory(size) for size in sizes]
    assert 0 < margins[0] < margins[1] < margins[2]


@given(st.integers(2048, 2**24))
def test_jobs_get_most_of_a_nodes_memory_and_never_all(mib):
    assert mib * 0.83 < real_memory(mib) < mib * 0.96


def test_reported_memory_is_rounded_down(planned):
    plan = planned(pools={"cpu": {"system_memory": 0}}, observed={"n1": seen("10.0.0.1", 16_384_900)})
    assert plan.nodes["n1"].shape.real_memory == 16_000


def test_nothing_leaks_from_one_pool_to_the_next(planned):
    plan = planned(groups={"other": ["o1"]}, pools={"cpu": SMALL, "other": {}})
    assert plan.nodes["n1"].shape.real_memory == 3676
    assert plan.nodes["o1"].shape is None


@pytest.mark.parametrize(
    ("partitions", "default"),
    [
        ({"a": {"pools": "cpu", "default": True}, "b": {"pools": "cpu"}}, "a"),
        ({"a": {"pools": "cpu"}, "b": {"pools": "cpu", "default": True}}, "b"),
        ({"empty": {}, "private": {"pools": "cpu", "accounts": "x"}, "open": {"pools": "cpu"}}, "open"),
    ],
)
def test_there_is_one_default_partition(planned, partitions, default):
    assert planned(partitions=partitions).default_partition == default


def test_a_run_leaves_out_a_host_that_it_has_never_reached_and_says_so(planned):
    plan = planned(observed={"mgmt": seen("10.0.0.9"), "n1": seen("10.0.0.1")}, live=True)
    assert plan.partitions == {"batch": ["n1"]}
    assert list(plan.warnings()) == ["n2 left out: not yet seen. A run that reaches a host adds it."]


def test_declared_hardware_that_the_host_lacks_is_warned_of(planned):
    plan = planned(
        pools={"cpu": {"hardware": {"cores_per_socket": 4, "memory": "16G"}}}, observed={"n1": seen("10.0.0.1")}
    )
    assert "n1 reported only 7812 MiB" in next(plan.warnings())


def test_a_host_with_no_address_on_slurms_network_is_refused(planned):
    observed = {"mgmt": seen("10.1.0.9"), "n1": seen("192.168.0.1")}
    with pytest.raises(InvalidInventory, match=r"n1: no address in 10\.1\.0\.0/16"):
        planned(networks={"management": "10.1.0.0/16"}, observed=observed, live=True).require_addresses()


def test_a_file_system_goes_only_to_its_pools_and_over_its_network(planned):
    observed = {h: seen(f"10.1.0.{n}", addresses=[f"10.2.0.{n}"]) for n, h in enumerate(["mgmt", "n1", "o1"], 1)}
    plan = planned(
        groups={"other": ["o1"]},
        pools={"cpu": {}, "other": {}},
        networks={"management": "10.1.0.0/16", "storage": "10.2.0.0/16"},
        filesystems={"data": {"pools": ["other"]}},
        observed=observed,
    )
    assert values.shared(plan)["exports"] == [{"path": "/data", "clients": ["10.2.0.3"], "trusts_root": False}]
    assert [mount["source"] for mount in values.for_host(plan, "o1")["mounts"]] == ["10.2.0.1:/data"]
    assert values.for_host(plan, "n1")["mounts"] == values.for_host(plan, "mgmt")["mounts"] == []


def test_proof_jobs_keep_to_each_partitions_limits(planned):
    partitions = {
        "serial": {"pools": "cpu", "max_nodes": 1, "max_time": "5m"},
        "wide": {"pools": "cpu", "min_nodes": 2, "accounts": "big"},
        "empty": {},
        "closed": {"pools": "cpu", "slurm": {"state": "down"}},
    }
    jobs = [(j["script"], j["partition"], *j["options"][:3]) for j in proofs.jobs(planned(partitions=partitions))]
    assert jobs == [
        ("batch", "serial", "--account=tigon-proof", "--nodes=1", "--time=5"),
        ("batch", "wide", "--account=big", "--nodes=2", "--time=10"),
        ("mpi", "wide", "--account=big", "--nodes=2", "--time=10"),
        ("singularity", "serial", "--account=tigon-proof", "--nodes=1", "--time=5"),
    ]


@pytest.mark.parametrize(("kib", "mib"), [(400_000, 128), (2_000_000, 384), (2**26, 4096), (2**28, 13056)])
def test_the_database_asks_for_no_more_memory_than_its_host_can_give(planned, kib, mib):
    assert values.for_host(planned(observed={"mgmt": seen("10.0.0.1", kib)}), "mgmt")["database_cache_mib"] == mib


@pytest.mark.parametrize(("login", "needed"), [("own", True), ("db", True), ("mgmt", False), ("n1", False)])
def test_a_login_node_runs_sackd_unless_another_daemon_gives_it_slurms_configuration(planned, login, needed):
    assert values.for_host(planned(groups={"login": [login], "database": ["db"]}), login)["needs_sackd"] == needed
