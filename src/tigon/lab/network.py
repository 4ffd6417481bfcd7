"""A bridge for each network, in a namespace of the lab's own. Nothing is routed in or out."""

import ipaddress
import json
import socket
from pathlib import Path

from tigon.base.programs import run

from .layout import Host, Lab

_NAMESPACES = Path("/run/netns")


def _batch(namespace: str, commands: list[str]) -> None:
    run(["ip", "-netns", namespace, "-batch", "-"], stdin="\n".join([*commands, ""]))


def _links(namespace: str) -> set[str]:
    return {link["ifname"] for link in json.loads(run(["ip", "-json", "-netns", namespace, "link"]))}


def make_switch(lab: Lab) -> None:
    if not (_NAMESPACES / lab.switch).exists():
        run(["ip", "netns", "add", lab.switch])
    present, commands = _links(lab.switch), ["link set lo up"]
    for index, subnet in enumerate(lab.networks):
        if f"br{index}" not in present:
            # Or it would take a port's address, and change it as servers come and go.
            commands.append(f"link add br{index} address 52:54:00:74:{index:02x}:00 type bridge")
        net = ipaddress.IPv4Network(subnet)
        commands += [f"address replace {net[1]}/{net.prefixlen} dev br{index}", f"link set br{index} up"]
    _batch(lab.switch, commands)


def port(lab: Lab, host: Host, subnet: str) -> str:
    return f"h{host.number}n{lab.networks.index(subnet)}"


def mac(lab: Lab, host: Host, subnet: str) -> str:
    return f"52:54:00:74:{lab.networks.index(subnet):02x}:{host.number:02x}"


def plug_in(lab: Lab, host: Host) -> None:
    """Made afresh, so that it does not matter how far an earlier try got."""
    namespace, present = lab.namespace(host), _links(lab.switch)
    outside = [f"link delete {name}" for subnet in host.addresses if (name := port(lab, host, subnet)) in present]
    inside = ["link set lo up"]
    for index, (subnet, address) in enumerate(host.addresses.items()):
        name = port(lab, host, subnet)
        if host.kind == "virtual":
            outside.append(f"tuntap add {name} mode tap")
        else:
            outside.append(
                f"link add {name} type veth peer eth{index} address {mac(lab, host, subnet)} netns {namespace}"
            )
            inside += [f"address add {address} dev eth{index}", f"link set eth{index} up"]
        outside.append(f"link set {name} master br{lab.networks.index(subnet)} up")
    if host.kind != "virtual" and not (_NAMESPACES / namespace).exists():
        run(["ip", "netns", "add", namespace])
    _batch(lab.switch, outside)
    if host.kind != "virtual":
        _batch(namespace, inside)


def unplug(lab: Lab, host: Host) -> None:
    ports = _links(lab.switch).intersection(port(lab, host, subnet) for subnet in host.addresses)
    _batch(lab.switch, [f"link delete {name}" for name in ports])
    if (_NAMESPACES / lab.namespace(host)).exists():
        run(["ip", "netns", "delete", lab.namespace(host)])


def inside(lab: Lab, *command: str) -> list[str]:
    return ["nsenter", f"--net={_NAMESPACES / lab.switch}", *command]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def service_relay(lab: Lab, own_port: int, address: str) -> list[str]:
    """The command that joins a port on loopback to a service in the lab, which asks for a secret of its own."""
    onward = " ".join(inside(lab, "socat", "-", f"TCP:{address},nodelay,connect-timeout=5"))
    return [
        "socat",
        f"TCP-LISTEN:{own_port},bind=127.0.0.1,fork,reuseaddr,nodelay,backlog=64",
        f"EXEC:'{onward}',nofork",
    ]


def ssh_relay(lab: Lab, host: Host) -> list[str]:
    """The command that joins a socket, which only the lab's owner can open, to the host's SSH port."""
    address = next(iter(host.addresses.values())).partition("/")[0]
    listen = f"UNIX-LISTEN:{lab.socket(host)},fork,unlink-early,user={lab.owner},mode=600,backlog=64"
    return inside(lab, "socat", listen, f"TCP:{address}:22,nodelay,connect-timeout=5")


def remove(lab: Lab) -> None:
    for namespace in _NAMESPACES.glob(f"{lab.switch}*"):
        run(["ip", "netns", "delete", namespace.name])
