import json

import pytest

from tigon.host.work import Work
from tigon.slurm.companions import Companions

OLD = {
    "etc/cluster.json": {"version": 1, "pools": {"rc": 1}, "failover": None},
    "etc/cloud/plan.json": "old",
    "etc/cloud/kits/rc.json": "old",
    "images.json": {"pools": "old", "roll": None},
}
NEW = {
    "etc/cluster.json": {"version": 1, "pools": {"gpu": 1}, "failover": None},
    "etc/cloud/plan.json": "new",
    "etc/cloud/kits/gpu.json": "new",
    "images.json": {"pools": "new", "roll": None},
}


@pytest.fixture
def companions(tmp_path):
    (tmp_path / "slurm.conf").write_text("good")
    put(tmp_path, OLD)
    return Companions(tmp_path / "slurm.conf", tmp_path / "etc", tmp_path / "images.json", tmp_path / "copy")


def put(root, files):
    for name in {*OLD, *NEW}:
        (root / name).unlink(missing_ok=True)
    for name, value in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(value))


def held(root):
    return {name: json.loads((root / name).read_text()) for name in {*OLD, *NEW} if (root / name).exists()}


def test_what_goes_back_is_what_slurm_last_accepted_and_not_what_a_killed_run_wrote(companions, tmp_path):
    for _ in ("killed", "refused"):
        companions.keep()
        put(tmp_path, NEW)
    companions.put_back(Work(check=False), with_kits=True)
    assert held(tmp_path) == OLD


def test_a_copy_from_before_an_accepted_change_is_not_used(companions, tmp_path):
    companions.keep()
    put(tmp_path, NEW)
    companions.good.write_text("accepted, and then the run was killed")
    companions.keep()
    companions.put_back(Work(check=False), with_kits=True)
    assert held(tmp_path) == NEW


def test_new_keys_a_new_share_and_what_newer_programs_read_stay(companions, tmp_path):
    companions.keep()
    later = {"failover": {"folder": "/share"}, "added": True}
    put(tmp_path, NEW | {"etc/cluster.json": NEW["etc/cluster.json"] | later})
    companions.put_back(Work(check=False), with_kits=False)
    assert held(tmp_path)["etc/cluster.json"] == OLD["etc/cluster.json"] | later
    assert (held(tmp_path)["etc/cloud/kits/gpu.json"], held(tmp_path)["etc/cloud/plan.json"]) == ("new", "old")
