"""QEMU's arguments."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tigon.site.overhead import COST_OF_EMULATION

from .guest.wire import PORT
from .shape import Shape

PROGRAM = "/usr/bin/qemu-system-x86_64"
UEFI = "/usr/share/ovmf/OVMF.fd"

# Each VM has a network to itself. This range is set aside for examples, so no site uses it.
ADDRESS, GATEWAY, DNS, MAC = "192.0.2.15", "192.0.2.2", "192.0.2.3", "52:54:00:74:ff:01"

# x86-64-v2. It passes for AMD's, so a guest does not guard against Meltdown, which is slow when emulated.
EMULATED_CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt"


class Design(NamedTuple):
    """The machine that a guest sees. A saved VM goes on only in the very same one."""

    shape: Shape
    emulated: bool
    sharing: str = "virtiofs"  # or 9p
    shares: int = 0
    uefi: bool = False

    @classmethod
    def parse(cls, values: Sequence[Any]) -> "Design":
        return cls(Shape(*values[0]), *values[1:])


class Layer(NamedTuple):
    path: str
    format: str = "qcow2"


class Backing(NamedTuple):
    """What the host puts behind it."""

    disk: list[Layer]  # only the first is written
    seed: str
    shares: Sequence[str] = ()  # folders
    network: str = "closed"  # or user, or the socket of the service that filters it
    template: str | None = None  # the folder whose files hold the memory
    writes_template: bool = False
    restores: bool = False  # it goes on from a saved state
    nodes: Sequence[int] = ()  # on a host with several
    huge_page: int | None = None
    devices: Sequence[Sequence[str]] = ()  # the PCI functions of each
    tap: int | None = None  # a virtual cluster's network. Its card is plugged in later, so a clone can have one.


def _json(option: str, **values: Any) -> list[str]:
    return [option, json.dumps({name.replace("_", "-"): value for name, value in values.items()})]


def _device(driver: str, **values: Any) -> list[str]:
    return ["-device", json.dumps({"driver": driver, **values})]


def disk(layers: Sequence[Layer], writable: bool = True) -> dict[str, Any]:
    """Each layer is named here, so nothing in a file's header can bring in another file."""
    (path, kind), rest = layers[0], layers[1:]
    # The top layer ends with its job, so there is nothing to wait for the disk for.
    file = {"driver": "file", "filename": path, "locking": "off", "cache": {"no-flush": True}}
    node = {"driver": kind, "read-only": not writable, "file": file, "discard": "unmap"}
    return node | ({"backing": disk(rest, writable=False) if rest else None} if kind == "qcow2" else {})


def arguments(design: Design, backing: Backing, sockets: dict[str, int], files: Sequence[int] = ()) -> list[str]:
    """`sockets` has a descriptor for the monitor, the console, the agent, and each share that virtiofsd serves."""
    accelerator = f"tcg,thread=multi,tb-size={COST_OF_EMULATION * 3 // 4}" if design.emulated else "kvm"
    return [
        PROGRAM, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-S",
        "-name", "tigon,debug-threads=on",
        "-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
        "-machine", "pc-q35-10.0,sata=off,smbus=off,i8042=off,vmport=off,dump-guest-core=off,mem-merge=off",
        "-accel", accelerator, "-cpu", EMULATED_CPU if design.emulated else "host,topoext=on",
        *(["-bios", UEFI] if design.uefi else []),
        *_processors(design.shape),
        *_memory(design, backing),
        *(word for name, number in sockets.items() for word in ("-chardev", f"socket,id={name},fd={number}")),
        "-mon", "monitor,mode=control", "-serial", "chardev:console",
        "-blockdev", json.dumps(disk(backing.disk) | {"node-name": "disk"}),
        "-blockdev", json.dumps(disk([Layer(backing.seed, "raw")], writable=False) | {"node-name": "seed"}),
        *_device("virtio-blk-pci", drive="disk", bootindex=0, werror="report"),
        *_device("virtio-blk-pci", drive="seed"),
        *_device("virtio-serial-pci", max_ports=2),
        *_device("virtserialport", chardev="agent", name=PORT, id="agent"),
        *_device("virtio-rng-pci"),
        *_device("pvpanic"),
        *_network(backing.network),
        *_device("virtio-net-pci", netdev="network", mac=MAC, romfile=""),
        *_device("pcie-root-port", id="spare", chassis=1),
        *(["-netdev", f"tap,id=private,fd={backing.tap}"] if backing.tap else []),
        *_shares(design, backing),
        *_devices(backing.devices),
        *(word for index, number in enumerate(files) for word in ("-add-fd", f"fd={number},set={index}")),
        *(["-incoming", "defer"] if backing.restores else []),
    ]  # fmt: skip


