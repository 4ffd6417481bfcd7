"""The part of `up` and `down` that needs root."""

import contextlib
import os
from pathlib import Path
from typing import Any

from tigon.images.build import build
from tigon.images.recipe import Recipe
from tigon.inventory.keys import new_ssh_key, public_ssh_key
from tigon.programs import locked, require, run, say
from tigon.share import cache

from . import container, guest, network, processes
from .layout import LABS, Lab, find


def raise_hosts(wanted: dict[str, Any], recipe: Recipe, login_key: str) -> dict[str, str]:
    """Starts each host that is not running, and returns every host's public key."""
    lab = Lab.model_validate(wanted)
    virtual = any(host.kind == "virtual" for host in lab.hosts.values())
    require({"ip": "iproute2", "socat": "socat"} | container.TOOLS | (guest.TOOLS if virtual else {}))
    os.umask(0o022)
    if not lab.images or (virtual and "virtual" not in lab.images):
        image = build(recipe, with_disk=virtual)
        built = {"plain": image["base"], "image": image["tree"]} | ({"virtual": image["disk"]} if virtual else {})
        lab.images = built | lab.images
    with locked(LABS):
        recorded = find(lab.id)
        alive = recorded and any(processes.running(recorded, f"host{h.number}") for h in recorded.hosts.values())
        if recorded and not alive:
            processes.end(recorded)
        lab.cgroups = recorded.cgroups if recorded and alive else processes.cgroups_for(lab.id)
        lab.save()
        (cache() / "in-use").mkdir(exist_ok=True)
        for path in lab.images.values():
            with contextlib.suppress(FileExistsError):
                (cache() / "in-use" / f"{Path(path).name}@{lab.id}").symlink_to(lab.folder)
        (lab.folder / "hosts").mkdir(mode=0o700, exist_ok=True)
        (lab.folder / "ssh").mkdir(mode=0o700, exist_ok=True)
        os.chown(lab.folder / "ssh", lab.owner, -1)
        network.make_switch(lab)
        return {name: _raise_host(lab, name, login_key) for name in lab.hosts}


def _raise_host(lab: Lab, name: str, login_key: str) -> str:
    host = lab.hosts[name]
    home, kind = lab.home(host), guest if host.kind == "virtual" else container
    if not (home / "host_key.pub").exists():
        home.mkdir(exist_ok=True)
        kind.prepare(lab, name, key := new_ssh_key(), login_key)
        (home / "host_key.pub").write_text(public_ssh_key(key))
    log = lab.folder / f"{host.number}.log"
    if not processes.running(lab, f"host{host.number}"):
        say(f"Starting {name}")
        processes.end(lab, f"host{host.number}")
        network.plug_in(lab, host)
        processes.start(lab, f"host{host.number}", kind.command(lab, name), log)
    if not processes.running(lab, f"door{host.number}"):
        processes.start(lab, f"door{host.number}", network.door(lab, host), home / "door.log")
    return (home / "host_key.pub").read_text()


def remove(identity: str) -> None:
    with locked(LABS):
        if lab := find(identity):
            processes.end(lab)
            network.remove(lab)
        for link in cache().glob(f"in-use/*@{identity}"):
            link.unlink()
        # The record goes last, so that a `down` that is cut short can be run again.
        run(["rm", "-rf", "--one-file-system", LABS / identity / "hosts"])
        run(["rm", "-rf", "--one-file-system", LABS / identity])
        with contextlib.suppress(OSError):  # another lab is up
            LABS.rmdir()
