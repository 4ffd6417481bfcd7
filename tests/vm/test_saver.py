"""The service that finishes a killed job's save, with the real qemu-img. A sleeping process stands for QEMU."""

import json
import os
import socket
import subprocess
import sys

import pytest

from tigon.base.programs import run
from tigon.vm import disks, drafts
from tigon.vm.drafts import Draft, Record
from tigon.vm.hibernation import Hibernation
from tigon.vm.service import Line

SERVICE = "from tigon.vm import saver, service; service.accepted().serve(saver.watch)"
RECORD = Record("mine", False, 7, "hv1", "debian13")


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setenv("TIGON_VM_STORE", str(tmp_path))
    return tmp_path / "images"


def killed(folder, descriptors, meanwhile=bool, **request):
    """What the job's output gets when the job hangs up with no word."""
    ours, theirs = socket.socketpair()
    output, parent = folder.parent.with_name("output"), os.open(folder.parent, os.O_DIRECTORY)
    with theirs, output.open("w") as file, subprocess.Popen([sys.executable, "-c", SERVICE], stdin=theirs), ours:
        theirs.close()
        Line(ours).ask([parent, file.fileno(), *descriptors], folder=folder.name, **request)
        meanwhile()
    os.close(parent)
    return output.read_text()


def killed_while_saving(images, record=RECORD, top_format="qcow2"):
    top, base = images.with_name("top"), images.with_name("base")
    base.write_bytes(b"b" * 2**20)
    disks.blank(top, 2**21)
    run(["qemu-io", "-c", "write -P 116 0 64k", top])
    (draft := Draft.of(images / "mine.qcow2", "token")).begin(record)
    draft.disk.write_text("the first half")
    with top.open("rb") as first, base.open("rb") as second, subprocess.Popen(["sleep", "600"]) as machine:
        descriptors = [os.pidfd_open(machine.pid), first.fileno(), second.fileno()]

        def end_job():
            machine.kill()
            top.unlink()  # as the epilog does

        return killed(draft.folder, descriptors, end_job, kind="image", formats=[top_format, "raw"])


def content(image):
    run([disks.QEMU_IMG, "convert", "-O", "raw", image, raw := image.parent.with_name("raw")])
    return raw.read_bytes()


def test_the_image_is_made_from_every_layer_and_nothing_else_is_left(images):
    assert "now your image mine." in killed_while_saving(images)
    assert [path.name for path in images.iterdir()] == ["mine.qcow2"]
    assert content(images / "mine.qcow2") == b"t" * 2**16 + b"b" * (2**20 - 2**16) + bytes(2**20)


@pytest.mark.parametrize(("replace", "name"), [(False, "mine-7"), (True, "mine")])
def test_an_image_of_that_name_is_replaced_only_if_that_was_asked(images, replace, name):
    images.mkdir()
    (images / "mine.qcow2").write_text("another's")
    assert f"now your image {name}." in killed_while_saving(images, RECORD._replace(replace=replace))
    assert content(images / f"{name}.qcow2").startswith(b"t")
    assert set(disks.saved()) == {"mine", name}


def test_a_save_that_fails_leaves_only_its_reason_until_that_is_removed(images):
    assert "mine was not saved from job 7: qemu-img" in killed_while_saving(images, top_format="vmdk")
    assert [path.name for path in images.rglob("*") if path.is_file()] == ["record.json"]
    assert (drafts.under_way("7"), drafts.forget_failures("mine"), list(images.iterdir())) == ([], True, [])


def test_what_a_stopped_node_or_an_earlier_tigon_left_is_cleared_and_a_live_save_is_not(images):
    dead, live = (Draft.of(images / "mine.qcow2", token) for token in ("dead", "live"))
    for draft in (dead, live):
        draft.begin(RECORD)
    for old in (dead.folder / "record.json", images / ".mine.save0123abcd"):
        old.touch()
        os.utime(old, (0, 0))
    assert [record.error for record in drafts.unfinished().values()] == ["hv1 stopped while it wrote the file.", None]
    assert (dead.disk.exists(), live.disk.exists(), list(images.glob(".*"))) == (False, True, [])


@pytest.mark.parametrize("saves", [[], ["1"], ["1", "2"]])
def test_a_killed_hibernation_leaves_its_newest_whole_save_or_nothing(tmp_path, saves):
    folder = tmp_path / "hibernated/spartan-7"
    for name in (".draft/state", ".image", "image", *(f"{save}/record.json" for save in saves)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"version": 1}))
    said = killed(folder, [], kind="hibernation", job=7)
    assert ("killed before its VM was saved" in said, "tigon vm resume 7" in said) == (True, bool(saves))
    assert sorted(path.name for path in folder.glob("*")) == ([saves[-1], "image"] if saves else [])
    assert bool(Hibernation(folder, 1).record()) == folder.exists() == bool(saves)
