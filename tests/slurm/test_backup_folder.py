import hashlib
import io
import shutil
import subprocess

import pytest

from tigon.slurm import backup_folder
from tigon.slurm.backup_timer import Record, is_due

MIB = 2**20


def send(folder, day, data=b"backup", keep=3, sha256=None):
    path = folder / f"test-202701{day:02}T000000Z.tar.age"
    backup_folder.receive(io.BytesIO(data), path, sha256 or hashlib.sha256(data).hexdigest(), keep)


def days(folder):
    return [int(path.name[11:13]) for path in sorted(folder.glob("*.age"))]


@pytest.fixture
def small_disk(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)


def test_old_ones_go_only_for_one_that_is_verified_and_other_files_never(tmp_path):
    (tmp_path / "test-20260101T000000Z.tar").touch()
    for day in range(1, 6):
        send(tmp_path, day)
    with pytest.raises(OSError, match="differs from the backup"):
        send(tmp_path, 6, keep=1, sha256="0" * 64)
    assert days(tmp_path) == [3, 4, 5]
    assert len(list(tmp_path.iterdir())) == 4


def test_the_new_one_stays_although_the_clock_has_gone_back(tmp_path):
    for day in (20, 21, 22, 1):
        send(tmp_path, day)
    assert days(tmp_path) == [1, 21, 22]


@pytest.mark.system
@pytest.mark.quick
def test_they_never_fill_their_disk(small_disk):
    for day in range(1, 29):
        send(small_disk, day, bytes(MIB), keep=1000)
    assert days(small_disk) == [25, 26, 27, 28]
    with pytest.raises(OSError, match="too little space"):
        send(small_disk, 29, bytes(34 * MIB))
    assert days(small_disk) == [25, 26, 27, 28]
    assert shutil.disk_usage(small_disk).free == 36 * MIB


@pytest.mark.parametrize(
    ("hours", "made_from", "due"), [(1, "same", False), (23.9, "same", True), (1, "new keys", True), (-5, "same", True)]
)
def test_one_is_due_each_day_and_after_new_keys(hours, made_from, due):
    assert is_due(Record(at=1e9, made_from="same"), 86400, made_from, 1e9 + hours * 3600) == due
