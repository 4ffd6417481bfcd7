import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.images.recipe import recipe
from tigon.inventory import aws_profiles
from tigon.pilots import submit
from tigon.site.plan import market as market_plan
from tigon.site.plan.plan import Plan
from tigon.site.schema.clouds import Offered, Survey
from tigon.slurm.config import conf, entitlements

AMAZON = {"kind": "aws", "region": "eu-west-1", "network": "research"}
SKY = {"kind": "openstack", "host": {"cores_per_socket": 8, "memory": "32G"}}
TYPES = {"c5.xlarge": {"performance": 1, "on_demand": "$0.19"}, "m7a.large": {"performance": 1.4}}
SIZES = {
    "c5.xlarge": Offered(id="", vcpus=4, ram_mib=8192, threads_per_core=2),
    "m7a.large": Offered(id="", vcpus=2, ram_mib=16384),
}
PILOTS = {"collector": "cm.example.org", "token": "secret", "image": "/project/condor.sif"}


def keys(cloud=None, pool=None, market=None, **more):
    bought = {"cloud": "amazon", "elastic": 2, "market": {"types": TYPES} | (market or {})} | (pool or {})
    pools = {"cpu": {"weight": 5}, "rc": {"cloud": "sky", "flavour": "c8", "elastic": 1}, "bought": bought}
    return {"pools": pools, "clouds": {"amazon": AMAZON | (cloud or {}), "sky": SKY}} | more


def test_bought_nodes_come_last_and_have_what_every_type_has(planned):
    amazon = Survey(kind="aws", subnets=["10.9.0.0/24"], flavours=SIZES, zones={name: ["a"] for name in SIZES})
    plan = Plan(planned(**keys()).cluster, surveys={"amazon": amazon, "sky": Survey(kind="openstack", subnets=[])})
    lines = {line.split()[0]: line for line in conf.slurm_conf(plan).splitlines() if line.startswith("NodeName")}
    assert " Weight=5 Features=cpu,tigon-own,tigon-no-budget" in lines["NodeName=n[1-2]"]
    assert " Weight=6 Features=rc,tigon-own,tigon-no-budget" in lines["NodeName=rc001"]
    assert " CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 RealMemory=7" in lines["NodeName=bought[001-002]"]
    assert " Weight=7 Features=bought " in lines["NodeName=bought[001-002]"]
    assert list(market_plan.warnings(plan.cluster)) == [
        "Nothing caps what the cluster spends: set cluster_budget.per_month or per_hour.",
        "cluster_pools.bought.market.types.m7a.large has no on_demand, so it is never bought.",
    ]


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"cloud": {"region": None}}, "cluster_clouds.amazon.region: is required for aws"),
        ({"cloud": {"bucket": "b"}}, "cluster_clouds.amazon.bucket: is not for a cloud of kind aws"),
        ({"cloud": {"service_account": "{hunter2"}}, "service_account: is not the JSON of a service account's key"),
        ({"pool": {"static": 1}}, "cluster_pools.bought.static: nodes are bought only for jobs"),
        ({"pool": {"market": None}}, "cluster_pools.bought.market: is required for aws"),
        ({"pool": {"cloud": "sky"}}, "cluster_pools.bought.market: is only for a cloud of kind aws or gce"),
        ({"market": {"max_share": 50}}, "cluster_pools.bought.market.max_share: should be less than or equal to 1"),
        ({"market": {"types": {"c5.large": {"on_demand": 0}}}}, "c5.large.on_demand: should be greater than 0"),
        ({"market": {"data": {"role": "arn:aws:iam::123456789012:role/r", "source": "s3://sky", "path": "/home/d"}}},
         "market.data.path: must be on the node's own disk, and /home is shared"),
        ({"market": {"data": {"role": "arn:aws:iam::123456789012:role/r", "source": "s3://sky", "path": "/tmp/d"}}},
         "market.data.path: each job has a /tmp of its own"),
        ({"budget": {"per_month": "1,5"}}, "cluster_budget.per_month: '1,5' is not an amount of US dollars"),
        ({"budget": {"per_hour": True}}, "cluster_budget.per_hour: True is not an amount"),
        ({"budget": {"per_hour": float("nan")}}, "cluster_budget.per_hour: should be"),
        ({"budget": {"accounts": {"genral": {}}}}, 'cluster_budget.accounts: no account "genral"'),
        ({"pilots": PILOTS | {"pools": "rc"}}, "cluster_pilots.pools: rc has elastic nodes"),
        ({"pilots": PILOTS | {"constraint": "$(X)"}}, "cluster_pilots: its constraint cannot hold $"),
        ({"pilots": PILOTS | {"name": "batch"}}, 'cluster_pilots.name: "batch" is taken'),
    ],
)  # fmt: skip
def test_a_mistake_is_named(problems, given, problem):
    found = problems(**keys(**given))
    assert any(problem in each for each in found), found
    assert "hunter2" not in str(found)


