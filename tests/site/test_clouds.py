from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import InvalidInventory
from tigon.site.plan import security_groups
from tigon.site.plan.flavours import nova_flavours
from tigon.site.plan.plan import Plan
from tigon.site.roles import firewall, values
from tigon.site.schema.clouds import Survey
from tigon.slurm.config import conf
from tigon.slurm.config.definitions import from_files

HOST = {"sockets": 2, "cores_per_socket": 16, "threads_per_core": 2, "memory": "256G", "gpus": {"a100": 4}}
POOLS = {
    "cpu": {"hardware": {"cores_per_socket": 2, "memory": "4G"}},
    "rc": {"cloud": "sky", "flavour": "c8", "static": 1, "elastic": 2},
}
ADDRESSES = {"mgmt": "10.1.0.1", "n1": "10.1.0.2", "n2": "10.1.0.3"}


def sky(**keys):
    return {"sky": {"kind": "openstack", "host": HOST} | keys}


def live(planned, routing=None, **keys):
    cluster = planned(**{"pools": POOLS, "clouds": sky(), "addresses": ADDRESSES} | keys).cluster
    return Plan(
        cluster, live=True, surveys={"sky": Survey(kind="openstack", subnets=["10.44.0.0/16"], routing=routing or {})}
    )


def test_a_flavour_is_pinned_and_laid_out_as_slurm_is_told(planned):
    cluster = planned(clouds=sky(flavours={"big": {"gpus": 4}}, gpu_aliases={"a100": "pf"})).cluster
    assert nova_flavours(cluster, "sky")["big"]["extra_specs"] == {
        "hw:cpu_policy": "dedicated",
        "hw:cpu_thread_policy": "require",
        "hw:numa_nodes": "2",
        "hw:cpu_sockets": "2",
        "hw:cpu_cores": "16",
        "hw:cpu_threads": "2",
        "hw:mem_page_size": "small",
        "pci_passthrough:alias": "pf:4",
    }


def test_a_flavours_name_changes_with_its_size_and_with_nothing_else(planned):
    changes = [{}, {"boot_time": "1h"}, {"disk": "40G"}, {"huge_pages": "2M"}, {"reserve": {"memory": "32G"}}]
    names = [nova_flavours(planned(clouds=sky(**keys)).cluster, "sky")["c8"]["name"] for keys in changes]
    assert names[0] == names[1] == "test.c8.2185a0"
    assert len(set(names)) == 4


@given(st.integers(1, 4), st.integers(2, 32), st.integers(3, 16))
def test_with_gigabyte_pages_each_numa_node_gets_whole_ones(planned, sockets, cores, gib_per_core):
    host = {"sockets": sockets, "cores_per_socket": cores, "memory": sockets * cores * gib_per_core * 1024}
    for flavour in planned(clouds=sky(host=host, huge_pages="1GiB")).cluster.flavours["sky"]:
        assert flavour.ram_mib % (1024 * flavour.numa_nodes) == 0 < flavour.ram_mib


def test_only_elastic_nodes_are_ever_powered_down(planned):
    written = from_files(conf.files(live(planned)))
    assert {name: p.nodes for name, p in written.partitions.items() if "suspendtime" in p.values} == {
        "tigon-power-rc": ["rc002", "rc003"]
    }
    assert "SuspendTime" not in [name for _, name, _ in written.settings]


def test_a_cloud_with_no_credentials_is_only_planned(planned):
    plan = planned(pools=POOLS, clouds=sky(), addresses=ADDRESSES, live=True, slurm={"ResumeProgram": "/bin/own"})
    plan.require_addresses()
    assert list(plan.nodes) == ["n1", "n2"]
    assert "rc[001-003] left out: the cloud sky has no entry in clouds.yaml" in " ".join(plan.warnings())


def test_a_cloud_node_mounts_what_is_exported_to_its_network(planned):
    plan = live(planned, filesystems={"home": {}, "fast": {"pools": ["cpu"]}})
    assert [mount["source"] for mount in values.for_kit_node(plan, "rc")["mounts"]] == ["10.1.0.1:/home"]
    assert {e["path"]: "10.44.0.0/16" in e["clients"] for e in values.shared(plan)["exports"]} == {
        "/home": True,
        "/fast": False,
    }


@pytest.mark.parametrize(
    ("keys", "refusal"),
    [
        ({"routing": {"beyond": "nat"}}, r"sky\.network: reaches 10\.1\.0\.1 only through its router's source NAT"),
        ({"slurm": {"suspendtime": 5}}, "use a pool's idle_time"),
    ],
)
def test_a_run_is_refused_if_its_cloud_nodes_could_not_work(planned, keys, refusal):
    with pytest.raises(InvalidInventory, match=refusal):
        live(planned, **keys).require_addresses()


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"huge_pages": "4M"}, "huge_pages: huge pages have 2MiB or 1GiB"),
        ({"boot_time": 600}, "boot_time: 600 is a bare number"),
        ({"boot_time": "unlimited"}, "boot_time: this time needs an end"),
        (
            {"host": None, "flavours": {"a": {"cores": 1}}},
            "host: is required, since Tigon's flavours are sized from it",
        ),
        ({"disk": 20}, "disk: the image needs 8 GiB at least"),
        ({"servers": {"mgnt": {"flavour": "c8"}}}, 'servers: no host "mgnt". Did you mean "mgmt"?'),
        ({"servers": {"mgmt": {"flavour": "c9"}}}, 'servers.mgmt.flavour: no flavour "c9"'),
        ({"servers": {"mgmt": {"flavour": "c8", "volume": 50}}}, "servers.mgmt.volume: must have 1 GiB"),
        ({"kind": "lab", "servers": {"mgmt": {"flavour": "c8"}}}, "servers: a lab cloud holds only nodes"),
    ],
)
def test_a_mistake_in_a_cloud_is_named(problems, keys, problem):
    (found,) = problems(clouds=sky(**keys))
    assert found.startswith(f"cluster_clouds.sky.{problem}")


def test_a_pool_that_has_left_keeps_its_mounts_and_its_way_in_for_its_jobs(planned):
    def let_in(plan):
        (rule,) = (rule for rule in firewall.rules(plan, "mgmt", None) if rule["what"] == "slurmctld")
        return ["10.44.0.0/16" in each for each in (rule["sources"], values.shared(plan)["exports"][0]["clients"])]

    after = Plan(planned(addresses=ADDRESSES).cluster, live=True)
    assert let_in(replace(after, former_pools=list(live(planned).cloud_clients.values()))) == [True, True]
    assert let_in(after) == [False, False]


def test_the_security_group_has_the_hosts_and_the_other_clouds_with_no_allow(planned):
    plan = live(planned, routing={"beyond": "nat", "direct": ["10.1.0.0/24"]})
    plan.require_addresses()
    (group,) = security_groups.wanted(
        plan.cluster, "sky", "own", [*plan.cloud_subnets, "10.9.0.0/24"], plan.own_addresses
    )
    assert [rule["source"] for rule in group["rules"]] == [
        "members",
        "10.44.0.0/16",
        "10.9.0.0/24",
        "10.1.0.1/32",
        "10.1.0.2/31",
    ]
