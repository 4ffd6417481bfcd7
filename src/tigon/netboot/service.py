"""Nodes that boot over the network: what HTTP gives them, which is no secret, and how they then get their keys."""

import json
import re
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from tigon.base import ssh, web
from tigon.base.errors import Failed
from tigon.base.nodelist import fold
from tigon.base.programs import say
from tigon.elastic import places
from tigon.host import cluster_settings
from tigon.host.cluster_settings import Settings
from tigon.kit import pack, send
from tigon.kit.boots import Boot, Boots
from tigon.slurm import pair

from . import admission
from .admission import Hello, Machine, Records, Unreached

_FILES = ("vmlinuz", "initrd.img", "root.squashfs")
_JOINED = 'rm -f /root/.ssh/authorized_keys; echo "$1" >/etc/tigon/joined'


def _kernel_options(given: Settings, node: str, image: str, place: str) -> str:
    assert given.boot
    machine = given.machines[node]
    options = [
        "initrd=initrd.img boot=live noswap quiet panic=30",
        f"fetch={place}/root.squashfs BOOTIF=01-{machine['mac'].replace(':', '-')}",
        f"tigon.image={image} tigon.key={given.boot['key']} tigon.seconds={given.boot['seconds']}",
        f"tigon.controllers={','.join(given.controllers)}",
        *(f"tigon.address={name},{address}" for name, address in machine["interfaces"].items()),
        *given.boot["options"],
    ]
    return " ".join(options)


def script(given: Settings, node: str, image: str, server: str) -> str:
    """For iPXE."""
    options = _kernel_options(given, node, image, place := f"http://{server}/images/{image}")
    lines = ["#!ipxe", ":again", f"kernel {place}/vmlinuz {options} && initrd {place}/initrd.img && boot ||"]
    return "\n".join([*lines, "imgfree", "sleep 10", "goto again", ""])


def answer(given: Settings, boots: Boots, images: Path, server: str, caller: str, path: str) -> web.Answer:
    if not (node := given.machine_at(caller)):
        return web.refusal(403, "This address is no declared node's.")
    if path == "/boot.ipxe":
        if not boots.folder.exists():  # or it would be sent an image that no node has tried
            return web.refusal(503, "The controllers' shared state is not mounted yet.")
        pool = given.machines[node]["pool"]
        return (
            200,
            "text/plain",
            script(given, node, boots.image(node, pool, given.pools[pool]["image"]), server).encode(),
        )
    found = re.fullmatch(r"/images/([\w-]+)/([\w.]+)", path, re.ASCII)
    if not found or found[2] not in _FILES or not (file := images / found[1] / found[2]).is_file():
        return web.refusal(404, "There is no such file. If it is an image's, run site.yml.")
    return 200, "application/octet-stream", file


def _joined(declared: Mapping[str, Any]) -> Machine:
    """The node once it has its own host key, of which it may have either while they are rotated."""
    return Machine(declared["address"], declared["keys"])


def _stamp(digest: str, declared: Mapping[str, Any]) -> str:
    """Stands for all that a running node is given."""
    return f"{digest}:{declared['keys'][0][-16:]}"


def _give_host_key(node: str, machine: Machine) -> None:
    machine.ask("take_host_key", private=json.loads(cluster_settings.HOST_KEYS.read_text())[node])


def _await_sshd(machine: Machine) -> None:
    """It listens again a moment after it has been given a key or new settings."""
    for _ in range(10):
        if machine.remote.capture(["true"], timeout=600).status != ssh.UNREACHED:
            return
        time.sleep(1)


def admit(given: Settings, boots: Boots, caller: str) -> str:
    """A machine has knocked. It is given nothing in answer: the controller calls back, at the declared address."""
    if not given.boot or not (node := given.machine_at(caller)):
        return "this address is no declared node's"
    if not boots.folder.exists() or pair.missed_a_change():
        return "this controller lacks the present state of the cluster"
    records, declared = Records(boots.folder), given.machines[node]
    try:
        hello = Hello.of(Machine(caller, None))
        if hello.joined and hello.wants_reboot and (real := Hello.of(_joined(declared))).wants_reboot:
            return reboot(given, boots, node, real.joined) or f"{node} reboots"
    except Failed as error:
        return f"{node} is not waiting to join: {error}"
    if hello.joined:
        return f"{node} is not waiting to join: it has joined"
    if not (by := admission.proof(given.boot["admit"], records, node, caller, hello)):
        return f"{node} waits to be admitted: {records.get('waiting', node).get('why')}"
    # So that a join which fails, as it does until the file servers are back, can be tried again.
    records.put("approved", node, keys=[hello.key, *declared["keys"]], by=by)
    records.drop(node, "ticket", "waiting")
    boots.note(node, boot := Boot(hello.image, time.time()))
    try:
        stamp = _join(given, records, node, hello, boot)
    except Failed as error:
        boots.note(node, replace(boot, error=str(error)))
        return f"{node} could not join: {error}"
    records.drop(node, "approved")
    boots.note(node, replace(boot, kit=stamp))
    return f"{node} has joined, on {hello.image}, admitted by {by}"


