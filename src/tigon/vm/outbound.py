"""The firewall for users' own images. Their traffic leaves the node from passt, as the user tigon-outbound."""

import contextlib
import ipaddress
import json
import re
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.programs import run

from . import owned_table, qemu

FILE = Path("/etc/tigon/vm-outbound.json")


def rules(where: Mapping[str, Any], resolvers: Sequence[str]) -> str:
    def to(addresses: Sequence[str], verdict: str) -> list[str]:
        return [f"ip daddr {{ {', '.join(addresses)} }} {verdict}"] if addresses else []

    chain = [
        "meta nfproto ipv6 reject",
        *to(resolvers, "udp dport 53 accept"),
        "fib daddr type local reject",
        *to(where["never"], "reject"),
        *to(where["allowed"], "accept"),
        *to(where["not_public"], "reject"),
        "accept" if where["internet"] else "reject",
    ]
    return (
        "chain guests {\n" + "\n".join(chain) + "\n}\n"
        'chain output {\ntype filter hook output priority 0\nmeta skuid "tigon-outbound" jump guests\n}\n'
    )


def load() -> None:
    """Before every such VM's network starts, so that the newest rules hold for all that run."""
    table = f"table inet tigon-vm\ndelete table inet tigon-vm\ntable inet tigon-vm {{\n{_chains()}}}\n"
    run(["/usr/sbin/nft", "--file", "-"], stdin=table)


def carry() -> int:
    """Runs passt on the connection that systemd has accepted, under a copy of the rules that no flush removes."""
    owned_table.hold("tigon-vm", _chains())
    user = ["/usr/bin/setpriv", "--reuid=tigon-outbound", "--regid=tigon-outbound", "--clear-groups"]
    options = ["--foreground", "--quiet", "--one-off", "--fd", "3", "--ipv4-only", "--no-dhcp", "--no-map-gw"]
    options += [f"--address={qemu.ADDRESS}", "--netmask=24", f"--gateway={qemu.GATEWAY}", f"--dns-forward={qemu.DNS}"]
    return subprocess.call([*user, "/usr/bin/passt", *options], pass_fds=[3])


def _chains() -> str:
    listed = re.findall(r"^nameserver\s+([\d.]+)\s*$", Path("/etc/resolv.conf").read_text(), re.MULTILINE)
    resolvers = [str(ipaddress.IPv4Address(address)) for address in listed[:1]]
    where = json.loads(FILE.read_text())
    for name in where["never_named"]:
        with contextlib.suppress(OSError):  # then this node cannot mount from it either
            where["never"] += socket.gethostbyname_ex(name)[2]
    where["never"] = list(map(str, ipaddress.collapse_addresses(map(ipaddress.IPv4Network, where["never"]))))
    return rules(where, resolvers)
