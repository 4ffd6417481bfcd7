"""What comes from a user's image, or out of a guest, may be anything."""

import ast
import io
import socket
import struct
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.errors import Failed
from tigon.host.disks import header
from tigon.vm import guest_setup, outbound, seed, staging
from tigon.vm.guest import srun, wire
from tigon.vm.link import Link


def archive(*members):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        for name, kind, value in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o6777
            member.size, member.linkname = (len(value), "") if kind == tarfile.REGTYPE else (0, value)
            tar.addfile(member, io.BytesIO(value.encode()))
    return io.BytesIO(data.getvalue())


def test_nothing_from_a_guest_lands_outside_the_folder(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (victim := outside / "victim").write_text("mine")
    (folder := tmp_path / "out").mkdir()
    (folder / "soft").symlink_to(victim)
    (folder / "hard").hardlink_to(victim)
    members = [
        *((name, tarfile.REGTYPE, "theirs") for name in ("../outside/victim", str(victim), "soft", "hard")),
        ("way", tarfile.SYMTYPE, str(outside)),
        ("way/victim", tarfile.REGTYPE, "theirs"),
        ("twin", tarfile.LNKTYPE, str(victim)),
        ("device", tarfile.CHRTYPE, ""),
    ]
    assert staging.unpack(archive(*members), folder) == ["../outside/victim", str(victim), "way", "twin", "device"]
    assert ([path.name for path in outside.iterdir()], victim.read_text()) == (["victim"], "mine")
    assert {path.stat().st_mode & 0o6000 for path in folder.rglob("*")} == {0}
    (folder / "door").symlink_to(outside)
    with pytest.raises(Failed, match="cannot be written"):
        staging.unpack(archive(("door/victim", tarfile.REGTYPE, "theirs")), folder)
    assert victim.read_text() == "mine"


def test_a_file_that_is_cut_short_does_not_replace_a_whole_one(tmp_path):
    (tmp_path / "result").write_text("whole")
    with pytest.raises(Failed):
        staging.unpack(io.BytesIO(archive(("result", tarfile.REGTYPE, "x" * 9000)).read(4000)), tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("result", "whole")]


def test_a_header_cannot_fill_the_hosts_memory(tmp_path):
    member = tarfile.TarInfo("long")
    member.type, member.size = tarfile.GNUTYPE_LONGNAME, 2**32
    with pytest.raises(Failed, match="too long"):
        staging.unpack(io.BytesIO(member.tobuf(tarfile.GNU_FORMAT)), tmp_path)


def qcow2(backing=0, encrypted=0, features=0):
    return struct.pack(">4sIQ8xQI36xQ", b"QFI\xfb", 3, backing, 2**30, encrypted, features).ljust(512, b"\0")


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (qcow2(backing=200), "stands on another file"),
        (qcow2(features=4), "stands on another file"),
        (qcow2(encrypted=2), "encrypted"),
        (b"# Disk DescriptorFile".ljust(510) + b"\x55\xaa", "VMDK"),
        (b"\xfd7zXZ\0", "packed with xz"),
        (b"", "neither qcow2 nor"),
    ],
    ids=range(6),
)
def test_an_image_must_be_one_whole_disk(tmp_path, start, words):
    (tmp_path / "image").write_bytes(start)
    with (tmp_path / "image").open("rb") as file, pytest.raises(ValueError, match=words):
        header(file.fileno())


@given(st.lists(st.tuples(st.integers(0, 9), st.binary(max_size=40))), st.integers(1, 30))
def test_frames_arrive_whole_however_they_are_cut(frames, step):
    stream = io.BytesIO(b"".join(wire.frame(*each) for each in frames))
    assert list(wire.frames(lambda _: stream.read(step), 40)) == frames


@pytest.mark.parametrize(
    "data",
    [struct.pack("!II", 2, 2**31), wire.frame(0, b"[" * 10**5), wire.message(id=[]), wire.message(ended=2, status="x")],
    ids=range(4),
)
def test_a_guest_that_talks_nonsense_has_stopped(data):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = Link(ours).adopt(2, [len, len])
        theirs.sendall(data)
        assert (process.ended.wait(60), process.status) == (True, None)


def test_a_black_box_is_told_only_of_its_job_and_what_is_named():
    env = {"SLURM_JOB_ID": "7", "SLURM_JWT": "key", "SLURM_SUBMIT_HOST": "login1", "A": "1", "B": "2", "C": "3"}
    assert guest_setup.told(env | {"SLURM_EXPORT_ENV": "ALL,A=1"}, ["B"]) == {"SLURM_JOB_ID": "7", "A": "1", "B": "2"}


def test_the_cluster_is_barred_before_anything_is_allowed():
    where = {"never": ["10.1.0.0/16"], "allowed": ["10.0.0.0/8"], "not_public": ["192.168.0.0/16"], "internet": True}
    verdicts = outbound.rules(where, []).partition("chain guests {\n")[2].partition("\n}")[0].splitlines()
    assert verdicts[1:] == [
        "fib daddr type local reject",
        "ip daddr { 10.1.0.0/16 } reject",
        "ip daddr { 10.0.0.0/8 } accept",
        "ip daddr { 192.168.0.0/16 } reject",
        "accept",
    ]


def test_the_agent_is_python_3_6():
    with zipfile.ZipFile(io.BytesIO(seed.agent())) as agent:
        trees = [ast.parse(agent.read(name), feature_version=(3, 6)) for name in agent.namelist()]
    assert len(trees) > 5
    assert not [node for tree in trees for node in ast.walk(tree) if getattr(node, "annotation", None)]


def test_srun_in_a_guest_takes_the_usual_options_and_refuses_the_rest():
    assert srun.parse(["-n4", "--cpus-per-task", "2", "--exact", "prog", "-n"]) == (
        {"ntasks": "4", "cpus-per-task": "2"},
        ["prog", "-n"],
    )
    with pytest.raises(SystemExit, match="--mpi=pmix cannot be used inside a VM"):
        srun.parse(["--mpi=pmix", "prog"])
