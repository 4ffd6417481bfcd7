"""Bringing a lab up and down, as the user who owns the inventory."""

import contextlib
import importlib.util
import json
import os
import secrets
import shutil
import time
import urllib.request
from collections.abc import Iterable, Mapping
from pathlib import Path

import yaml
from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tigon.base.errors import Failed
from tigon.base.programs import capture, require, run, say
from tigon.base.root import as_root
from tigon.images.recipe import recipe
from tigon.images.updates import Names
from tigon.inventory.folders import lab_folder, write_private
from tigon.inventory.keys import new_ssh_key, public_ssh_key
from tigon.inventory.source import Source

from . import guest, machine, openstack, processes
from .layout import LABS, OPENSTACK, Lab, find, lab_id, lay_out

GOOGLE_KEY = "google.secret"
_SECRETS = ("token", "password", "admin_password")
_BOOT_SECONDS = {"virtual": 900, "openstack": 1200, "image": 180, "plain": 180}


def up(source: Source, roles_path: Iterable[str]) -> Lab:
    identity, folder = lab_id(source.folder), lab_folder(source.folder)
    found = find(identity)
    wanted = lay_out(source.cluster, found or Lab(id=identity, inventory=str(source.folder), owner=os.getuid()))
    image = recipe(source.cluster.site, source.files, roles_path, bool(source.cluster.group("monitor")))
    require({"ssh": "openssh-client"})
    if wanted.sellers and not all(map(importlib.util.find_spec, ("moto", "flask", "flask_cors", "googleapiclient"))):
        raise Failed("A lab's AWS and Google need more packages. Run: pip install 'tigon[lab]'")
    if found and not (folder / "key").exists():
        raise Failed(f"This lab's key, in {folder}, is gone. Run `tigon lab down` first.")
    if not found:
        shutil.rmtree(folder, ignore_errors=True)
        write_private(folder / "key", new_ssh_key())
    # From here on, no run of this inventory can reach its real hosts.
    write_private(folder / "ssh_config", _ssh_config(wanted, folder))
    if not (folder / "clouds.secret").exists():
        write_private(folder / "clouds.secret", json.dumps({name: secrets.token_hex(24) for name in _SECRETS}))
    if wanted.has_gce and not (folder / GOOGLE_KEY).exists():
        pem = generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        write_private(folder / GOOGLE_KEY, pem.decode())
    clouds = cloud_secrets(source.folder) | openstack.wishes(source.cluster)
    names = Names(asks=not found)  # a lab stays on the image that it began with
    image = names.of_node(image)
    for note in names.notes:
        say(note)
    keys = as_root(
        machine.raise_hosts, wanted=wanted.model_dump(), recipe=image, login_key=login_key(source.folder), clouds=clouds
    )
    names.note_node(image)
    write_private(folder / "known_hosts", "".join(f"{name.lower()} {key}\n" for name, key in keys.items()))
    lab = find(identity)
    assert lab
    say("Waiting for SSH")
    for name in (name for name, host in lab.hosts.items() if not host.netboot):  # those wait for a controller
        _wait_for_ssh(lab, name)
    _set_clocks(lab, source.cluster.controllers[0])
    for kind in lab.sellers:
        _wait_for_seller(lab, kind)
    if OPENSTACK in lab.hosts:
        _check_openstack(lab)
        entries = {
            name: openstack.credentials(lab, clouds, inside=False, admin=name != "lab") for name in ("lab", "lab-admin")
        }
        write_private(folder / "clouds.yaml", yaml.safe_dump({"clouds": entries}))
    return lab


def _set_clocks(lab: Lab, controller: str) -> None:
    for name, host in lab.hosts.items():
        if host.kind == "virtual" and not host.netboot:
            run([*ssh_command(lab, name, "-oControlPath=none"), "sudo sh"], stdin=guest.SET_CLOCK)
        elif host.kind == "virtual" and controller in lab.hosts:  # which fails if it has yet to join, and so to boot
            onward = f"sudo ssh -oBatchMode=yes -oConnectTimeout=20 {name} sh || true"
            run([*ssh_command(lab, controller, "-oControlPath=none"), onward], stdin=guest.SET_CLOCK)


