"""The site's own services, which a host's first firewall would cut off."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tigon.base.problems import some

from ..roles import firewall
from .plan import Plan

Listener = Mapping[str, Any]  # its protocol, port, program and unit

# What Tigon itself sets up or replaces, Slurm's jobs, and what only looks for neighbours.
_NOT_THE_SITES = re.compile(
    r"(slurm(ctld|dbd|d)|.*slurmstepd|sackd|tigon-.*|chrony|ntp(sec)?|openntpd|rpcbind|rpc-statd|nfs-mountd"
    r"|systemd-(resolved|networkd)|avahi-daemon)\.(service|scope)"
)
_CLIENTS = {("udp", 68), ("udp", 546), ("tcp", 111), ("udp", 111)}  # of DHCP and NFS


def _among(port: int, ranges: Iterable[object]) -> bool:
    ends = (str(each).split("-") for each in ranges)
    return any(int(each[0]) <= port <= int(each[-1]) for each in ends)


def _cut_off(plan: Plan, host: str, listeners: Sequence[Listener], ssh_port: int) -> Iterable[Listener]:
    decided = firewall.decided(plan, host, ssh_port)
    for each in listeners:
        ours = _NOT_THE_SITES.fullmatch(each["unit"]) or each["program"] in ("srun", "salloc", "slurmstepd")
        listed = any(rule["protocol"] == each["protocol"] and _among(each["port"], rule["ports"]) for rule in decided)
        if not (ours or listed or (each["protocol"], each["port"]) in _CLIENTS):
            yield each


def refusal(plan: Plan, answers: Mapping[str, Mapping[str, Any]]) -> str:
    """Nothing if the run may go on. Only a host that has no firewall yet reports listeners."""
    if not plan.cluster.site.firewall.enabled:
        return ""
    hosts = defaultdict(list)
    for host, facts in answers.items():
        for each in _cut_off(plan, host, facts["listeners"], facts["ssh_port"]):
            program = re.sub(r"[^\w .,@+-]", "?", each["program"]) or "the kernel"
            hosts[each["port"], each["protocol"], program].append(host)
    if not hosts:
        return ""
    found = [
        f"  {program}, {protocol} port {port}, on {some(list(dict.fromkeys(names)))}"
        for (port, protocol, program), names in sorted(hosts.items())
    ]
    (port, protocol, _), (host, *_) = min(hosts.items())
    return "\n".join(
        [
            "The firewall would cut off these services, so no host has been changed:",
            *found,
            "Stop each, or list it under cluster_firewall.open, such as:",
            f"  - {{ports: {port}, protocol: {protocol}, hosts: {host}, sources: 0.0.0.0/0}}",
            "Without sources it serves the cluster alone, and with `sources: []` nobody.",
        ]
    )
