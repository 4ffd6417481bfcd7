import dataclasses
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.site.overhead import least_share
from tigon.slurm import server_jobs
from tigon.slurm.server_jobs import Room
from tigon.vm.nova import hook, offer, records, settings

SERVER = str(uuid.UUID(int=7))
ASKED = {"id": SERVER, "name": "web", "user": "Ada", "domain": "campus", "project": "p", "cpus": 2, "memory": 4096}
SETTINGS = settings.Settings("n0", [], "hv", False, False, "z", "campus", {"Ada": "ada"}, {}, 600, 60, 60)


def options(own=SETTINGS, **server):
    return settings.job_options(own, ASKED | {"time": None} | server)


def test_a_name_from_another_domain_is_not_the_clusters_user():
    assert settings.login(SETTINGS, ASKED) == "ada"
    with pytest.raises(BadInput, match="domain campus"):
        settings.login(SETTINGS, ASKED | {"domain": "guests"})


@pytest.mark.parametrize(
    ("time", "limit"), [(None, "600"), (" 2H ", "120"), ("1-00:00:00", "1440"), ("unlimited", "UNLIMITED")]
)
def test_a_server_may_name_its_time(time, limit):
    assert f"--time={limit}" in options(time=time)


def test_a_pool_of_whole_nodes_gives_a_server_its_node():
    assert "--exclusive" in options(dataclasses.replace(SETTINGS, whole_node=True))
    assert "--exclusive" not in options()


@st.composite
def rooms(draw):
    return Room(16, 65536, draw(st.integers(0, 16)), draw(st.integers(0, 65536)), draw(st.booleans()))


@given(st.lists(rooms(), min_size=1, max_size=5), st.integers(1, 16), st.integers(64, 60000), st.booleans())
def test_every_server_has_a_host_and_only_the_roomiest_take_one_that_must_wait(listed, cpus, ram, emulated):
    named, takers = {f"n{number}": room for number, room in enumerate(listed)}, []
    for node, room in named.items():
        stock = offer.offer(dataclasses.replace(SETTINGS, node=node, emulated=emulated), named)
        sizes = zip((stock["VCPU"], stock["MEMORY_MB"]), (cpus, ram), strict=True)
        takers += [room] * all(size <= kind["max_unit"] and not kind["reserved"] for kind, size in sizes)
    assert takers
    usable = [min(room.free_cpus / 16, room.free_memory / 65536) for room in listed if room.usable]
    for room in takers if usable else ():
        fits = cpus <= room.free_cpus and least_share(cpus, ram, emulated) <= room.free_memory
        assert room.usable
        assert fits or min(room.free_cpus / 16, room.free_memory / 65536) == max(usable)


def test_a_host_stays_open_while_slurm_does_not_answer():
    assert [set(kind) for kind in offer.offer(SETTINGS, {}).values()] == [{"allocation_ratio"}] * 2


def test_a_drained_node_has_no_room(monkeypatch):
    shown = "n1|1/3/0/4|2048|548|mixed\nn2|0/0/4/4|2048|0|idle+drain\n"
    monkeypatch.setattr(server_jobs, "run", lambda *_, **__: shown)
    assert server_jobs.rooms(["n1", "n2"]) == {"n1": (4, 2048, 3, 1500, True), "n2": (4, 2048, 0, 2048, False)}


@pytest.fixture
def node(tmp_path, monkeypatch):
    """One with cgroup v2, where the keeper of job 12 is process 40."""
    for module, name in ((records, "FOLDER"), (records, "PROCESSES"), (records, "CGROUPS"), (hook, "PIDS")):
        (tmp_path / name).mkdir()
        monkeypatch.setattr(module, name, tmp_path / name)
    task = "system.slice/slurmstepd.scope/job_12/step_batch/user/task_0"
    (records.PROCESSES / "40").mkdir()
    (records.PROCESSES / "40/cgroup").write_text(f"0::/{task}\n")
    (records.CGROUPS / task).mkdir(parents=True)
    (hook.PIDS / "instance-1.pid").write_text("41")
    return records.CGROUPS / task / "cgroup.procs"


DOMAIN = f"<domain><uuid>{SERVER}</uuid></domain>"


def test_a_guest_joins_its_jobs_cgroup(node):
    records.Record(SERVER, 12, 2001, [1, 1], keeper=40).save()
    hook.hook("instance-1", "started", DOMAIN)
    assert (node.read_text(), records.find(SERVER).qemu) == ("41", 41)


@pytest.mark.parametrize(("job", "keeper"), [(12, None), (12, 39), (1, 40)])
def test_no_guest_starts_in_a_job_that_waits_has_ended_or_is_anothers(node, job, keeper):
    records.Record(SERVER, job, 2001, [1, 1], keeper).save()
    with pytest.raises(Failed, match="only in a Slurm job"):
        hook.hook("instance-1", "prepare", DOMAIN)