def cloud_secrets(inventory_folder: Path) -> dict[str, str]:
    return dict(json.loads((lab_folder(inventory_folder) / "clouds.secret").read_text()))


def _wait_for_seller(lab: Lab, kind: str) -> None:
    deadline, direct = time.monotonic() + 180, urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while processes.running(lab, "cloud") and time.monotonic() < deadline:
        with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{lab.ports[kind]}/lab/up", timeout=10):
            return
        time.sleep(0.3)
    raise Failed(f"The lab's {kind} did not start:\n{(lab.folder / 'cloud.log').read_text(errors='replace')[-2000:]}")


def _check_openstack(lab: Lab) -> None:
    script = f"systemctl -q is-active {openstack.UNIT} || journalctl --output=cat --lines=60 --unit={openstack.UNIT}"
    if log := run([*ssh_command(lab, OPENSTACK, "-oControlPath=none"), script]):
        raise Failed(f"OpenStack did not start:\n{log}")


def down(inventory_folder: Path) -> bool:
    """Whether there was anything to remove."""
    identity, folder = lab_id(inventory_folder), lab_folder(inventory_folder)
    there = (LABS / identity).exists() or folder.exists()
    if (LABS / identity).exists():
        as_root(machine.remove, identity=identity)
    if folder.exists():
        shutil.rmtree(folder)
        if [path.name for path in folder.parent.iterdir()] == [".gitignore"]:
            shutil.rmtree(folder.parent)
    return there


def login_key(inventory_folder: Path) -> str:
    return public_ssh_key((lab_folder(inventory_folder) / "key").read_text())


def states(lab: Lab) -> Mapping[str, bool]:
    return {name: processes.running(lab, f"host{host.number}") for name, host in lab.hosts.items()}


def ssh_command(lab: Lab, host: str, *options: str) -> list[str]:
    return ["ssh", "-F", str(lab_folder(Path(lab.inventory)) / "ssh_config"), *options, "--", host]


def _ssh_config(lab: Lab, folder: Path) -> str:
    lines = []
    for name, host in lab.hosts.items():
        lines += [f"Host {name}", f"  ProxyCommand socat - UNIX-CONNECT:{lab.socket(host)}"]
        lines += [f"  User {guest.ADMIN if host.kind == 'virtual' else 'root'}"]
        lines += [f"  ControlPath {lab.socket(host)}-%r"]
    quoted = str(folder).replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
    lines += [
        "Host *",
        f'  Include "{quoted}/_servers/ssh_config"',  # the hosts that are servers in its OpenStack
        "  ProxyCommand sh -c 'echo The lab has no host %h. Run: tigon lab up >&2'",
        f'  IdentityFile "{quoted}/key"',
        f'  UserKnownHostsFile "{quoted}/known_hosts"',
        *("  IdentitiesOnly yes", "  StrictHostKeyChecking yes", "  UpdateHostKeys no", "  BatchMode yes"),
        "  ControlPersist 120",
    ]
    return "\n".join([*lines, ""])


def _wait_for_ssh(lab: Lab, name: str) -> None:
    host = lab.hosts[name]
    deadline, why = time.monotonic() + _BOOT_SECONDS[host.kind], "it stopped"
    while processes.running(lab, f"host{host.number}"):
        booted = "systemctl is-system-running --wait | grep -qE 'running|degraded'"
        done = capture([*ssh_command(lab, name, "-oControlPath=none"), booted], timeout=60)
        if done.ok:
            return
        why = done.stderr.strip()
        if time.monotonic() > deadline:
            break
        time.sleep(0.3)
    log = (lab.folder / f"{host.number}.log").read_text(errors="replace").splitlines()[-20:]
    raise Failed("\n".join([f"{name} did not come up: {why}", *log]))
