"""Against moto's server, behind the lab's front."""

import contextlib
import json
import random
import shutil
import subprocess
from dataclasses import replace
from unittest import mock

import pytest
from cloud_contract import Rig, SellerContract
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ebs.models import ebs_backends
from moto.sts.models import sts_backends
from sellers import ROLE, amazon_stand_in

from tigon.clouds import catalogue as shops
from tigon.clouds.aws import passes
from tigon.clouds.kinds import connect, open_catalogue
from tigon.clouds.protocol import Cause, CloudError, Order, Purchase
from tigon.lab import aws

MARKET = Purchase("c5.large", "eu-west-1b", True)


@pytest.fixture(scope="module")
def served():
    with amazon_stand_in() as both:
        yield both


@pytest.fixture
def front(served, monkeypatch):
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    served[0].conditions = aws.Conditions()
    return served[0]


@pytest.fixture
def settings(served, front):
    if "placing" not in (given := served[1]):
        given["placing"] = open_catalogue(given).survey([])["placing"]
        for owner in (given["owner"], "tigon.two.amazon"):
            front.regions["eu-west-1"].register_image("node", "").add_tags({"tigon-owner": owner})
    return given


@pytest.fixture
def rig(front, settings, dead_port):
    @contextlib.contextmanager
    def under(**conditions):
        front.conditions = aws.Conditions(**conditions)
        yield
        front.conditions = aws.Conditions()

    cloud = connect(settings)
    return Rig(
        cloud,
        connect(settings | {"owner": "tigon.two.amazon"}),
        connect(settings | {"credentials": settings["credentials"] | {"endpoint": f"http://127.0.0.1:{dead_port}"}}),
        Order("", "", "2cpu-4096m", "node", "#!/bin/sh", purchase=MARKET),
        lambda server: front.regions["eu-west-1"].stop_instances([server]),
        lambda: under(room={"c5.large eu-west-1b": 0}),
        lambda: under(quota=0),
        (Cause.CAPACITY, Cause.QUOTA),
    )


class TestAws(SellerContract):
    @staticmethod
    def unlisted(rig):
        return mock.patch.object(type(rig.cloud), "_instances", return_value=[])

    @pytest.mark.parametrize("spot", [True, False])
    def test_each_of_a_batch_stays_its_own_node_through_evictions_and_a_lost_memory(self, rig, front, settings, spot):
        orders = [replace(order, purchase=MARKET._replace(spot=spot)) for order in self.batch(rig, 4)]
        made = dict(zip(rig.cloud.buy(orders), (order.node for order in orders), strict=True))
        assert {server.id: server.node for server in connect(settings).servers()} == made
        front._end(first := next(iter(made)), "Server.SpotInstanceTermination")
        del made[first]
        assert {server.id: server.node for server in connect(settings).servers()} == made
        assert {name: connect(settings).server(name).node for name in made} == made

    @pytest.mark.parametrize(
        ("kind", "credits"), [("t3.large", "standard"), ("t3a.small", "standard"), ("c5.large", None)]
    )
    def test_no_instance_can_run_up_cpu_credits(self, rig, front, kind, credits):
        made = rig.cloud.create(replace(rig.order, launch=kind, purchase=MARKET._replace(type=kind)))
        assert front.made[made]["credits"] == credits

    def test_a_batch_gets_what_room_there_is_in_one_call(self, rig, front):
        front.conditions.room, before = {"c5.large eu-west-1b": 3}, len(front.calls)
        assert len(rig.cloud.buy(self.batch(rig, 5))) == 3
        assert [call["count"] for call in front.calls[before:] if call["call"] == "RunInstances"] == [5]

    def test_no_maximum_price_is_sent_unless_the_policy_bids(self, rig, front):
        plain, _ = rig.create()
        bidding = rig.cloud.create(replace(rig.order, launch="bids", purchase=MARKET._replace(bid=0.024)))
        assert [front.made[each]["bid"] for each in (plain, bidding)] == [None, "0.024000"]

    def test_throttling_is_waited_out_and_is_never_taken_for_a_refusal(self, rig, front):
        front.conditions.throttles = 2
        assert rig.cloud.servers() == []
        front.conditions.throttles = 3
        with pytest.raises(CloudError, match="RequestLimitExceeded") as failure:
            rig.cloud.servers()
        assert failure.value.cause is Cause.UNANSWERED

    def test_an_evicted_instance_is_remembered_with_its_end(self, rig, front):
        made, _ = rig.create()
        front._end(made, "Server.SpotInstanceTermination")
        (gone,) = (server for server in rig.cloud.past() if server.id == made)
        assert (rig.cloud.server(made), gone.evicted) == (None, True)
        assert gone.ended == pytest.approx(front.made[made]["ended"], abs=2)


