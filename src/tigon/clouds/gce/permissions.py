"""The permissions that a cluster's service account needs, by where Google looks for them."""

from typing import Any


def _of(**verbs: str) -> list[str]:
    return [f"compute.{kind}.{verb}" for kind, each in verbs.items() for verb in each.split()]


PROJECT = _of(
    disks="create",
    globalOperations="get",
    images="create delete list setLabels useReadOnly",
    instances="create delete get getSerialPortOutput list setLabels setMetadata setTags",
    machineTypes="list",
    regions="get",
    zoneOperations="get",
)
SUBNETWORK = _of(subnetworks="get use")
ROUTES = _of(routers="get list", routes="list")  # only for `tigon cloud check`, in the network's project
BUCKET = [f"storage.objects.{verb}" for verb in ("create", "delete", "get", "list")]


def role(cluster: str) -> dict[str, Any]:
    """As `gcloud iam roles create --file` takes it."""
    return {
        "title": f"Tigon, for {cluster}",
        "stage": "GA",
        "includedPermissions": sorted([*PROJECT, *SUBNETWORK, *ROUTES, *BUCKET]),
    }
