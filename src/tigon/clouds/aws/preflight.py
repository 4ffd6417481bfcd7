"""Proves an AWS account by dry runs, its quotas and its route tables."""

import ipaddress
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..preflight import Need, Quota
from ..protocol import Order, Purchase
from .api import OWNER, Row, filters, tags
from .catalogue import AwsCatalogue, snapshots_of
from .nodes import Aws

# The codes in Service Quotas of each family's vCPUs, on demand and as spot instances.
_QUOTAS = {
    r"(g|gr|vt)\d": ("L-DB2E81BA", "L-3819A6DF"),
    r"p\d": ("L-417A185B", "L-7212CCBC"),
    r"f\d": ("L-74FC7D96", "L-88CF9481"),
    r"x\d": ("L-7295265B", "L-E3A00192"),
    r"[acdhimrtz]\d": ("L-1216C47A", "L-34B43A08"),
}


class AwsPreflight:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.nodes, self.catalogue = Aws(settings), AwsCatalogue(settings)
        self.api = self.nodes.api

    def _dry_run(self, action: str, **arguments: Any) -> str:
        self.api.call(action, allow=["DryRunOperation"], DryRun=True, **arguments)
        return action

    def permissions(self, needs: Sequence[Need], image: str | None) -> str:
        """A dry run needs something to run on. What the cluster has none of yet is named as untried."""
        self.catalogue.remove_leftovers(for_real=False)
        self.nodes.spot_prices({need.flavour for need in needs})
        tried = set(self._dry_runs(needs, image))
        untried = [action for action in ("RunInstances", "TerminateInstances") if action not in tried]
        said = f"every list was read, and dry runs passed: {', '.join(sorted(tried)) or 'none'}"
        return said + (f". Only --launch proves {' and '.join(untried)}" if untried else "")

    def _dry_runs(self, needs: Sequence[Need], image: str | None) -> Iterator[str]:
        for row in self.api.images(name=image, state="available") if image else ():
            for need in needs:
                order = Order("check", "check", "", row["Name"], "", (), Purchase(need.flavour, need.zone, need.spot))
                yield self._dry_run("RunInstances", **self.nodes.request([order]))
            yield self._dry_run("DeregisterImage", ImageId=row["ImageId"])
            yield from (self._dry_run("DeleteSnapshot", SnapshotId=snapshot) for snapshot in snapshots_of(row))
        for server in self.nodes.servers()[:1]:
            yield self._dry_run("TerminateInstances", InstanceIds=[server.id])
            yield self._dry_run("GetConsoleOutput", InstanceId=server.id)
            yield self._dry_run("CreateTags", Resources=[server.id], Tags=tags({OWNER: self.api.owner}))

    def quotas(self, need: Need) -> list[Quota]:
        """AWS does not say how much of one is in use."""
        codes = (pair[need.spot] for family, pair in _QUOTAS.items() if re.match(family, need.flavour))
        found = (self.api.call("GetServiceQuota", "service-quotas", ServiceCode="ec2", QuotaCode=c) for c in codes)
        return [Quota(each["Quota"]["QuotaName"], each["Quota"]["Value"], 0, need.vcpus) for each in found]

    def has_image(self, name: str) -> bool:
        return name in self.catalogue.images()

    def unrouted(self, addresses: Sequence[str]) -> list[str]:
        subnets, faults = self.catalogue.subnets(), []
        tables = self.api.pages(
            "DescribeRouteTables", "RouteTables", Filters=filters({"vpc-id": [subnets[0]["VpcId"]]})
        )
        for subnet in (row["SubnetId"] for row in subnets):
            own = (t for t in tables if any(each.get("SubnetId") == subnet for each in t["Associations"]))
            main = (t for t in tables if any(each.get("Main") for each in t["Associations"]))
            table = next(own, None) or next(main)
            for address in addresses:
                if fault := _fault(table["Routes"], ipaddress.IPv4Address(address)):
                    faults.append(
                        f"{subnet} {fault} {address}. Add a route to {table['RouteTableId']} through the VPN, "
                        "a transit gateway or a peering."
                    )
        return faults


def _fault(routes: Sequence[Row], address: ipaddress.IPv4Address) -> str:
    if any("DestinationPrefixListId" in r and not r.get("GatewayId", "").startswith("vpce-") for r in routes):
        return ""  # the site's own list of prefixes, which may have it
    given = ((ipaddress.IPv4Network(r["DestinationCidrBlock"]), r) for r in routes if "DestinationCidrBlock" in r)
    _, route = max((each for each in given if address in each[0]), key=lambda each: each[0].prefixlen, default=(0, {}))
    if route.get("NatGatewayId"):
        return "has only a NAT gateway to"
    # Nodes have no public address, so an internet gateway carries nothing of theirs.
    dead = not route or route.get("State") == "blackhole" or route.get("GatewayId", "").startswith("igw-")
    return "has no route to" if dead else ""
