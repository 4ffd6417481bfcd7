import base64
import hashlib
import os

import pytest

from tigon.base.errors import Failed
from tigon.host import files
from tigon.host.work import Work


def ensure(path, text="", check=False, prune=(), **options):
    data = text.encode()
    entry = {"path": str(path), "state": "file", "owner": os.getuid(), "group": os.getgid(), **options}
    entry |= {"data": base64.b64encode(data).decode(), "sha256": hashlib.sha256(data).hexdigest()}
    files.ensure([entry], prune, work := Work(check))
    return work


def test_a_block_comes_changes_and_goes_and_the_sites_lines_stay(tmp_path):
    (path := tmp_path / "fstab").write_bytes(b"theirs \xff")
    path.chmod(0o640)
    for lines in ("one\n", "two \\1\n"):
        assert ensure(path, lines, state="block").changes
        assert not ensure(path, lines, state="block").changes
    assert path.read_bytes().splitlines()[::2] == [b"theirs \xff", b"two \\1"]
    ensure(path, "", state="block")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"theirs \xff\n", 0o640)


def test_a_refused_file_leaves_the_old_one_and_no_draft(tmp_path):
    (path := tmp_path / "conf").write_text("good\n")
    with pytest.raises(Failed, match="was refused"):
        ensure(path, "bad\n", validate=["grep", "good", "%s"])
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "good\n")]


def test_check_mode_gives_the_diff_and_writes_nothing(tmp_path):
    assert ensure(tmp_path / "a/b", "new\n", check=True).diffs[0]["after"] == "new\n"
    assert list(tmp_path.iterdir()) == []


def test_a_secret_has_no_diff(tmp_path):
    work = ensure(tmp_path / "key", "s3cret", secret="key", mode="0600")
    assert (work.diffs, (tmp_path / "key").stat().st_mode & 0o777) == ([], 0o600)


def test_only_unlisted_files_are_pruned(tmp_path):
    for name in ("site-1", "site-2", "other"):
        (tmp_path / name).touch()
    ensure(tmp_path / "site-1", prune=[f"{tmp_path}/site-*"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "site-1"]


def test_a_home_that_its_owner_replaced_with_a_link_is_not_followed(tmp_path):
    (target := tmp_path / "elsewhere").mkdir(0o755)
    (tmp_path / "home").symlink_to(target)
    assert not ensure(tmp_path / "home", state="directory", once=True, mode="0700").changes
    assert target.stat().st_mode & 0o777 == 0o755
