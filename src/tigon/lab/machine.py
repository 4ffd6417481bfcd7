"""The part of `up` and `down` that needs root."""

import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from tigon.base.files import working_in
from tigon.base.programs import require, run, say
from tigon.base.share import cache
from tigon.images.build import build
from tigon.images.openstack import build as build_openstack
from tigon.images.recipe import Recipe
from tigon.inventory.keys import new_ssh_key, public_ssh_key
from tigon.site.plan.lab_network import PORTS

from . import cloud, container, firmware, guest, instance, network, openstack, processes
from .layout import LABS, OPENSTACK, Lab, find


def raise_hosts(wanted: dict[str, Any], recipe: Recipe, login_key: str, clouds: dict[str, Any]) -> dict[str, str]:
    """Starts each host that is not running, and returns every host's public key."""
    lab = Lab.model_validate(wanted)
    virtual = lab.virtual_instances or any(host.kind == "virtual" for host in lab.hosts.values())
    with_disk = lab.virtual_instances or any(host.kind == "virtual" and not host.netboot for host in lab.hosts.values())
    require({"ip": "iproute2", "socat": "socat"} | container.TOOLS | (guest.TOOLS if virtual else {}))
    require(instance.TOOLS if lab.virtual_instances else {})
    os.umask(0o022)
    if not lab.images or (with_disk and "virtual" not in lab.images):
        image = build(recipe, with_disk)
        built = {"plain": image["base"], "image": image["tree"]} | ({"virtual": image["disk"]} if with_disk else {})
        lab.images = built | lab.images
    if OPENSTACK in lab.hosts and "openstack" not in lab.images:
        lab.images["openstack"] = str(build_openstack(recipe["base"]["mirror"]))
    services = {"cloud": f"{cloud.address(lab)}:{cloud.PORT}"} if lab.has_cloud else {}
    services |= {kind: f"{cloud.address(lab)}:{PORTS[kind]}" for kind in lab.sellers}
    if OPENSTACK in lab.hosts:
        address = lab.hosts[OPENSTACK].addresses[lab.networks[0]].partition("/")[0]
        services |= {name: f"{address}:{port}" for name, port in openstack.PORTS.items()}
    with working_in(LABS):
        recorded = find(lab.id)
        alive = recorded and any(processes.running(recorded, f"host{h.number}") for h in recorded.hosts.values())
        if recorded and not alive:
            processes.end(recorded)
        lab.cgroups = recorded.cgroups if recorded and alive else processes.cgroups_for(lab.id)
        closed = [name for name in services if not processes.running(lab, f"relay-{name}")]
        lab.ports |= {name: network.free_port() for name in closed}
        lab.save()
        (cache() / "in-use").mkdir(exist_ok=True)
        for path in lab.images.values():
            with contextlib.suppress(FileExistsError):
                (cache() / "in-use" / f"{Path(path).name}@{lab.id}").symlink_to(lab.folder)
        (lab.folder / "hosts").mkdir(mode=0o700, exist_ok=True)
        (lab.folder / "ssh").mkdir(mode=0o700, exist_ok=True)
        os.chown(lab.folder / "ssh", lab.owner, -1)
        network.make_switch(lab)
        if recorded and lab.sellers != recorded.sellers:
            processes.end(lab, "cloud")
        if lab.has_cloud and not processes.running(lab, "cloud"):
            (lab.folder / "hosts/cloud_token").write_text(clouds["token"])
            program = network.inside(lab, sys.executable, "-BI", "-m", cloud.__name__, lab.id)
            processes.start(lab, "cloud", program, lab.folder / "cloud.log")
        for name in closed:
            relay = network.service_relay(lab, lab.ports[name], services[name])
            processes.start(lab, f"relay-{name}", relay, lab.folder / "relays.log")
        return {name: _raise_host(lab, name, login_key, clouds) for name in lab.hosts}


def _raise_host(lab: Lab, name: str, login_key: str, clouds: dict[str, Any]) -> str:
    host = lab.hosts[name]
    home, kind = lab.home(host), guest if host.kind == "virtual" else firmware if host.netboot else container
    if not (home / "host_key.pub").exists():
        home.mkdir(exist_ok=True)
        key, own = new_ssh_key(), openstack.files(lab, clouds) if name == OPENSTACK else {}
        if kind is guest and not host.netboot:
            guest.prepare(lab, name, key, login_key)
        elif kind is container:
            container.prepare(lab, name, container.key_files(key, login_key) | own)
        (home / "host_key.pub").write_text(public_ssh_key(key))
    log = lab.folder / f"{host.number}.log"
    if not processes.running(lab, f"host{host.number}"):
        say(f"Starting {name}")
        processes.end(lab, f"host{host.number}")
        network.plug_in(lab, host)
        processes.start(lab, f"host{host.number}", kind.command(lab, name), log)
    if not processes.running(lab, f"relay{host.number}"):
        processes.start(lab, f"relay{host.number}", network.ssh_relay(lab, host), home / "relay.log")
    return (home / "host_key.pub").read_text()


def cut_power(identity: str, names: list[str]) -> None:
    """Kills these hosts, or all, with no shutdown. Their disks stay."""
    lab = find(identity)
    assert lab
    with ThreadPoolExecutor(len(lab.hosts)) as threads:
        list(threads.map(partial(processes.end, lab), (f"host{lab.hosts[name].number}" for name in names or lab.hosts)))


def power_on(identity: str, names: list[str]) -> None:
    """Starts these hosts, which have run before, and waits for none."""
    lab = find(identity)
    assert lab
    for name in names:
        _raise_host(lab, name, "", {})


def remove(identity: str) -> None:
    with working_in(LABS):
        if lab := find(identity):
            processes.end(lab, "cloud")  # first, or it might start a server meanwhile
            processes.end(lab)
            network.remove(lab)
        for link in cache().glob(f"in-use/*@{identity}"):
            link.unlink()
        # The record goes last, so that a `down` that is cut short can be run again.
        run(["rm", "-rf", "--one-file-system", LABS / identity / "hosts"])
        run(["rm", "-rf", "--one-file-system", LABS / identity])
        with contextlib.suppress(OSError):  # another lab is up
            LABS.rmdir()
