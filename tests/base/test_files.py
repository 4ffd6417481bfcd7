import pytest

from tigon.base.files import locked, replacing, write


def test_a_write_that_fails_leaves_the_former_file_and_no_draft(tmp_path):
    write(path := tmp_path / "ledger", "before", 0o640)

    def fail():
        with replacing(path) as draft:
            draft.write(b"half")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fail()
    assert (path.read_text(), path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == ("before", 0o640, [path])


def test_a_draft_is_private_whatever_mode_the_file_is_to_have(tmp_path):
    with replacing(tmp_path / "file", 0o644):
        assert [draft.stat().st_mode & 0o777 for draft in tmp_path.iterdir()] == [0o600]


def test_a_link_in_a_files_place_is_replaced_and_not_followed(tmp_path):
    (tmp_path / "target").write_text("kept")
    (tmp_path / "file").symlink_to("target")
    write(tmp_path / "file", "new")
    assert ((tmp_path / "target").read_text(), (tmp_path / "file").read_text()) == ("kept", "new")


@pytest.mark.parametrize("name", ["lock", "."])
def test_a_lock_has_one_holder_at_a_time(tmp_path, name):
    with locked(tmp_path / name), pytest.raises(BlockingIOError), locked(tmp_path / name, wait=False):
        pass
    with locked(tmp_path / name, wait=False):
        pass
