import contextlib
import copy
import functools

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tigon.base.problems import InvalidInventory
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.site.plan.plan import Plan
from tigon.site.plan.report import report
from tigon.site.roles import values
from tigon.slurm.config import conf


def test_every_problem_comes_in_one_list_with_its_key_path(problems):
    found = problems(
        groups={"gpu": ["n2", "bad name"]},
        pools={"cpu": {"hardwre": {}}, "gpu": {"features": ["a\nPartitionName=x"]}},
        partitions={"a": {"pools": ["gpus"], "default": True}, "b": {"default": True, "max_time": 172800}},
        nmae="x",
    )
    assert sorted(problem.partition(": ")[0] for problem in found) == [
        "cluster_nmae",
        "cluster_partitions.a.pools",
        "cluster_partitions.b.default",
        "cluster_partitions.b.max_time",
        "cluster_pools.cpu.hardwre",
        "cluster_pools.gpu",
        "cluster_pools.gpu.features.0",
        "hosts.bad name",
    ]
    assert 'cluster_partitions.a.pools: no pool "gpus". Did you mean "gpu"?' in found
    assert 'cluster_pools.cpu.hardwre: unknown key. Did you mean "hardware"?' in found


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"name": "c" * 40, "groups": {"cpu": ["n" * 30]}}, "cluster_name: a node's full name may have 64"),
        ({"groups": {"cpu": ["n1.a.org", "N1.b.org"]}}, "would both be the node"),
        ({"groups": {"cpu": ["10.0.0.1"]}}, "put its address in ansible_host"),
        ({"groups": {"cpu": ["all"]}}, "means something else to Slurm"),
        ({"groups": {"controller": []}}, "controller: the inventory needs a group"),
        ({"addresses": {"n1": "10.0.0.1", "n2": "10.0.0.1"}}, "have the same address"),
        ({"pools": {"cpu": {}, "ghost": {}}}, 'no group "ghost"'),
        ({"pools": {"cpu": {"hardware": {"cores_per_socket": 2, "memory": 256}}}}, "write 256GiB"),
        ({"pools": {"cpu": {"slurm": {"realmemory": 1}}}}, "use hardware.memory"),
        ({"partitions": {"DEFAULT": {}}}, "choose another"),
        ({"partitions": {"a b": {}}}, "is not a name"),
        ({"partitions": {"p": {"nodes": "n[1-3]"}}}, 'no node "n3"'),
        ({"partitions": {"p": {"default_time": "2h", "max_time": "1h"}}}, "is more than max_time"),
        ({"slurm": {"Prolog": "/x"}}, "use cluster_hooks.prolog"),
        ({"slurm": {"MailDomain": "a\nSlurmUser=root"}}, "holds a line break"),
        ({"users": {"a": {"uid": 2000}, "b": {"uid": 2000}}}, "also the uid of a"),
        ({"users": {"root": {"uid": 2000}}}, "belongs to the system"),
        ({"users": {"a": {"uid": 2000, "ssh_keys": ["~/.ssh/id.pub"]}}}, "not an SSH public key"),
        ({"accounts": {"a": {"parent": "a"}}}, "beneath itself"),
        ({"networks": {"a": "10.0.0.0/8", "b": "10.1.0.0/16"}}, "overlaps"),
        ({"filesystems": {"x": {"path": "/home/../etc"}}}, "would hide the operating system"),
        ({"filesystems": {"x": {"type": "lustre"}}}, "source: is required"),
        ({"filesystems": {"x": {"type": "cephfs", "source": "m:/", "options": ["secret=k"]}}}, "use the key secret"),
        ({"routing": [{"partition": "bach"}]}, 'Did you mean "batch"?'),
        ({"switches": {"s": {"switches": ["s"]}}}, "beneath itself"),
        ({"secrets": {"slurm_key": "short"}}, "at least 32 characters"),
    ],
)
def test_a_mistake_is_one_problem_that_names_its_cause(problems, keys, words):
    (problem,) = problems(**keys)
    assert words in problem


def test_a_key_with_nothing_after_its_colon_says_nothing(planned):
    assert planned(users=None, pools={"cpu": {"features": None}}).cluster.site == planned().cluster.site


def test_a_faulty_secret_is_not_quoted(problems):
    assert "hunter2" not in str(problems(secrets={"slurm_key": ["hunter2"], "admin_kye": "hunter2"}))


def _places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _places(value[key], (*path, key))


junk = st.recursive(
    st.sampled_from([None, True, 0, -1, 7, 2**40, 1.5, "", "x", "a\nb", "phys", "rc", "1h", "4G", "n[1-"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["x", 1, None, "pools"]), inner, max_size=2)
    ),
    max_leaves=3,
)


@settings(max_examples=400)
@given(st.data())
def test_an_inventory_damaged_anywhere_is_refused_or_planned_and_never_crashes(project, data):
    variables = copy.deepcopy(_spartan(project))
    for _ in range(data.draw(st.integers(1, 3))):
        *way, last = data.draw(st.sampled_from(list(_places(variables))[1:]))
        parent = variables
        for step in way:
            parent = parent[step]
        parent[last] = data.draw(junk)
    groups = {"controller": ["m"], "phys": ["phys001", "phys002"], "gpu": ["gpu001"]}
    with contextlib.suppress(InvalidInventory):
        plan = Plan(validate(Inventory(variables, groups)))
        assert set(report(plan)["partitions"]) == set(plan.cluster.site.partitions)
        assert conf.files(plan)["slurm.conf"].count("\nPartitionName=") == len(plan.partitions)
        assert values.shared(plan)["cluster"] == plan.cluster.site.name


@functools.cache
def _spartan(project):
    loaded = yaml.safe_load((project / "inventories/spartan/group_vars/all.yml").read_text())
    loaded["cluster_partitions"] = {name: {"pools": ["rc"]} for name in ("cloud", "physical", "gpu", "gpgpu")}
    loaded["cluster_users"] = {"a": {"uid": 2000, "accounts": ["x"]}}
    loaded["cluster_accounts"] = {"x": {"gid": 3000}}
    return loaded
