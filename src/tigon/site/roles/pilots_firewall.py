"""What outside jobs may connect to. They share their node's network, so its firewall tells them apart by their user."""

from typing import Any

from ..cluster import is_address
from ..plan.plan import Plan
from ..schema.pilots import Pilots
from .firewall import merged

_DNS, _SLURMCTLD, _HTCONDOR = 53, 6817, 9618
_LINK_LOCAL = "169.254.0.0/16"  # where clouds hand out credentials


def rules(plan: Plan, rule: Pilots) -> dict[str, Any]:
    """The cluster's hosts are closed too. slurmctld is for the task prolog: the container cannot log in to it."""
    servers = (fs.source.partition(":")[0] for fs in plan.cluster.filesystems.values() if fs.source)
    return {
        "uid": rule.uid,
        "ports": sorted({_DNS, _SLURMCTLD, _HTCONDOR, int(rule.collector.partition(":")[2] or _HTCONDOR)}),
        "open": merged(rule.reach),
        "closed": merged([*plan.subnets, *filter(is_address, servers), _LINK_LOCAL]),
    }
