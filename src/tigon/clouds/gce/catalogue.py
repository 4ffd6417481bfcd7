"""What Google offers the cluster, and its images there."""

import re
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from googleapiclient.http import MediaFileUpload

from tigon.base.programs import run

from ..catalogue import raw
from ..protocol import Cause, CloudError
from .api import OWNER, Api, Row, failure

_READY_SECONDS = 3600
_ONE_THREAD = ("t2d-", "h3-", "h4d-")
_ARM = ("t2a-", "c4a-", "n4a-", "a4x-")


class GceCatalogue:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api = settings, Api(settings)

    def subnetwork(self) -> tuple[Row, Row]:
        """The arguments that name it, and its values. One of a shared VPC is written PROJECT/NAME."""
        region, (project, _, name) = self.settings["region"], self.settings["network"].rpartition("/")
        where = {"project": project or self.api.project, "region": region}
        if not (subnet := self.api.call("subnetworks.get", allow=[404], subnetwork=name, **where)):
            raise CloudError(Cause.REFUSED, f"{region} has no subnetwork {name}")
        return where, subnet

    def survey(self, types: Collection[str]) -> dict[str, Any]:
        region, (_, subnet) = self.settings["region"], self.subnetwork()
        zones = sorted(link.rpartition("/")[2] for link in self.api.call("regions.get", region=region)["zones"])
        named = " OR ".join(f'(name = "{name}")' for name in sorted(types))
        offered = {
            zone: {row["name"]: row for row in self.api.pages("machineTypes.list", zone=zone, filter=named)}
            for zone in (zones if types else ())
        }
        sizes = {key: _size(row) for rows in offered.values() for key, row in rows.items() if not key.startswith(_ARM)}
        return {
            "subnets": [subnet["ipCidrRange"]],
            "placing": dict.fromkeys(zones, subnet["selfLink"]),
            "flavours": sizes,
            "zones": {key: [zone for zone in zones if key in offered[zone]] for key in types},
        }

    def images(self) -> dict[str, str]:
        rows = self.api.pages("images.list", filter=self.api.ours)
        return {row["description"]: row["name"] for row in rows if row["status"] == "READY"}

    def upload(self, name: str, disk: Path) -> None:
        image, bucket = self.api.image_id(name), self.settings["bucket"]
        self.delete_image(image)  # what an upload that failed has left
        with raw(disk) as path:
            archive = path.with_name(f"{self.api.owner}.{image}.tar.gz")
            run(["tar", "--format=oldgnu", "-Sczf", archive, "-C", path.parent, path.name])
            media = MediaFileUpload(str(archive), "application/gzip", resumable=True)
            self.api.call("objects.insert", seconds=_READY_SECONDS, bucket=bucket, name=archive.name, media_body=media)
        body = {
            "name": image,
            "description": name,
            "labels": {OWNER: self.api.owner},
            "architecture": "X86_64",
            "rawDisk": {"source": f"https://storage.googleapis.com/{bucket}/{archive.name}"},
            "guestOsFeatures": [{"type": feature} for feature in ("UEFI_COMPATIBLE", "GVNIC")],
        }
        try:
            self._await(self.api.call("images.insert", body=body))
        finally:
            self.api.call("objects.delete", allow=[404], bucket=bucket, object=archive.name)

    def delete_image(self, image_id: str) -> None:
        self._await(self.api.call("images.delete", allow=[404], image=image_id))

    def remove_leftovers(self, for_real: bool) -> list[str]:
        bucket = self.settings["bucket"]
        archives = [row["name"] for row in self.api.pages("objects.list", bucket=bucket, prefix=f"{self.api.owner}.")]
        failed = [
            row["name"] for row in self.api.pages("images.list", filter=self.api.ours) if row["status"] == "FAILED"
        ]
        for archive in archives if for_real else ():
            self.api.call("objects.delete", allow=[404], bucket=bucket, object=archive)
        for image in failed if for_real else ():
            self.delete_image(image)
        return [*(f"gs://{bucket}/{archive}" for archive in archives), *(f"failed image {image}" for image in failed)]

    def _await(self, operation: Row) -> None:
        deadline = time.monotonic() + _READY_SECONDS
        while operation.get("status", "DONE") != "DONE":
            if time.monotonic() > deadline:
                raise CloudError(Cause.UNANSWERED, f"the operation {operation['name']} has not ended after an hour")
            operation = self.api.call("globalOperations.wait", seconds=180, operation=operation["name"])
        cause, fault = failure(operation)
        if fault:
            raise CloudError(cause or Cause.REFUSED, fault)


def _size(row: Row) -> Row:
    gpus = {
        re.sub(r"^nvidia-(tesla-)?", "", each["guestAcceleratorType"]): each["guestAcceleratorCount"]
        for each in row.get("accelerators", ())
    }
    threads = 1 if row["name"].startswith(_ONE_THREAD) or row["guestCpus"] == 1 else 2
    return {
        "id": row["name"],
        "vcpus": row["guestCpus"],
        "ram_mib": row["memoryMb"],
        "threads_per_core": threads,
        "gpus": gpus,
    }