def test_a_wrong_key_is_a_refusal(settings):
    with pytest.raises(CloudError, match="AuthFailure") as failure:
        connect(settings | {"credentials": settings["credentials"] | {"id": "other"}}).servers()
    assert failure.value.cause is Cause.REFUSED


def test_prices_sizes_and_zones_are_read(front, settings):
    front.conditions.prices = {"c5.large eu-west-1b": 0.0311}
    assert connect(settings).spot_prices(["c5.large"])["c5.large", "eu-west-1b"] == 0.0311
    found = open_catalogue(settings).survey(["c5.large", "g4dn.xlarge", "c6g.large", "no.such"])
    assert found["flavours"] == {
        "c5.large": {"id": "c5.large", "vcpus": 2, "ram_mib": 4096, "threads_per_core": 2, "gpus": {}},
        "g4dn.xlarge": {"id": "g4dn.xlarge", "vcpus": 4, "ram_mib": 16384, "threads_per_core": 2, "gpus": {"t4": 1}},
    }
    assert found["zones"]["c5.large"] == ["eu-west-1a", "eu-west-1b", "eu-west-1c"]
    with pytest.raises(CloudError, match="has no subnet subnet-0"):
        open_catalogue(settings | {"subnets": ["subnet-0"]}).survey([])


@pytest.mark.system
@pytest.mark.quick
def test_an_image_arrives_without_its_empty_blocks_and_goes_with_its_snapshot(front, settings, tmp_path):
    assert shutil.which("qemu-img"), "Run `make disk-tools`."
    block, data = 2**19, random.Random(1).randbytes(700_000)
    (tmp_path / "disk.raw").write_bytes(bytes(3 * block) + data + bytes(block + 416))
    subprocess.run(["qemu-img", "convert", "-Oqcow2", tmp_path / "disk.raw", tmp_path / "disk.qcow2"], check=True)
    store = open_catalogue(settings | {"owner": "tigon.three.amazon"})
    store.upload("three.node-1", tmp_path / "disk.qcow2")
    *_, (name, snapshot) = ebs_backends[DEFAULT_ACCOUNT_ID]["eu-west-1"].snapshots.items()
    assert sorted(snapshot.blocks) == [3, 4]
    assert (snapshot.blocks[3].block_data + snapshot.blocks[4].block_data).rstrip(b"\0") == data.rstrip(b"\0")
    assert snapshot.volume_size * shops.GIB == 2**30
    assert store.remove_leftovers(for_real=True) == []
    store.delete_image(store.images()["three.node-1"])
    assert (store.images(), name in front.regions["eu-west-1"].snapshots) == ({}, False)


def test_the_snapshot_of_an_upload_that_was_cut_short_is_removed_and_no_other(front, settings):
    store, snapshots = open_catalogue(settings), front.regions["eu-west-1"].snapshots
    ours, theirs = (
        store.api.call("StartSnapshot", "ebs", VolumeSize=1, Tags=[{"Key": "tigon-owner", "Value": owner}])[
            "SnapshotId"
        ]
        for owner in (settings["owner"], "tigon.two.amazon")
    )
    assert (store.remove_leftovers(for_real=False), ours in snapshots) == ([f"snapshot {ours}"], True)
    store.remove_leftovers(for_real=True)
    assert (ours in snapshots, theirs in snapshots) == (False, True)


def test_a_vpc_whose_instances_would_be_dedicated_is_refused(front, settings):
    front.regions["eu-west-1"].create_vpc("10.9.0.0/16", instance_tenancy="dedicated").add_tags({"Name": "apart"})
    with pytest.raises(CloudError, match="dedicated tenancy"):
        open_catalogue(settings | {"network": "apart"}).survey([])


def test_a_data_sets_credentials_can_only_read_it_and_those_for_results_only_write(settings):
    data = {"role": ROLE, "source": "s3://sky/dr1/", "results": "s3://sky/out"}
    allowed = {}
    for direction, given in passes.issue(settings, data).items():
        role = sts_backends[DEFAULT_ACCOUNT_ID]["aws"].get_assumed_role_from_access_key(given["aws_access_key_id"])
        allowed[direction] = {(a, e["Resource"]) for e in json.loads(role.policy)["Statement"] for a in e["Action"]}
    assert allowed == {
        "source": {
            ("s3:GetObject", "arn:aws:s3:::sky/dr1/*"),
            ("s3:ListBucket", "arn:aws:s3:::sky"),
            ("kms:Decrypt", "*"),
        },
        "results": {
            ("s3:PutObject", "arn:aws:s3:::sky/out/*"),
            ("s3:AbortMultipartUpload", "arn:aws:s3:::sky/out/*"),
            ("kms:Decrypt", "*"),
            ("kms:GenerateDataKey", "*"),
        },
    }
