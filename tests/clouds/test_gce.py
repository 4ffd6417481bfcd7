import contextlib
import io
import subprocess
import tarfile
from dataclasses import replace

import pytest
from cloud_contract import Rig, SellerContract
from sellers import google_stand_in

from tigon.clouds.gce.api import cause_of
from tigon.clouds.kinds import connect, open_catalogue
from tigon.clouds.protocol import Cause, CloudError, Order, PartlyAnswered, Purchase, State

ZONES = ("europe-west4-a", "europe-west4-b")


@pytest.fixture(scope="module")
def served():
    with google_stand_in() as both:
        yield both


@pytest.fixture
def fake(served, monkeypatch):
    monkeypatch.setattr("random.random", lambda: 0)  # the SDK's back-off
    fake = served[0]
    fake.faults, fake.error, fake.room = [], None, None
    yield fake
    assert fake.faults == []


@pytest.fixture
def settings(served, fake):
    if "placing" not in served[1]:
        served[1]["placing"] = open_catalogue(served[1]).survey([])["placing"]
    return served[1]


@pytest.fixture
def rig(fake, settings, dead_port):
    @contextlib.contextmanager
    def failing(code):
        fake.error = code
        yield
        fake.error = None

    cloud, other = connect(settings), connect(settings | {"owner": "tigon.two.google"})
    fake.images |= {each.api.image_id("node"): {} for each in (cloud, other)}
    return Rig(
        cloud,
        other,
        connect(settings | {"credentials": settings["credentials"] | {"endpoint": f"http://127.0.0.1:{dead_port}"}}),
        Order("", "", "4cpu-16384m", "node", "#!/bin/sh", purchase=Purchase("n2-standard-4", ZONES[1], True)),
        lambda server: fake.instances[tuple(server.split("/"))].update(status="TERMINATED"),
        lambda: failing("ZONE_RESOURCE_POOL_EXHAUSTED"),
        lambda: failing("QUOTA_EXCEEDED"),
        (),
    )


class TestGce(SellerContract):
    @staticmethod
    def unlisted(rig):
        return contextlib.nullcontext()  # until its operation has been asked about twice

    @pytest.mark.parametrize("kind", ["e2-standard-4", "n4-standard-4", "g2-standard-4", "h3-standard-88"])
    @pytest.mark.parametrize("spot", [True, False])
    def test_every_series_is_sold_both_ways_with_a_disk_that_costs_only_its_size(self, rig, fake, kind, spot):
        made = rig.cloud.create(replace(rig.order, launch=f"{kind}{spot:d}", purchase=Purchase(kind, ZONES[0], spot)))
        rig.until(made, State.RUNNING)
        assert fake.made[made.partition("/")[2]]["billed_iops"] == 0

    def test_a_zone_that_does_not_answer_is_not_empty_and_hides_no_other(self, rig, fake):
        there, _ = rig.create()
        here = rig.cloud.create(replace(rig.order, launch="here", purchase=Purchase("n2-standard-4", ZONES[0], True)))
        rig.until(here, State.RUNNING)
        fake.silent_zones = {ZONES[1]}
        with pytest.raises(PartlyAnswered, match="europe-west4-b did not answer") as partly:
            rig.cloud.servers()
        with pytest.raises(CloudError) as refusal:
            rig.create()
        fake.silent_zones = {"us-east1-b"}
        assert {server.id: server.state for server in partly.value.found} == {here: State.RUNNING, there: State.UNKNOWN}
        assert refusal.value.cause is Cause.CAPACITY
        rig.until(there, State.RUNNING)
        assert len(rig.cloud.servers()) == 2
        fake.silent_zones = set()

    def test_a_failure_that_only_the_operation_tells_is_known_after_a_restart(self, rig, settings, tmp_path):
        settings = settings | {"pending": tmp_path / "pending.json"}
        with rig.no_quota():
            made, _ = rig.create(connect(settings))
            assert rig.until(made, State.FAILED, connect(settings)).cause is Cause.QUOTA

    def test_an_evicted_instance_is_deleted_and_not_only_stopped(self, rig, fake):
        made, _ = rig.create()
        rig.until(made, State.RUNNING)
        assert fake.instances[tuple(made.split("/"))]["scheduling"]["instanceTerminationAction"] == "DELETE"

    def test_only_the_part_of_a_batch_that_has_no_room_fails(self, rig, fake):
        fake.room = 2
        made = rig.cloud.buy(self.batch(rig, 3))
        assert rig.until(made[2], State.FAILED).cause is Cause.CAPACITY
        states = {server.id: server.state for server in rig.cloud.servers()}
        assert [states[each] for each in made] == [State.RUNNING, State.RUNNING, State.FAILED]

    def test_throttling_is_waited_out_and_is_never_taken_for_a_refusal(self, rig, fake):
        fake.throttles = 2
        assert rig.cloud.servers() == []
        fake.throttles = 3
        with pytest.raises(CloudError, match="rateLimitExceeded") as failure:
            rig.cloud.servers()
        assert failure.value.cause is Cause.UNANSWERED


