"""Root's part: a tap for one VM, bridged to a VXLAN device in a network namespace that ends with this process.

Frames go only to nodes that Slurm gave the job. Both UDP ports are below 1024, so no user can send or take one.
"""

import ctypes
import fcntl
import os
import socket
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import run
from tigon.slurm import own_jobs
from tigon.slurm.commands import SlurmError

from .. import owned_table, settings
from ..service import Line
from . import layout

FIRST_PORT = 530  # one for each of a job's VMs on a node, since they have the same VNI
_SOURCE_PORTS = (FIRST_PORT + layout.MOST_ON_A_NODE, FIRST_PORT + 2 * layout.MOST_ON_A_NODE)
_FILTER = f"""chain input {{
    type filter hook input priority -10
    udp dport {FIRST_PORT}-{_SOURCE_PORTS[0] - 1} udp sport > 1023 drop
}}
"""
_NEW_NETWORK, _SET_INTERFACE, _TAP_WITH_OFFLOADS = 0x40000000, 0x400454CA, 0x5002


def ports(placing: Sequence[str]) -> list[int]:
    seen, found = Counter[str](), []
    for node in placing:
        found.append(FIRST_PORT + seen[node])
        seen[node] += 1
    if len(placing) > layout.MOST_VMS or max(seen.values()) > layout.MOST_ON_A_NODE:
        raise BadInput(f"A virtual cluster has at most {layout.MOST_VMS} VMs, and {layout.MOST_ON_A_NODE} on a node.")
    return found


def _routes(addresses: Sequence[str], own: int) -> Iterator[str]:
    """Each peer gets the frames for its address, and a copy of those for no known one."""
    for index, (address, port) in enumerate(zip(addresses, ports(addresses), strict=True)):
        for mac in (layout.mac(index), "00:00:00:00:00:00") if index != own else ():
            yield f"fdb append {mac} dev overlay dst {address} port {port}\n"


def make(job: int, addresses: Sequence[str], index: int) -> int:
    """Returns the tap. This process is in the new namespace afterwards."""
    port, host = ports(addresses)[index], os.open("/proc/self/ns/net", os.O_RDONLY)
    owned_table.hold("tigon-private", _FILTER)
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_NETWORK):
        raise Failed(f"no network namespace: {os.strerror(ctypes.get_errno())}")
    # A device that is made from the host's namespace sends and listens there.
    device = f"overlay netns {os.getpid()} mtu {layout.MTU} type vxlan id {job % 2**24} dstport {port} nolearning"
    device += " srcport {} {}".format(*_SOURCE_PORTS)
    run(["/usr/bin/nsenter", f"--net=/proc/{os.getpid()}/fd/{host}", "/usr/sbin/ip", "link", "add", *device.split()])
    tap = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tap, _SET_INTERFACE, struct.pack("16sH22x", b"guest", _TAP_WITH_OFFLOADS))
    steps = ["add switch type bridge mcast_snooping 0", "set guest master switch", "set overlay master switch"]
    steps += [f"set {name} {how}" for name in ("switch", "guest", "overlay") for how in ("addrgenmode none", "up")]
    run(["/usr/sbin/ip", "-batch", "-"], stdin="".join(f"link {step}\n" for step in steps))
    run(["/usr/sbin/bridge", "-batch", "-"], stdin="".join(_routes(addresses, index)))
    return tap


def serve(line: Line, request: dict[str, Any]) -> None:
    """A job only says how its VMs are laid out. Which nodes it has is Slurm's word, and who it is the kernel's."""
    peer, placing, index = line.peer(), list(map(str, request["placing"])), int(request["index"])
    try:
        job = own_jobs.show(peer.job) if peer.job else None
    except SlurmError as error:
        raise Failed(f"Slurm did not say what the job has: {error}") from None
    if not peer.job or not job or job.uid != peer.uid or "RUNNING" not in job.states:
        raise BadInput("A private network goes only to a running job of one's own.")
    here = 0 <= index < len(placing) and placing[index] == settings.load().hypervisor.node
    if not here or not job.memory.keys() >= set(placing):
        raise BadInput("A private network spans only its job's nodes.")
    addresses = {node: socket.gethostbyname(node) for node in set(placing)}
    tap = make(peer.job, [addresses[node] for node in placing], index)
    try:
        line.send([tap], ready=True)
        line.receive()
    finally:
        run(["/usr/sbin/ip", "link", "delete", "overlay"])  # whoever still holds the tap holds the namespace
