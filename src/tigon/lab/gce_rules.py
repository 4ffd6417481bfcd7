"""What Google refuses, beyond what its APIs' descriptions say."""

import re
from typing import Any

Row = dict[str, Any]

# From "IAM Permissions" on each method's page of the REST reference. To create, also those that its fields need.
NEEDS = {
    "buckets.testIamPermissions": "",
    "globalOperations.wait": "compute.globalOperations.get",
    "images.delete": "compute.images.delete",
    "images.insert": "compute.images.create compute.images.setLabels storage.objects.get",
    "images.list": "compute.images.list",
    "instances.aggregatedList": "compute.instances.list",
    "instances.bulkInsert": "compute.instances.create compute.instances.setLabels compute.instances.setMetadata "
    "compute.instances.setTags compute.disks.create compute.images.useReadOnly compute.subnetworks.use",
    "instances.delete": "compute.instances.delete",
    "instances.get": "compute.instances.get",
    "instances.getSerialPortOutput": "compute.instances.getSerialPortOutput",
    "machineTypes.list": "compute.machineTypes.list",
    "objects.delete": "storage.objects.delete",
    "objects.insert": "storage.objects.create",
    "objects.list": "storage.objects.list",
    "projects.testIamPermissions": "",
    "regions.get": "compute.regions.get",
    "routers.getRouterStatus": "compute.routers.get",
    "routers.list": "compute.routers.list",
    "routes.list": "compute.routes.list",
    "subnetworks.get": "compute.subnetworks.get",
    "subnetworks.testIamPermissions": "",
    "zoneOperations.get": "compute.zoneOperations.get",
}


class Refusal(Exception):
    """A status, and a reason."""


def check_instance(given: Row) -> None:
    kind, scheduling, disk = given["machineType"], given["scheduling"], given["disks"][0]["initializeParams"]
    spot, moves = scheduling.get("provisioningModel") == "SPOT", scheduling.get("onHostMaintenance") != "TERMINATE"
    # "Set the host maintenance policy for a compute instance", Limitations; and the API's own words.
    if kind.startswith("e2-") and not spot and not moves:
        raise Refusal(400, "e2 instances do not support onHostMaintenance=TERMINATE unless they are preemptible.")
    # "Live migration process during maintenance events", Limitations.
    if moves and (spot or re.match(r"[agh]\d", kind)):
        raise Refusal(400, "This instance does not support live migration.")
    # "About Hyperdisk": only such a disk has a provisioned performance.
    if "provisionedIops" in disk and not disk.get("diskType", "").startswith("hyperdisk"):
        raise Refusal(400, "Provisioned IOPS cannot be specified with this disk type.")
    # "Organize resources using labels", Requirements.
    if not all(re.fullmatch(r"[a-z0-9_-]{0,63}", value) for value in given["labels"].values()):
        raise Refusal(400, "Invalid value for field 'resource.labels'.")


def billed_iops(given: Row) -> int:
    """From "About Hyperdisk Balanced": 3,000 are free, and N4 and C4 get 6 more for each GiB unless told."""
    disk = given["disks"][0]["initializeParams"]
    usual = 3000 + 6 * int(disk["diskSizeGb"]) if given["machineType"].startswith(("n4-", "c4-")) else 3000
    return int(disk.get("provisionedIops", usual)) - 3000