def test_the_fake_notices_what_the_description_does_not_allow(fake):
    wrong = {"count": 1, "instanceProperties": {"scheduling": {"provisioningModel": "CHEAP"}, "size": "large"}}
    assert list(fake.apis[0].faults(wrong, {"$ref": "BulkInsertInstanceResource"}, "it")) == [
        "it.count is no string",
        "it.instanceProperties.scheduling.provisioningModel cannot be CHEAP",
        "it.instanceProperties has no size",
    ]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", Cause.CAPACITY),
        ("VM_MIN_COUNT_NOT_REACHED", Cause.CAPACITY),
        ("quotaExceeded", Cause.QUOTA),
        ("userRateLimitExceeded", Cause.UNANSWERED),
        ("forbidden", None),
    ],
)
def test_errors_are_classified(code, cause):
    assert cause_of(code) is cause


def test_types_are_known_by_zone_and_those_with_arm_are_left_out(settings):
    found = open_catalogue(settings).survey(["n2-standard-4", "t2d-standard-4", "t2a-standard-4"])
    assert {name: size["threads_per_core"] for name, size in found["flavours"].items()} == {
        "n2-standard-4": 2,
        "t2d-standard-4": 1,
    }
    assert (found["zones"]["t2d-standard-4"], found["subnets"]) == ([ZONES[1]], ["10.8.0.0/20"])
    with pytest.raises(CloudError, match="europe-west4 has no subnetwork other"):
        open_catalogue(settings | {"network": "other"}).survey([])


@pytest.mark.system
@pytest.mark.quick
def test_an_image_arrives_as_the_archive_that_google_wants_and_leaves_nothing_in_the_bucket(fake, settings, tmp_path):
    (tmp_path / "disk.raw").write_bytes(b"boot" * 1024)
    subprocess.run(["qemu-img", "convert", "-Oqcow2", tmp_path / "disk.raw", tmp_path / "disk.qcow2"], check=True)
    (store := open_catalogue(settings)).upload("one.node-1", tmp_path / "disk.qcow2")
    with tarfile.open(fileobj=io.BytesIO(fake.uploaded)) as archive:
        assert [(member.name, member.size) for member in archive] == [("disk.raw", 2**30)]
        assert archive.extractfile("disk.raw").read(4100) == b"boot" * 1024 + bytes(4)
    assert (list(store.images()), fake.objects) == (["one.node-1"], {})
    store.delete_image(store.images()["one.node-1"])
    assert store.images() == {}


def test_what_an_interrupted_upload_has_left_is_removed_and_no_other_clusters(fake, settings):
    store = open_catalogue(settings)
    fake.objects = dict.fromkeys([f"{store.api.owner}.tigon-1.tar.gz", "tigon-two-google-1.tigon-2.tar.gz"], b"")
    fake.images["tigon-1"] = {"name": "tigon-1", "status": "FAILED", "labels": {"tigon-owner": store.api.owner}}
    assert len(store.remove_leftovers(for_real=False)) == len(store.remove_leftovers(for_real=True)) == 2
    assert (list(fake.objects), "tigon-1" in fake.images) == (["tigon-two-google-1.tigon-2.tar.gz"], False)
    fake.objects = {}