@given(st.integers(0, 10**10), st.sampled_from(["{:.2f}", "${:,.2f}", "$ {:.2f} "]))
def test_dollars_read_the_same_however_they_are_written(planned, cents, form):
    assert planned(budget={"per_month": form.format(cents / 100)}).cluster.site.budget.per_month == cents / 100


def test_a_disk_looks_for_the_clouds_metadata_service_unless_a_lab_may_boot_it(planned):
    def sources(**more):
        return recipe(planned(**keys(**more)).cluster.site, {}, [])["disk"]["datasources"]

    assert (sources(), sources(lab={"virtual": "n1"})) == (
        ["NoCloud", "ConfigDrive", "Ec2"],
        ["NoCloud", "ConfigDrive"],
    )


@pytest.mark.parametrize(
    "text",
    [
        "[amazon]\naws_access_key_id = AK\naws_secret_access_key = s/+%\n",
        "\ufeff# mine\r\n[default]\r\nregion=x\r\n\r\n[profile Amazon]\r\n"
        'AWS_ACCESS_KEY_ID="AK"\r\naws_secret_access_key: s/+% \r\n',
    ],
)
def test_a_profile_is_read_as_people_save_it(tmp_path, monkeypatch, text):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(path := tmp_path / "credentials"))
    path.write_bytes(text.encode())
    assert (aws_profiles.key("amazon"), aws_profiles.key("other")) == ({"id": "AK", "secret": "s/+%"}, None)
    for wrong in ("hunter2\n" + text, text + "aws_session_token = hunter2\n"):
        path.write_bytes(wrong.encode())
        with pytest.raises(BadInput) as refusal:
            aws_profiles.key("amazon")
        assert "hunter2" not in str(refusal.value)


def test_every_other_qos_preempts_pilots_and_no_job_lands_among_them(planned):
    plan = planned(
        pilots=PILOTS, qos={"long": {}}, users={"ana": {"uid": 2001}}, realtime={"policy": "cancel", "users": "ana"}
    )
    assert {name for name, qos in plan.cluster.site.qos.items() if "pilots" in qos.preempts} == {
        "normal",
        "long",
        "realtime",
    }
    assert list(plan.cluster.ordinary_partitions) == ["batch"]
    assert "secret" not in json.dumps(entitlements.policy(plan), default=list)


@pytest.mark.parametrize(
    ("work", "fresh", "present", "idle", "more"),
    [
        ([(1, 100)] * 9, 0, 0, 9, 3),
        ([(1, 8000)] * 3, 1, 1, 9, 2),
        ([(4, 1)] * 9, 0, 0, 2, 2),
        ([(4, 1)] * 9, 0, 4, 9, 1),
    ],
)
def test_pilots_follow_the_work_the_idle_nodes_and_the_limit(work, fresh, present, idle, more):
    assert submit.wanted({"cpus": 4, "memory": 8000, "max_nodes": 5}, work, fresh, present, idle) == more


def test_a_small_instance_in_aws_has_the_memory_that_slurm_is_told(planned):
    sizes = dict.fromkeys(SIZES, Offered(id="", vcpus=2, ram_mib=4096))
    plan = Plan(planned(**keys()).cluster, surveys={"amazon": Survey(kind="aws", subnets=[], flavours=sizes)})
    assert 3500 < plan.nodes["bought001"].shape.real_memory <= 3664  # what Linux finds on a c5.large


def test_a_disk_for_a_labs_instances_knows_no_metadata_service_but_the_labs(planned):
    disk = recipe(planned(**keys(lab={"only": True, "virtual_instances": True})).cluster.site, {}, [])["disk"]
    assert (disk["datasources"][2:], disk["metadata"]) == (
        ["Ec2"],
        {"Ec2": {"metadata_urls": ["http://10.213.0.1:6824"]}},
    )
