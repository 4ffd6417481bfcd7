import os
import subprocess
import sys
from pathlib import Path

import pytest

from tigon.base.share import cache
from tigon.lab import processes
from tigon.lab.layout import LABS, find, lab_id

pytestmark = [pytest.mark.system, pytest.mark.quick]


def traces(inventory):
    """All that this inventory's lab could leave on the machine."""
    everything = [
        *map(str, [*Path("/run/netns").glob("*"), *LABS.glob("*"), *cache().glob("in-use/*")]),
        *(path for path, _, _ in os.walk("/sys/fs/cgroup")),
        *Path("/proc/self/mounts").read_text().splitlines(),
        *subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout.splitlines(),
    ]
    return [each for each in everything if lab_id(inventory) in each], sorted(Path("/sys/class/net").iterdir())


@pytest.fixture
def small(tigon, write_inventory, tmp_path):
    made = []

    def make(name):
        made.append(write_inventory(tmp_path / name, groups={"cpu": ["n1"]}, lab={"only": True}))
        return made[-1]

    yield make
    for inventory in made:
        tigon("lab", "down", "-i", inventory)


def test_two_labs_with_the_same_names_and_addresses_do_not_meet(tigon, small):
    first, second = small("first"), small("with a space")
    for inventory in (first, second):
        tigon("lab", "up", "-i", inventory)
    statuses = [tigon("lab", "status", "--json", "-i", inventory) for inventory in (first, second)]
    assert statuses[0]["hosts"] == statuses[1]["hosts"]
    assert str(second) in statuses[0]["other_labs"]
    tigon("lab", "ssh", "-i", first, "n1", "touch /home/mark")
    tigon("lab", "ssh", "-i", first, "mgmt", "test -e /home/mark")
    tigon("lab", "down", "-i", first)
    tigon("lab", "ssh", "-i", second, "mgmt", "test ! -e /home/mark")


def test_a_host_has_no_way_out_and_cannot_change_this_machine(tigon, small):
    tigon("lab", "up", "-i", inventory := small("site"))
    routes = tigon("lab", "ssh", "-i", inventory, "n1", "cat /proc/net/route").splitlines()[1:]
    assert [route.split()[1] for route in routes] == ["0000D50A"]
    allowed = int(tigon("lab", "ssh", "-i", inventory, "n1", "grep CapBnd /proc/1/status").split()[1], 16)
    assert not allowed & (1 << 25 | 1 << 16)  # setting the clock, and loading modules
    tigon("lab", "ssh", "-i", inventory, "n1", "test ! -w /proc/sys/vm/swappiness")


def test_a_crashed_lab_is_refused_then_resumed_and_down_leaves_nothing(tigon, ansible, small):
    before = traces(inventory := small("site"))
    tigon("lab", "up", "-i", inventory)
    tigon("lab", "ssh", "-i", inventory, "n1", "touch /kept")
    assert traces(inventory) != before

    def crash():
        lab = find(lab_id(inventory))
        folders = lab.cgroups or [path for path, _, _ in os.walk("/sys/fs/cgroup") if path.endswith(f"{lab.id}.slice")]
        while victims := processes.members(list(map(Path, folders))):
            subprocess.run([*["sudo"] * bool(os.getuid()), "kill", "-9", *map(str, victims)], capture_output=True)

    crash()
    assert not tigon("lab", "status", "--json", "-i", inventory)["up"]
    assert "lab has stopped" in ansible("playbook", "-i", inventory, "site.yml", status=2)
    tigon("lab", "up", "-i", inventory)
    tigon("lab", "ssh", "-i", inventory, "n1", "test -e /kept")
    crash()
    (inventory / "hosts.yml").write_text("broken: [")
    tigon("lab", "down", "-i", inventory)
    assert traces(inventory) == before
    assert not (inventory / ".tigon").exists()


def test_down_cleans_up_after_an_up_that_was_killed_halfway(tigon, small):
    before = traces(inventory := small("site"))
    command = [sys.executable, "-m", "tigon", "lab", "up", "-i", inventory]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as up:
        assert any(line.startswith("Starting n1") for line in up.stderr)
        up.kill()
    assert traces(inventory) != before
    tigon("lab", "down", "-i", inventory)
    assert traces(inventory) == before


def test_a_snapshot_brings_back_the_disks_and_keys_even_after_down(tigon, small):
    tigon("lab", "up", "-i", inventory := small("site"))
    tigon("lab", "ssh", "-i", inventory, "n1", "touch /kept /home/kept; rm -r /usr/share/doc; mkdir /usr/share/doc")
    assert "no name for a snapshot" in tigon("lab", "save", "../up", "-i", inventory, status=2)
    tigon("lab", "save", "first", "-i", inventory)
    try:
        tigon("lab", "ssh", "-i", inventory, "n1", "rm /kept /home/kept; touch /later")
        assert 'Did you mean "first"' in tigon("lab", "restore", "frist", "-i", inventory, status=2)
        tigon("lab", "ssh", "-i", inventory, "n1", "test -e /later")
        tigon("lab", "down", "-i", inventory)
        tigon("lab", "restore", "first", "-i", inventory)
        look = "ls -d /kept /home/kept /later /usr/share/doc/* 2>/dev/null; true"
        assert tigon("lab", "ssh", "-i", inventory, "n1", look).split() == ["/home/kept", "/kept"]
    finally:
        tigon("lab", "forget", "first", "-i", inventory)
    assert tigon("lab", "status", "--json", "-i", inventory)["snapshots"] == []
