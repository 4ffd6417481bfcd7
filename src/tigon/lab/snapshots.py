"""A lab's disks, its guests' memory and its secrets, kept under a name, to be brought back in seconds."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import working_in
from tigon.base.problems import BadInput, no_such
from tigon.base.programs import run
from tigon.base.root import as_root
from tigon.base.share import root_cache
from tigon.clouds.lab import LabCloud
from tigon.images import cache as image_cache
from tigon.inventory.folders import lab_folder, private_folder

from . import control, guest, processes
from .layout import LABS, Lab, find, lab_id

_SHUTDOWN_SECONDS = 300


def _folder(identity: str) -> Path:
    return root_cache() / "labs" / identity


def names(inventory_folder: Path) -> list[str]:
    return sorted(record.parent.name for record in _folder(lab_id(inventory_folder)).glob("[!.]*/lab.json"))


def save(inventory_folder: Path, name: str) -> None:
    """Leaves the lab stopped."""
    if not re.fullmatch(r"\w[\w.+-]{0,199}", name, re.ASCII):
        raise BadInput(f"{name!r} is no name for a snapshot. Use letters, digits and . + - _")
    if not (lab := find(lab_id(inventory_folder))):
        raise Failed(f"There is no lab for {inventory_folder}. Run: tigon lab up")
    running = [name for name, state in control.states(lab).items() if state]
    guests = [name for name in running if lab.hosts[name].kind == "virtual"]
    as_root(_keep_memories, identity=lab.id, names=guests)
    _shut_down(lab, [name for name in running if name not in guests and not lab.hosts[name].netboot])
    as_root(_copy_out, identity=lab.id, name=name)


def _keep_memories(identity: str, names: list[str]) -> None:
    lab = find(identity)
    assert lab
    for name in names:
        guest.keep_memory(lab, name)
        processes.end(lab, f"host{lab.hosts[name].number}")


def _shut_down(lab: Lab, with_disks: list[str]) -> None:
    quiet = subprocess.DEVNULL
    commands = (control.ssh_command(lab, name, "-oControlPath=none") for name in with_disks)
    for asking in [
        subprocess.Popen([*each, "sudo systemctl poweroff"], stdin=quiet, stderr=quiet) for each in commands
    ]:
        asking.wait()  # the answer may be lost with the host
    deadline = time.monotonic() + _SHUTDOWN_SECONDS
    while running := [name for name in with_disks if processes.running(lab, f"host{lab.hosts[name].number}")]:
        if time.monotonic() > deadline:
            raise Failed(f"{', '.join(running)} did not shut down, so nothing was saved. Run: tigon lab up")
        time.sleep(0.1)
    if lab.sellers and processes.running(lab, "cloud"):
        access = {
            "address": f"127.0.0.1:{lab.ports['cloud']}",
            "token": control.cloud_secrets(Path(lab.inventory))["token"],
        }
        LabCloud({"credentials": access, "owner": "", "answer_seconds": 60}).call("POST", "/keep")


def _copy_out(identity: str, name: str) -> None:
    os.umask(0o022)
    with working_in(LABS):
        lab = find(identity)
        assert lab
        processes.end(lab, "cloud")  # first, or it might start a server meanwhile
        processes.end(lab)
        image_cache.remove(draft := _folder(identity) / ".draft")
        draft.mkdir(parents=True)
        _copy(lab.folder / "hosts", draft / "hosts", "--sparse=always")
        _copy(lab_folder(Path(lab.inventory)), draft / "secrets")
        shutil.copyfile(lab.folder / "lab.json", draft / "lab.json")
        image_cache.remove(draft.with_name(name))
        draft.rename(draft.with_name(name))


def restore(inventory_folder: Path, name: str) -> None:
    """Takes the place of the lab that is there, and leaves it stopped."""
    if name not in (saved := names(inventory_folder)):
        raise BadInput(f"This lab has {no_such('snapshot', name, saved)}")
    as_root(_require_images, identity=lab_id(inventory_folder), name=name)
    control.down(inventory_folder)
    private_folder(lab_folder(inventory_folder).parent)
    as_root(_copy_in, identity=lab_id(inventory_folder), name=name)


def _saved(identity: str, name: str) -> Lab:
    return Lab.model_validate_json((_folder(identity) / name / "lab.json").read_text())


def _require_images(identity: str, name: str) -> None:
    for image in _saved(identity, name).images.values():
        try:
            os.utime(image)
        except FileNotFoundError:
            raise Failed(f"The snapshot {name} stands on {image}, which has left the cache.") from None


def _copy_in(identity: str, name: str) -> None:
    os.umask(0o022)
    lab, saved = _saved(identity, name), _folder(identity) / name
    with working_in(LABS):
        lab.save()
        _copy(saved / "hosts", lab.folder / "hosts")
        _copy(saved / "secrets", lab_folder(Path(lab.inventory)))


def _copy(source: Path, target: Path, *options: str) -> None:
    # An overlay notes in extended attributes which folders hide the image's.
    run(["cp", "--archive", "--preserve=xattr", "--reflink=auto", "--no-target-directory", *options, source, target])


def forget(inventory_folder: Path, name: str) -> None:
    if name not in (saved := names(inventory_folder)):
        raise BadInput(f"This lab has {no_such('snapshot', name, saved)}")
    as_root(_remove, identity=lab_id(inventory_folder), name=name)


def _remove(identity: str, name: str) -> None:
    with working_in(LABS):
        (_folder(identity) / name / "lab.json").unlink()
        image_cache.remove(_folder(identity) / name)
