"""Starting a job's VM: as a clone where that can be, and otherwise cold."""

import json
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from tigon.base.errors import Failed
from tigon.base.programs import say

from . import aide, disks, qemu, templates
from .machine import Machine
from .settings import SOCKETS, Hypervisor
from .shape import Placement


class Order(NamedTuple):
    image: disks.Image
    placement: Placement
    folder: Path  # the VM's own, on the node's disk
    shares: list[str]
    script: bytes | None = None  # for a black box
    devices: Sequence[Sequence[str]] = ()
    huge_page: int | None = None
    why_cold: str | None = None
    tap: int | None = None


def network(image_is_trusted: bool, node: Hypervisor) -> str:
    return "user" if image_is_trusted else str(SOCKETS / "outbound") if node.outbound else "closed"


def host_nodes(placement: Placement, count: int) -> list[int]:
    """For each of a guest's NUMA nodes, where the host has several."""
    several = Path("/sys/devices/system/node/node1").exists()
    return [placement.nodes[index % len(placement.nodes)] for index in range(count)] if several else []


def start(order: Order, node: Hypervisor, settle: Callable[[Machine], None]) -> Machine:
    """`settle` is the last part of a start. A start that fails is tried once more, and then cold."""
    try:
        return _start(order, node, settle)
    except Failed as error:
        say(f"tigon: the VM did not start: {str(error).splitlines()[0]} Trying once more.")
    try:
        return _start(order._replace(why_cold=order.why_cold or "the clone failed"), node, settle)
    except Failed as error:
        raise Failed(f"the VM did not start: {error}") from None


def _start(order: Order, node: Hypervisor, settle: Callable[[Machine], None]) -> Machine:
    cpus = order.placement.cpus
    machine = None if order.why_cold else clone(order, node)
    if not machine:
        say(f"tigon: booting {order.image.name} cold, since {order.why_cold or 'its kernel has no 9p for a clone'}.")
        machine = _cold(order, node)
    try:
        if machine.backing.template:
            machine.restore(cpus, Path(machine.backing.template, "state"))
        else:
            machine.boot(cpus, node.start_time)
            if node.audit and order.image.trusted:
                aide.begin(machine.link, node.audit["paths"])
        settle(machine)
    except Failed as error:
        raise Failed(f"{error}.\n{machine.last_words()}") from None
    except BaseException:
        machine.close()
        raise
    return machine


def base_layer(order: Order, node: Hypervisor) -> qemu.Layer:
    return qemu.Layer(str(order.image.path or templates.obtain(order.image, None, node) / "image"), order.image.format)


def clone(order: Order, node: Hypervisor, network: str = "user", descriptors: Sequence[int] = ()) -> Machine | None:
    design = templates.design_for(order.placement.shape, node)
    template = templates.obtain(order.image, design, node)
    about = json.loads((template / "about").read_text())
    if not about["clonable"]:
        return None
    shutil.copyfile(template / "blank", order.folder / "disk")
    layers = [qemu.Layer(str(order.folder / "disk")), qemu.Layer(str(template / "disk")), base_layer(order, node)]
    nodes = host_nodes(order.placement, len(design.shape.ram))
    backing = qemu.Backing(layers, str(template / "seed"), order.shares, network, str(template), nodes=nodes)
    return Machine(design._replace(uefi=about["uefi"]), backing._replace(restores=True, tap=order.tap), descriptors)


def _cold(order: Order, node: Hypervisor) -> Machine:
    from . import seed

    base, shape = base_layer(order, node), order.placement.shape
    disks.blank(order.folder / "disk", max(disks.size(base), node.disk * 2**20))
    seed.write(order.folder / "seed", order.script)
    design = qemu.Design(shape, node.emulated(), "virtiofs", len(order.shares), disks.needs_uefi(base, order.folder))
    backing = qemu.Backing(
        [qemu.Layer(str(order.folder / "disk")), base],
        str(order.folder / "seed"),
        order.shares,
        network(order.image.trusted, node),
        nodes=host_nodes(order.placement, len(shape.ram)),
        huge_page=order.huge_page,
        devices=order.devices,
        tap=order.tap,
    )
    return Machine(design, backing)
