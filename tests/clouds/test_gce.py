import contextlib
import io
import subprocess
import tarfile
import threading

import pytest
from cloud_contract import Rig, SellerContract
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from fake_gce import ZONES, FakeGce
from werkzeug.serving import make_server

from tigon.clouds.gce.api import cause_of
from tigon.clouds.kinds import connect, shop
from tigon.clouds.protocol import Cause, CloudError, Order, Purchase, State


@pytest.fixture(scope="module")
def served():
    server = make_server("127.0.0.1", 0, fake := FakeGce(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    endpoint = f"http://127.0.0.1:{server.port}"
    key = {"project_id": "laboratory", "client_email": "tigon@lab.test", "private_key": pem.decode()}
    yield (
        fake,
        {
            **{"kind": "gce", "owner": "tigon.one_1.Google", "region": "europe-west4", "network": "research"},
            **{"groups": ["slurm"], "disk_gib": 20, "answer_seconds": 60, "bucket": "images"},
            "credentials": {"key": key | {"token_uri": f"{endpoint}/token"}, "endpoint": endpoint},
        },
    )
    server.shutdown()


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
        served[1]["placing"] = shop(served[1]).survey([])["placing"]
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
    found = shop(settings).survey(["n2-standard-4", "t2d-standard-4", "t2a-standard-4"])
    assert {name: size["threads_per_core"] for name, size in found["flavours"].items()} == {
        "n2-standard-4": 2,
        "t2d-standard-4": 1,
    }
    assert (found["zones"]["t2d-standard-4"], found["subnets"]) == ([ZONES[1]], ["10.8.0.0/20"])
    with pytest.raises(CloudError, match="europe-west4 has no subnetwork other"):
        shop(settings | {"network": "other"}).survey([])


@pytest.mark.system
def test_an_image_arrives_as_the_archive_that_google_wants_and_leaves_nothing_in_the_bucket(fake, settings, tmp_path):
    (tmp_path / "disk.raw").write_bytes(b"boot" * 1024)
    subprocess.run(["qemu-img", "convert", "-Oqcow2", tmp_path / "disk.raw", tmp_path / "disk.qcow2"], check=True)
    (store := shop(settings)).upload("one.node-1", tmp_path / "disk.qcow2")
    with tarfile.open(fileobj=io.BytesIO(fake.uploaded)) as archive:
        assert [(member.name, member.size) for member in archive] == [("disk.raw", 2**30)]
        assert archive.extractfile("disk.raw").read(4100) == b"boot" * 1024 + bytes(4)
    assert (list(store.images()), fake.objects) == (["one.node-1"], {})
    store.delete_image(store.images()["one.node-1"])
    assert store.images() == {}
