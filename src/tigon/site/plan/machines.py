"""The nodes that boot over the network, as their hosts' variables describe them."""

import ipaddress
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from tigon.base.problems import Problem, some

from ..cluster import Cluster, is_address
from ..schema.operations import INTERFACE


@dataclass(frozen=True)
class Machine:
    mac: str
    address: str
    interfaces: dict[str, str]  # the others, by name or MAC, each with its address and prefix length

    @property
    def addresses(self) -> list[str]:
        return [self.address, *(address.partition("/")[0] for address in self.interfaces.values())]


def read_mac(value: object) -> str:
    """In any of the ways that makers and switches print one."""
    if isinstance(value, int):
        raise ValueError("YAML has read it as a number. Put it in quotes.")
    digits = re.sub(r"[-:. ]", "", str(value)).lower()
    if not re.fullmatch(r"[0-9a-f]{12}", digits) or int(digits[:2], 16) & 1 or not int(digits, 16):
        raise ValueError(f"{str(value)[:40]!r} is not the MAC address of one interface, such as 3c:ec:ef:01:02:03")
    return ":".join(re.findall("..", digits))


def _read_interfaces(value: Any) -> dict[str, str]:
    try:
        if all(re.fullmatch(INTERFACE, name) and "/" in address for name, address in value.items()):
            return {name: str(ipaddress.IPv4Interface(address.strip())) for name, address in value.items()}
    except (AttributeError, TypeError, ValueError):
        pass
    raise ValueError("expected each interface's name and address, such as {ib0: 10.2.0.7/16}")


def declared(cluster: Cluster) -> dict[str, Machine]:
    """For an inventory that has passed `problems`."""
    given = cluster.inventory.machines
    return {
        host: Machine(
            read_mac(given[host]["mac"]),
            cluster.inventory.addresses[host],
            _read_interfaces(given[host].get("interfaces") or {}),
        )
        for host in cluster.diskless
    }


def problems(cluster: Cluster) -> Iterator[Problem]:
    """A lab gives its hosts addresses of its own, so an inventory that is only for one needs none."""
    if cluster.site.lab.only:
        return
    given, addresses = cluster.inventory.machines, cluster.inventory.addresses
    if lacking := [host for host in cluster.diskless if not given.get(host, {}).get("mac")]:
        yield Problem("mac", f"{some(lacking)} boot over the network, so each needs this variable")
    if unplaced := [host for host in cluster.diskless if not is_address(addresses.get(host, ""))]:
        yield Problem("ansible_host", f"{some(unplaced)} boot over the network, so each needs its IPv4 address here")
    faults = [
        Problem(f"hosts.{host}.{key}", str(error))
        for host in cluster.diskless
        for key, error in _faults(given.get(host, {}))
    ]
    yield from faults[:20]
    if not (lacking or unplaced or faults):
        yield from _clashes(cluster, declared(cluster))


def _faults(variables: Mapping[str, Any]) -> Iterator[tuple[str, ValueError]]:
    for key, read in (("mac", read_mac), ("interfaces", _read_interfaces)):
        try:
            if variables.get(key):
                read(variables[key])
        except ValueError as error:
            yield key, error


def _clashes(cluster: Cluster, machines: Mapping[str, Machine]) -> Iterator[Problem]:
    owners: dict[str, str] = {}
    for host, machine in machines.items():
        for key, value in [("mac", machine.mac), *(("interfaces", each) for each in machine.addresses[1:])]:
            if owners.setdefault(value, host) != host:
                yield Problem(f"hosts.{host}.{key}", f"{value} is also {owners[value]}'s")
    slurm = cluster.network_for("slurm")
    for name, network in cluster.site.networks.items():
        subnet = ipaddress.IPv4Network(network.subnet)
        outside = [
            host
            for host, machine in machines.items()
            if name in (slurm, cluster.network_for("mpi"), *(fs.network for fs in cluster.mounted(host).values()))
            if not any(ipaddress.IPv4Address(a) in subnet for a in machine.addresses[: 1 if name == slurm else None])
        ]
        if outside:
            key = "ansible_host" if name == slurm else "interfaces"
            yield Problem(key, f"{some(outside)} need an address here in the network {name}, {subnet}")
