"""Proves a project of Google's by asking which permissions it grants, its quotas and its routes."""

import ipaddress
from collections.abc import Mapping, Sequence
from typing import Any

from ..preflight import Need, Quota
from ..protocol import Cause, CloudError
from . import permissions
from .catalogue import GceCatalogue


class GcePreflight:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.catalogue = settings, GceCatalogue(settings)
        self.api = self.catalogue.api

    def permissions(self, needs: Sequence[Need], image: str | None) -> str:
        (where, subnet), project, bucket = self.catalogue.subnetwork(), self.api.project, self.settings["bucket"]
        asked = {
            f"the project {project}": (
                permissions.PROJECT,
                self.api.call(
                    "projects.testIamPermissions", resource=project, body={"permissions": permissions.PROJECT}
                ),
            ),
            f"the subnetwork {subnet['name']}": (
                permissions.SUBNETWORK,
                self.api.call(
                    "subnetworks.testIamPermissions",
                    resource=subnet["name"],
                    body={"permissions": permissions.SUBNETWORK},
                    **where,
                ),
            ),
            f"the bucket {bucket}": (
                permissions.BUCKET,
                self.api.call("buckets.testIamPermissions", bucket=bucket, permissions=permissions.BUCKET),
            ),
        }
        lacking = [
            f"{', '.join(absent)} on {place}"
            for place, (needed, answer) in asked.items()
            if (absent := sorted(set(needed) - set(answer.get("permissions", ()))))
        ]
        if lacking:
            raise CloudError(Cause.REFUSED, f"the service account lacks {'; '.join(lacking)}")
        return f"Google says that all {sum(len(needed) for needed, _ in asked.values())} are granted"

    def quotas(self, need: Need) -> list[Quota]:
        """A spot instance counts as an ordinary one, until the region is given a quota for such."""
        rows = {row["metric"]: row for row in self.api.call("regions.get", region=self.settings["region"])["quotas"]}
        series = f"{need.flavour.partition('-')[0].upper()}_CPUS"
        cpus = series if series in rows and series != "E2_CPUS" else "CPUS"
        cpus = "PREEMPTIBLE_CPUS" if need.spot and rows.get("PREEMPTIBLE_CPUS", {}).get("limit") else cpus
        return [
            Quota(name, rows[name]["limit"], rows[name]["usage"], each)
            for name, each in ((cpus, need.vcpus), ("INSTANCES", 1))
            if name in rows and rows[name]["limit"] >= 0
        ]

    def has_image(self, name: str) -> bool:
        return name in self.catalogue.images()

    def unrouted(self, addresses: Sequence[str]) -> list[str]:
        """What a Cloud Router has learnt by BGP is not in the list of routes."""
        where, subnet = self.catalogue.subnetwork()
        routes = [
            r for r in self.api.pages("routes.list", project=where["project"]) if r["network"] == subnet["network"]
        ]
        for router in (r for r in self.api.pages("routers.list", **where) if r["network"] == subnet["network"]):
            status = self.api.call("routers.getRouterStatus", router=router["name"], **where)
            routes += status.get("result", {}).get("bestRoutes", ())
        # Nodes have no public address, so what goes to the internet's gateway goes through Cloud NAT or nowhere.
        reached = [ipaddress.ip_network(route["destRange"]) for route in routes if "nextHopGateway" not in route]
        return [
            f"{subnet['name']} has no route to {address}. Add one through the VPN, an interconnect or a peering."
            for address in addresses
            if not any(ipaddress.ip_address(address) in each for each in reached)
        ]
