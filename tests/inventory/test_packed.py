import gzip

import pytest

from tigon.inventory import packed


@pytest.mark.parametrize(("name", "data"), [("jobs.gz", b"a|b\n"), ("jobs.txt", gzip.compress(b"a|b\n", mtime=0))])
def test_a_file_is_read_by_what_it_holds_whatever_it_is_called(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with packed.opened(tmp_path / name) as file:
        assert list(packed.blocks(file, 100)) == [b"a|b\n"]
