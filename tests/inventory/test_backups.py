import io
import struct
import tarfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tigon.inventory import backups
from tigon.site.problems import BadInput
from tigon.slurm.snapshot import with_ids_after

PARTS = {"state.tar.gz": b"state", "accounting.sql.gz": b"accounting", "secrets.json": b"secrets"}
# Version 1, as users have it on disk.
MANIFEST = b"""{
 "version": 1,
 "cluster": "test",
 "taken": "2026-12-26 06:52:18 UTC",
 "sha256": {
  "state.tar.gz": "4ba69735ca53765ed6a709edb56c6ea236b7193a3b29a6b390c346f0f4340e4e",
  "accounting.sql.gz": "2a31aefa266db9cca794ee878f884a57bf190075ae0ed167b65b43e558b596ab",
  "secrets.json": "20e8cdb5b4093e18eb565f0a0c148e44da1f0b8c5447f27c47881675bfa86c10"
 },
 "seal": "74f9ec3b1100a2d0a70dddcda314672a8d2d814f932ce15c1831e0b1c0433592"
}"""


def archive(path, members):
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            (entry := tarfile.TarInfo(name)).size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return path


def unpacked(path, cluster="test"):
    (folder := path.parent / "out").mkdir(exist_ok=True)
    backups.unpack(path, cluster, folder)
    return {part.name: part.read_bytes() for part in folder.iterdir()}


@pytest.fixture
def backup(tmp_path):
    for name, data in PARTS.items():
        (tmp_path / name).write_bytes(data)
    backups.write(tmp_path / "backup.tar", "test", {name: tmp_path / name for name in PARTS})
    return tmp_path / "backup.tar"


def test_version_1_opens_whole_and_nothing_else_in_it_is_written(tmp_path):
    assert unpacked(archive(tmp_path / "one.tar", {"manifest.json": MANIFEST, **PARTS, "../stray": b"x"})) == PARTS
    assert not (tmp_path / "stray").exists()


def test_it_is_private_and_only_for_its_cluster(backup):
    assert backup.stat().st_mode & 0o777 == 0o600
    with pytest.raises(BadInput, match="of the cluster test, and this is other"):
        unpacked(backup, "other")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.integers(0, 8000), st.integers(0, 8))
def test_with_any_bit_changed_or_its_end_cut_off_it_is_refused_or_still_whole(backup, place, bit):
    data = bytearray(backup.read_bytes())
    data[place:] = b"" if bit == 8 else bytes([data[place] ^ 1 << bit]) + data[place + 1 :]
    (damaged := backup.with_name("damaged.tar")).write_bytes(data)
    try:
        outcome = unpacked(damaged)
    except BadInput as refusal:
        outcome = "is damaged" in str(refusal) and PARTS
    assert outcome == PARTS


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"manifest.json": MANIFEST, **PARTS, "secrets.json": b"secretz"}, "its secrets.json has changed"),
        ({"manifest.json": MANIFEST.replace(b"secrets.json", b"secretz.json"), **PARTS}, "its manifest has changed"),
        ({"manifest.json": MANIFEST, "state.tar.gz": b"state"}, "cut short"),
        ({"manifest.json": b"[]"}, "no backup of Tigon's"),
        ({"notes.txt": b""}, "no backup of Tigon's"),
    ],
)
def test_damage_is_named(tmp_path, members, words):
    with pytest.raises(BadInput, match=words):
        unpacked(archive(tmp_path / "damaged.tar", members))


@pytest.mark.parametrize(("last", "following"), [(0, 50), (49, 50), (70, 71)])
def test_a_restored_controller_gives_no_id_that_the_database_has(last, following):
    def state(next_id):
        return b"\0\0\0\x11PROTOCOL_VERSION\0" + struct.pack(">HQI", 0x2A00, 1_700_000_000, next_id) + b"jobs"

    assert with_ids_after(state(50), last) == state(following)