def _processors(shape: Shape) -> Iterator[str]:
    # Sockets must be alike, so where the nodes differ each core is one.
    width = shape.cores[0] if len(set(shape.cores)) == 1 else 1
    owners = [node for node, cores in enumerate(shape.cores) for _ in range(cores // width)]
    yield from ("-smp", f"{shape.vcpus},sockets={len(owners)},cores={width},threads={shape.threads}")
    for node in range(len(shape.cores)):
        yield from ("-numa", f"node,nodeid={node},memdev=ram{node}")
    for socket, node in enumerate(owners):
        yield from ("-numa", f"cpu,node-id={node},socket-id={socket}")


def _memory(design: Design, backing: Backing) -> Iterator[str]:
    yield from ("-m", f"{sum(design.shape.ram)}M")
    for node, ram in enumerate(design.shape.ram):
        values: dict[str, Any]
        if backing.template:
            values = {"qom_type": "memory-backend-file", "mem_path": f"{backing.template}/memory{node}"}
            values |= {"share": True} if backing.writes_template else {"share": False, "readonly": True, "rom": "off"}
        elif backing.huge_page:
            values = {"qom_type": "memory-backend-memfd", "hugetlb": True, "hugetlbsize": backing.huge_page * 2**20}
            values |= {"prealloc": True}
        else:  # virtiofsd must see the guest's memory
            values = {"qom_type": "memory-backend-memfd" if design.shares else "memory-backend-ram"}
        if backing.nodes:
            # Slurm counts memory for the node as a whole, so another job may have filled this part of it.
            values |= {"host_nodes": [backing.nodes[node]], "policy": "bind" if backing.huge_page else "preferred"}
        yield from _json("-object", id=f"ram{node}", size=ram * 2**20, **values)


def _network(kind: str) -> list[str]:
    if kind.startswith("/"):
        return _json("-netdev", type="stream", id="network", addr={"type": "unix", "path": kind})
    closed = "on" if kind == "closed" else "off"
    return ["-netdev", f"user,id=network,net={GATEWAY}/24,host={GATEWAY},dns={DNS},ipv6=off,restrict={closed}"]


def _shares(design: Design, backing: Backing) -> Iterator[str]:
    for index, folder in enumerate(backing.shares):
        tag = f"share{index}"
        if design.sharing == "9p":
            path = folder.replace(",", ",,")
            yield from ("-fsdev", f"local,id={tag},path={path},security_model=none,multidevs=remap")
            yield from _device("virtio-9p-pci", fsdev=tag, mount_tag=tag)
        else:
            yield from _device("vhost-user-fs-pci", chardev=tag, tag=tag)


def _devices(devices: Sequence[Sequence[str]]) -> Iterator[str]:
    for index, functions in enumerate(devices):
        # Eight ports to a slot, counted down from the last free one.
        slot, port = f"{0x1E - index // 8:x}.{index % 8}", f"lent{index}"
        yield from _device("pcie-root-port", id=port, chassis=index + 2, addr=slot, multifunction=True)
        for number, function in enumerate(functions):
            yield from _device(
                "vfio-pci", host=function, bus=port, addr=f"0.{number}", multifunction=len(functions) > 1
            )
