"""Nodes that boot over the network: what HTTP gives them, which is no secret, and how they then get their keys."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from tigon.elastic import kit, places, shell
from tigon.elastic.boots import Boot, Boots
from tigon.site.nodelist import fold

from . import settings, web
from .settings import Settings

_FILES = ("vmlinuz", "initrd.img", "root.squashfs")
# A node that has joined lets nobody in this way again.
_TAKE_KEY = """set -e
[ ! -e /etc/tigon/joined ]
umask 077; cat >/etc/ssh/ssh_host_ed25519_key
echo "ssh-ed25519 $1" >/etc/ssh/ssh_host_ed25519_key.pub; chmod 644 /etc/ssh/ssh_host_ed25519_key.pub
systemctl reload ssh
cat /run/tigon-image
"""
_JOINED = 'rm -f /root/.ssh/authorized_keys; echo "$1" >/etc/tigon/joined'


def script(given: Settings, node: str, image: str, server: str) -> str:
    """For iPXE."""
    assert given.boot
    machine, place = given.machines[node], f"http://{server}/images/{image}"
    options = [
        "initrd=initrd.img boot=live noswap quiet panic=30",
        f"fetch={place}/root.squashfs BOOTIF=01-{machine['mac'].replace(':', '-')}",
        f"tigon.image={image} tigon.key={given.boot['key']} tigon.seconds={given.boot['seconds']}",
        f"tigon.controllers={','.join(given.controllers)}",
        *(f"tigon.address={name},{address}" for name, address in machine["interfaces"].items()),
        *given.boot["options"],
    ]
    lines = ["#!ipxe", ":again", f"kernel {place}/vmlinuz {' '.join(options)} && initrd {place}/initrd.img && boot ||"]
    return "\n".join([*lines, "imgfree", "sleep 10", "goto again", ""])


def answer(given: Settings, boots: Boots, images: Path, server: str, caller: str, path: str) -> web.Answer:
    if not (node := given.machine_at(caller)):
        return web.refusal(403, "This address is no declared node's.")
    if path == "/boot.ipxe":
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


def admit(given: Settings, boots: Boots, caller: str) -> str:
    """A node has knocked. It is given nothing in answer: the controller calls back, at its declared address."""
    if not (node := given.machine_at(caller)):
        return "this address is no declared node's"
    machine, private = given.machines[node], json.loads(settings.HOST_KEYS.read_text())[node]
    status, image = shell.on_node(caller, None, ["sh", "-c", _TAKE_KEY, "sh", machine["key"]], private.encode())
    if status or not re.fullmatch(r"[\w-]{1,80}", image, re.ASCII):
        return f"{node} is not waiting to join: {image}"
    packed, digest = kit.pack(places.SETTINGS, machine["pool"])
    boots.note(node, boot := Boot(image, time.time()))
    for _ in range(10):  # its sshd is taking up the key
        status, words = shell.give_kit(caller, machine["key"], packed, node, caller)
        if status != shell.UNREACHED:
            break
        time.sleep(1)
    if not status:
        status, words = shell.on_node(caller, machine["key"], ["sh", "-c", _JOINED, "sh", repr(boot.at)])
    boots.note(node, replace(boot, error=words) if status else replace(boot, kit=digest))
    return f"{node} could not join: {words}" if status else f"{node} has joined, on {image}"


def refresh(given: Settings, boots: Boots, working: set[str]) -> tuple[list[str], list[str]]:
    """Gives running nodes the present kit. Returns what changed, and what could not be done."""
    kits = {pool: kit.pack(places.SETTINGS, pool) for pool in {each["pool"] for each in given.machines.values()}}
    last = {node: boots.last(node) for node in given.machines}
    behind = [
        node
        for node, machine in given.machines.items()
        if (last[node].at or node in working) and last[node].kit != kits[machine["pool"]][1]
    ]

    def update(node: str) -> str:
        machine = given.machines[node]
        packed, digest = kits[machine["pool"]]
        status, words = shell.give_kit(machine["address"], machine["key"], packed, node)
        if status:  # one that is off gets the kit when it boots
            return "" if status == shell.UNREACHED and node not in working else f"{node} could not be updated: {words}"
        if not last[node].at:  # it booted from a controller that has been replaced
            said = shell.on_node(machine["address"], machine["key"], ["cat", "/run/tigon-image", "/etc/tigon/joined"])
            found = re.fullmatch(r"([\w-]+) (\d+\.\d+)", said[1], re.ASCII)
            boots.note(node, Boot(found[1], float(found[2]), kit=digest) if found else Boot(kit=digest))
        elif boots.last(node) == last[node]:
            boots.note(node, replace(last[node], kit=digest))
        return ""

    with ThreadPoolExecutor(32) as threads:
        failures = list(filter(None, threads.map(update, behind)))
    updated = [node for node in behind if boots.last(node).kit != last[node].kit]
    return [f"update {fold(updated)}"] * bool(updated), failures
