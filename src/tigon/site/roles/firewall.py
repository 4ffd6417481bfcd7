"""What each host lets in."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import urlsplit

from tigon.base.nodelist import short_name

from ..plan.plan import Plan
from ..schema.operations import ADMIT_PORT, BOOT_PORT, EXPORTER_PORT, METRICS_PORT, PROMETHEUS_PORT
from ..schema.site import Site

Rule = dict[str, Any]

HOSTS = "@hosts"  # among a rule's sources, the set of the cluster's own addresses
_SITES = "The site's own"

# Servers that connect to their clients.
_CALLBACKS = {"lustre": ("tcp", 988), "beegfs": ("udp", 8004)}


def merged(subnets: Iterable[str]) -> list[str]:
    return list(map(str, ipaddress.collapse_addresses(map(ipaddress.IPv4Network, subnets))))


def _rule(what: str, protocol: str, ports: Iterable[object], sources: Iterable[str] | None) -> Rule:
    """No ports means all of them, and None for the sources means anyone."""
    given = ["0.0.0.0/0"] if sources is None else list(sources)
    subnets = merged(source for source in given if source != HOSTS)
    admitted = None if subnets == ["0.0.0.0/0"] else [HOSTS, *subnets] if HOSTS in given else subnets
    return {"what": what, "protocol": protocol, "ports": list(map(str, ports)), "sources": admitted}


def hosts_file(plan: Plan) -> str:
    """Apart from the rules, so that a host can take up a new node with no run of its own."""
    lines = ["# Written by Tigon: the addresses of the cluster's hosts."]
    if plan.own_addresses:
        lines += ["add element inet tigon hosts {", *(f"{address}," for address in plan.own_addresses), "}"]
    return "\n".join([*lines, ""])


def serving(plan: Plan) -> list[str]:
    """The hosts that must let in a new node before slurmctld knows it, or that slurmctld sends nothing."""
    cluster = plan.cluster
    return list(dict.fromkeys([*cluster.controllers, cluster.database, cluster.storage, *cluster.group("monitor")]))


def _ssh(plan: Plan, port: int) -> Rule:
    return _rule("SSH", "tcp", sorted({22, port}), [*plan.cluster.site.firewall.ssh_from, HOSTS, *plan.subnets])


def rules(plan: Plan, host: str | None, pool: str | None, ssh_port: int = 22) -> list[Rule] | None:
    """For a host, or without one for the nodes of a pool that get a kit. None turns the firewall off."""
    if not plan.cluster.site.firewall.enabled:
        return None
    return [rule for rule in (_ssh(plan, ssh_port), *_rules(plan, host, pool)) if rule["sources"] != []]


def decided(plan: Plan, host: str, ssh_port: int) -> list[Rule]:
    """The rules for Tigon's own daemons, and those in which the site has said who may connect, even if nobody."""
    guessed = {"NFS", *(what for what, _, _ in _servers(plan.cluster.site))}  # these may have other clients too
    every = (_ssh(plan, ssh_port), *_rules(plan, host, plan.pool_of(host)))
    return [rule for rule in every if rule["what"] == _SITES or (rule["sources"] != [] and rule["what"] not in guessed)]


def _only_rdma(source: str) -> bool:
    return set(re.findall(r"@(tcp|o2ib)", source)) == {"o2ib"}


def _servers(site: Site) -> Iterator[tuple[str, str, int]]:
    """The site's own that the inventory names, which may run on a host of the cluster."""
    for uri in map(urlsplit, site.directory.uri if site.directory else ()):
        name, _, port = uri.netloc.partition(":")
        yield "The directory", name, int(port) if port.isdigit() else 636 if uri.scheme == "ldaps" else 389
    for fs in site.filesystems.values():
        if fs.source and fs.type == "nfs":
            yield "The site's NFS", fs.source.partition(":")[0], 2049
    for name, _, port in (each.partition(":") for each in site.monitoring.alertmanagers):
        yield "Alertmanager", name, int(port)


def _rules(plan: Plan, host: str | None, pool: str | None) -> Iterator[Rule]:
    cluster, site, own = plan.cluster, plan.cluster.site, [HOSTS, *plan.subnets]

    def addresses(hosts: Iterable[str]) -> list[str]:
        return list(filter(None, map(plan.slurm_addresses.get, hosts)))

    monitors = addresses(cluster.group("monitor"))
    if pool or host in cluster.logins:
        yield from (_rule("Jobs, srun and MPI", protocol, [], own) for protocol in ("tcp", "udp"))
    # Lustre over RDMA uses no TCP port.
    over_ip = (fs for fs in cluster.mounted(host, pool).values() if not _only_rdma(fs.source or ""))
    for kind in sorted({fs.type for fs in over_ip} & _CALLBACKS.keys()):
        yield _rule(f"The servers of {kind}", _CALLBACKS[kind][0], _CALLBACKS[kind][1:], None)
    yield _rule("The node exporter", "tcp", [EXPORTER_PORT], monitors)
    if host in cluster.controllers:
        yield _rule("slurmctld", "tcp", [6817], own)
        yield _rule("Time", "udp", [123], own)
        yield _rule("Cloud nodes that join", "tcp", [6821], plan.cloud_subnets)
        yield _rule("Images for VM jobs", "tcp", [6823], own if cluster.hypervisors else [])
        yield _rule("The cluster's metrics", "tcp", [METRICS_PORT], monitors)
        if site.boot and (booting := addresses(cluster.diskless)):
            yield _rule("DHCP", "udp", [67], None) | {"interface": plan.boot_interface}
            yield _rule("TFTP", "udp", [69], booting)
            yield _rule("Network boot", "tcp", [BOOT_PORT, ADMIT_PORT], booting)
    if site.portal and host in cluster.logins:
        yield _rule("The portal", "tcp", [site.portal.port], site.portal.sources)
    if host == cluster.database:
        yield _rule("slurmdbd", "tcp", [6819], own)
    if host == cluster.storage and any(not fs.source for fs in cluster.filesystems.values()):
        yield _rule("NFS", "tcp", [2049], own)
    if host in cluster.group("monitor"):
        yield _rule("Prometheus", "tcp", [PROMETHEUS_PORT], [*addresses(cluster.controllers), *site.monitoring.readers])
    seen = plan.observed.get(host or "")
    names = {host.lower(), short_name(host).lower(), *seen.addresses} if host and seen else ()
    for what, server, port in _servers(site):
        yield _rule(what, "tcp", [port], own if server.lower() in names else [])
    for each in site.firewall.open:
        if any(name in ("all", host, pool) or host in cluster.holding(name) for name in each.hosts):
            yield _rule(_SITES, each.protocol, each.ports, own if each.sources is None else each.sources)
