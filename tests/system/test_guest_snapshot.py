import time

import pytest

pytestmark = pytest.mark.system


def test_a_guest_goes_on_from_its_snapshot_with_the_right_time(tigon, write_inventory, tmp_path):
    site = write_inventory(tmp_path / "site", groups={"cpu": ["n1"]}, lab={"only": True, "virtual": ["n1"]})

    def lab(verb, *arguments):
        return tigon("lab", verb, "-i", site, *arguments)

    look = "cat /proc/sys/kernel/random/boot_id /dev/shm/mark /var/tmp/mark"
    try:
        lab("up")
        before = lab("ssh", "n1", f"echo memory >/dev/shm/mark; echo disk >/var/tmp/mark; {look}")
        lab("save", "booted")
        lab("ssh", "n1", "rm /dev/shm/mark /var/tmp/mark; sleep 15")
        lab("restore", "booted")
        assert lab("ssh", "n1", look) == before
        began = time.time()
        assert began - 3 < int(lab("ssh", "n1", "date +%s")) < time.time() + 3
    finally:
        lab("down")
        for name in tigon("lab", "status", "--json", "-i", site)["snapshots"]:
            lab("forget", name)
