"""Counts, in nftables, the bytes that a bought node is billed for."""

import ipaddress
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from tigon.base.programs import capture, run

COUNTERS = ("sent", "crossed")  # out of the cloud's subnets, and between its zones
_TABLE = "inet tigon_market"


def rules(given: Mapping[str, Any], addresses: Sequence[str]) -> str:
    """In AWS a subnet is a zone, and both ends pay. Google's one subnet spans the zones, and the sender pays."""
    own = [
        net for net in given["subnets"] if any(ipaddress.ip_address(a) in ipaddress.ip_network(net) for a in addresses)
    ]
    leaving, arriving = [], []
    if given["kind"] == "aws":
        if others := ", ".join(net for net in given["subnets"] if net not in own):
            leaving.append(f"ip daddr {{ {others} }} counter name crossed")
            arriving.append(f"ip saddr {{ {others} }} counter name crossed")
    elif given["several_zones"]:
        within, itself = ", ".join(given["subnets"]), ", ".join(addresses)
        leaving.append(f"ip daddr {{ {within} }} ip daddr != {{ {itself} }} counter name crossed")
    if given["kind"] == "aws" and given["data"]:
        leaving.append("meta skuid 0 tcp dport 443 accept")  # staging, through S3's gateway endpoint
    free = ", ".join([*given["subnets"], "127.0.0.0/8", "169.254.0.0/16"])
    leaving += [f"ip daddr != {{ {free} }} counter name sent", "ip6 daddr 2000::/3 counter name sent"]
    return f"""table {_TABLE}
    flush table {_TABLE}
    table {_TABLE} {{
        counter sent {{ }}
        counter crossed {{ }}
        chain leaving {{ type filter hook postrouting priority 0; {"".join(f"{rule}; " for rule in leaving)}}}
        chain arriving {{ type filter hook prerouting priority 0; {"".join(f"{rule}; " for rule in arriving)}}}
    }}
    """


def count(given: Mapping[str, Any]) -> None:
    """What has been counted so far stays."""
    links = json.loads(run(["ip", "-json", "-4", "address"]))
    addresses = [each["local"] for link in links for each in link["addr_info"]]
    run(["nft", "-f", "-"], stdin=rules(given, addresses))


def counted() -> dict[str, int]:
    shown = capture(["nft", f"list counters table {_TABLE}"]).stdout
    found = dict(re.findall(r"counter (\w+) {\s*packets \d+ bytes (\d+)", shown))
    return {name: int(found.get(name, 0)) for name in COUNTERS}
