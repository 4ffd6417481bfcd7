import gzip
import io
import struct
import subprocess
import tarfile
from pathlib import Path

import pyrage
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tigon.base.problems import BadInput
from tigon.inventory import backup_files
from tigon.inventory.store import Store
from tigon.slurm import backup_archive
from tigon.slurm.snapshot import saved_at, with_ids_after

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


def unpacked(path, cluster="test", keys=None, passphrase=None):
    (folder := path.parent / "out").mkdir(exist_ok=True)
    backup_files.read(path, cluster, folder, keys or [path.with_name("key")], lambda key: passphrase.encode())
    return {part.name: part.read_bytes() for part in folder.iterdir()}


def ssh_key(path, *options):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", path], check=True)
    return " ".join(path.with_suffix(".pub").read_text().split()[:2])


def written(folder, recipients):
    for name, data in PARTS.items():
        (folder / name).write_bytes(data)
    backup_files.write(folder / "backup.tar.age", "test", {name: folder / name for name in PARTS}, recipients, folder)
    return folder / "backup.tar.age"


@pytest.fixture
def backup(tmp_path):
    return written(tmp_path, [ssh_key(tmp_path / "key")])


def test_a_backup_that_release_0_1_took_of_a_real_controller_opens_with_no_key(tmp_path):
    backup_files.read(Path(__file__).with_name("backup-version-1.tar"), "sample", tmp_path, [], None)
    assert Store(tmp_path).secrets() == {"slurm_key": "a sample's key, which no cluster has ever had"}
    assert Store(tmp_path).hosts()["ctl"].address == "127.0.0.2"
    assert b"INSERT INTO `sample_job_table`" in gzip.decompress((tmp_path / backup_archive.ACCOUNTING).read_bytes())
    assert saved_at(tmp_path / backup_archive.STATE) == pytest.approx(1_798_719_852, abs=30)


def test_it_shows_nothing_to_one_who_has_none_of_its_keys(backup, tmp_path):
    assert not any(word in backup.read_bytes() for word in (b"secrets", b"manifest", b"ustar"))
    ssh_key(tmp_path / "other")
    with pytest.raises(BadInput, match=r"No private key that was found opens .* -e tigon_backup_key=FILE"):
        unpacked(backup, keys=[tmp_path / "other", tmp_path / "key.pub", tmp_path / "absent", tmp_path])


def test_any_one_of_the_operators_keys_opens_it(tmp_path):
    kinds = {
        "plain": [],
        "locked": ["-N", "sesame"],
        "rsa": ["-t", "rsa", "-b", "2048"],
        "locked_pem": ["-t", "rsa", "-b", "2048", "-m", "PEM", "-N", "sesame"],
    }
    publics = [ssh_key(tmp_path / name, *options) for name, options in kinds.items()]
    assert [backup_files.public_key(tmp_path / name) for name in kinds] == publics
    (tmp_path / "age").write_text(f"# a comment\n{(own := pyrage.x25519.Identity.generate())}\n")
    backup = written(tmp_path, [*publics, str(own.to_public())])
    for name in [*kinds, "age"]:
        assert unpacked(backup, keys=[tmp_path / name], passphrase="sesame" if "locked" in name else None) == PARTS
    for unlocked in ("plain", "age"):
        assert unpacked(backup, keys=[tmp_path / "locked", tmp_path / unlocked]) == PARTS
    with pytest.raises(BadInput, match="not the passphrase"):
        unpacked(backup, keys=[tmp_path / "locked"], passphrase="wrong")


def test_version_1_opens_whole_and_nothing_else_in_it_is_written(tmp_path):
    assert unpacked(archive(tmp_path / "one.tar", {"manifest.json": MANIFEST, **PARTS, "../stray": b"x"})) == PARTS
    assert not (tmp_path / "stray").exists()


def test_it_is_private_and_only_for_its_cluster(backup):
    assert backup.stat().st_mode & 0o777 == 0o600
    with pytest.raises(BadInput, match="of the cluster test, and this is other"):
        unpacked(backup, "other")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(st.integers(0, 8000), st.integers(0, 8), st.booleans())
def test_with_any_bit_changed_or_its_end_cut_off_it_is_refused_or_still_whole(backup, place, bit, encrypted):
    whole = backup if encrypted else archive(backup.with_name("clear.tar"), {"manifest.json": MANIFEST, **PARTS})
    data = bytearray(whole.read_bytes())
    data[place:] = b"" if bit == 8 else bytes([data[place] ^ 1 << bit]) + data[place + 1 :]
    (damaged := backup.with_name("damaged.tar")).write_bytes(data)
    try:
        outcome = unpacked(damaged)
    except BadInput as refusal:
        outcome = "nothing was changed" in str(refusal).lower() and PARTS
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


@pytest.mark.parametrize(
    ("last", "unrecorded", "following"), [(0, 0, 50), (49, 0, 50), (70, 0, 71), (70, 900, 971), (67_043_327, 900, 900)]
)
def test_a_restored_controller_gives_no_id_that_a_job_may_have_had(last, unrecorded, following):
    def state(next_id):
        return b"\0\0\0\x11PROTOCOL_VERSION\0" + struct.pack(">HQI", 0x2A00, 1_700_000_000, next_id) + b"jobs"

    assert with_ids_after(state(50), last, unrecorded) == state(following)
