import concurrent.futures
import os
import subprocess
import sys

import pytest

from tigon.vm import cache

MIB = 2**20


def script(text, *words):
    return [
        sys.executable,
        "-c",
        f"import sys, time; from pathlib import Path; from tigon.vm import cache; {text}",
        *words,
    ]


def made(folder, name, used):
    """By another process, since an entry is held for as long as its maker lives."""
    fill = "cache.ensure(Path(sys.argv[1]), lambda draft: (draft / 'data').write_bytes(b'x' * 2**20))"
    subprocess.run(script(fill, folder / name), check=True)
    os.utime(folder / name / "used", (used, used))
    return folder / name


def test_an_entry_that_many_want_at_once_is_made_once(tmp_path):
    make = "cache.ensure(Path(sys.argv[1]), lambda draft: (time.sleep(0.3), print('made')))"
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        outputs = pool.map(subprocess.check_output, [script(make, tmp_path / "entry")] * 6)
    assert b"".join(outputs) == b"made\n"


def test_an_entry_whose_making_fails_is_not_there(tmp_path):
    with pytest.raises(ZeroDivisionError):
        cache.ensure(tmp_path / "entry", lambda draft: (draft / "half").touch() or 1 / 0)
    assert (cache.hold(tmp_path / "entry"), [path for path in tmp_path.iterdir() if path.is_dir()]) == (False, [])


def test_the_oldest_go_first_and_what_a_vm_stands_on_stays(tmp_path):
    held, _, kept, _, newest = (made(tmp_path, f"entry{age}", age) for age in range(1, 6))
    (tmp_path / ".killed.draft").mkdir()
    hold = "print(cache.hold(Path(sys.argv[1])), flush=True); sys.stdin.read()"
    with subprocess.Popen(script(hold, held), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as vm:
        assert vm.stdout.readline() == b"True\n"
        os.utime(held / "used", (1, 1))
        cache.trim(tmp_path, 3 * MIB + MIB // 2, {kept})
    assert {path for path in tmp_path.iterdir() if path.is_dir()} == {held, kept, newest}
