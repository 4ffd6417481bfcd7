"""What an OpenStack's security groups let in."""

import ipaddress
from collections.abc import Iterable
from typing import Any

from ..cluster import Cluster
from ..roles.firewall import merged


def wanted(
    cluster: Cluster, cloud: str, owner: str, subnets: Iterable[str], hosts: Iterable[str] = ()
) -> list[dict[str, Any]]:
    """`subnets` are the clouds', and `hosts` the addresses of the cluster's hosts. Jobs and srun use any port."""
    given = cluster.site.clouds[cloud]
    near = list(dict.fromkeys([*subnets, *given.allow, *(net.subnet for net in cluster.site.networks.values())]))
    networks = list(map(ipaddress.IPv4Network, near))
    apart = merged(host for host in hosts if not any(ipaddress.IPv4Address(host) in each for each in networks))
    groups: list[dict[str, Any]] = [{"name": owner, "rules": [{"source": each} for each in ("members", *near, *apart)]}]
    if given.servers:
        groups.append({"name": f"{owner}.ssh", "rules": [{"source": each, "port": 22} for each in given.ssh_from]})
    return groups