def _join(given: Settings, records: Records, node: str, hello: Hello, boot: Boot) -> str:
    declared = given.machines[node]
    _give_host_key(node, Machine(declared["address"], [hello.key]))
    _await_sshd(machine := _joined(declared))
    if trouble := _enrol(given, records, node):
        say(trouble)
    packed, digest = pack.pack(places.SETTINGS, declared["pool"])
    done = send.give_kit(machine.remote, packed, node, machine.address)
    if done.ok:
        done = machine.remote.capture(["sh", "-c", _JOINED, "sh", repr(boot.at)], timeout=600)
    if not done.ok:
        raise Failed(ssh.complaint(done))
    return _stamp(digest, declared)


def _enrol(given: Settings, records: Records, node: str) -> str:
    """Why it could not be, if it was due."""
    if given.boot and given.boot["admit"] == "tpm" and not records.get("tpm", node):
        try:
            admission.enrol(records, node, _joined(given.machines[node]))
        except Failed as error:
            return f"No TPM is enrolled for {node}: {error}"
    return ""


def enrol_running(given: Settings, boots: Boots, working: set[str]) -> tuple[list[str], list[str]]:
    """For nodes that joined before the site chose TPMs. Returns what changed, and what could not be done."""
    (records := Records(boots.folder)).keep_only(given.machines)
    due = [node for node in given.machines if node in working and not records.get("tpm", node)]
    with ThreadPoolExecutor(32) as threads:
        failures = list(filter(None, threads.map(lambda node: _enrol(given, records, node), due)))
    enrolled = [node for node in due if records.get("tpm", node)]
    return [f"enrol the TPMs of {fold(enrolled)}"] if enrolled else [], failures


def reboot(given: Settings, boots: Boots, node: str, joined: str) -> str:
    """Ends the boot that joined at that time, so that the next one needs no operator. Returns any trouble."""
    assert given.boot
    declared, kexec = given.machines[node], None
    image = boots.image(node, declared["pool"], given.pools[declared["pool"]]["image"])
    if ticket := admission.ticket_for(given, Records(boots.folder), node, image):
        place = f"http://{given.controllers[max(pair.place()[0], 0)]}:{given.boot['port']}/images/{image}"
        kexec = {"place": place, "options": _kernel_options(given, node, image, place), "ticket": ticket}
    try:
        said = _joined(declared).ask("reboot", joined=joined, kexec=kexec)
    except Unreached:
        return ""  # it is on its way, or off
    except Failed as error:
        return f"{node} could not be rebooted: {error}"
    return f"{node} reboots, and will wait to be admitted: {said['no_ticket']}" if "no_ticket" in said else ""


def refresh(given: Settings, boots: Boots, working: set[str]) -> tuple[list[str], list[str]]:
    """Gives running nodes the present kit and host key. Returns what changed, and what could not be done."""
    kits = {pool: pack.pack(places.SETTINGS, pool) for pool in {each["pool"] for each in given.machines.values()}}
    last = {node: boots.last(node) for node in given.machines}
    behind = [
        node
        for node, declared in given.machines.items()
        if (last[node].at or node in working) and last[node].kit != _stamp(kits[declared["pool"]][1], declared)
    ]

    def update(node: str) -> str:
        declared = given.machines[node]
        machine, (packed, digest) = _joined(declared), kits[declared["pool"]]
        done = send.give_kit(machine.remote, packed, node)
        if done.status == ssh.UNREACHED and node not in working:
            return ""  # it gets the kit when it boots
        if not done.ok:
            return f"{node} could not be updated: {ssh.complaint(done)}"
        try:
            _await_sshd(machine)
            # With no record of its boot, it came from a controller that has been replaced.
            hello = None if last[node].at else Hello.of(machine)
            _give_host_key(node, machine)
            _await_sshd(machine)
        except Failed as error:
            return f"{node} could not be updated: {error}"
        if boots.last(node) == last[node]:
            boot = Boot(hello.image, float(hello.joined)) if hello and hello.joined else last[node]
            boots.note(node, replace(boot, kit=_stamp(digest, declared)))
        return ""

    with ThreadPoolExecutor(32) as threads:
        failures = list(filter(None, threads.map(update, behind)))
    updated = [node for node in behind if boots.last(node).kit != last[node].kit]
    return [f"update {fold(updated)}"] if updated else [], failures
