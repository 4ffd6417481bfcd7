"""A lab's first network, on whose first address its clouds answer."""

import ipaddress
import itertools

from ..schema.site import Site

PORTS = {"lab": 6822, "aws": 6824, "gce": 6825}
_OWN_SUBNETS = ("10.213.0.0/16", "172.29.0.0/16", "192.168.213.0/24")


def first_subnet(site: Site) -> str:
    """Slurm's, or if the inventory declares none for it, one that no declared network overlaps."""
    if name := site.network_for("slurm"):
        return site.networks[name].subnet
    taken = [ipaddress.IPv4Network(network.subnet) for network in site.networks.values()]
    choices = itertools.chain(_OWN_SUBNETS, (f"100.{n}.0.0/16" for n in range(64, 128)))
    return next(choice for choice in choices if not any(ipaddress.IPv4Network(choice).overlaps(net) for net in taken))


def stand_in_url(site: Site, kind: str) -> str:
    return f"http://{ipaddress.IPv4Network(first_subnet(site))[1]}:{PORTS[kind]}"
