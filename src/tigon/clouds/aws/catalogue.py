"""What AWS offers the cluster, and its images there."""

import base64
import hashlib
import re
import time
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ..catalogue import GIB, raw
from ..protocol import Cause, CloudError
from .api import OWNER, Api, Row, filters, tags
from .nodes import ROOT_DEVICE

_READY_SECONDS = 3600


class AwsCatalogue:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api = settings, Api(settings)

    def survey(self, types: Collection[str]) -> dict[str, Any]:
        subnets = self.subnets()
        placing = {row["AvailabilityZone"]: row["SubnetId"] for row in subnets}
        if len(placing) < len(subnets):
            raise CloudError(Cause.REFUSED, "a zone has several of the VPC's subnets. Name one for each in `subnets`.")
        named = filters({"instance-type": types})
        sizes = self.api.pages("DescribeInstanceTypes", "InstanceTypes", Filters=named) if types else []
        asked = {"LocationType": "availability-zone", "Filters": named}
        places = self.api.pages("DescribeInstanceTypeOfferings", "InstanceTypeOfferings", **asked) if types else []
        usable = [row for row in sizes if "x86_64" in row["ProcessorInfo"]["SupportedArchitectures"]]
        return {
            "subnets": sorted(row["CidrBlock"] for row in subnets),
            "placing": placing,
            "flavours": {row["InstanceType"]: _size(row) for row in usable},
            "zones": {
                name: sorted(placing.keys() & {row["Location"] for row in places if row["InstanceType"] == name})
                for name in types
            },
        }

    def subnets(self) -> list[Row]:
        name, wanted = self.settings["network"], self.settings["subnets"]
        by = "vpc-id" if re.fullmatch(r"vpc-[0-9a-f]+", name) else "tag:Name"
        if len(found := self.api.pages("DescribeVpcs", "Vpcs", Filters=filters({by: [name]}))) != 1:
            raise CloudError(Cause.REFUSED, f"{self.settings['region']} has {len(found) or 'no'} VPC(s) called {name}")
        if found[0].get("InstanceTenancy") == "dedicated":
            raise CloudError(Cause.REFUSED, f"the VPC {name} has dedicated tenancy, whose fees the budget cannot count")
        rows = self.api.pages("DescribeSubnets", "Subnets", Filters=filters({"vpc-id": [found[0]["VpcId"]]}))
        if (unknown := sorted(set(wanted) - {row["SubnetId"] for row in rows})) or not rows:
            raise CloudError(Cause.REFUSED, f"the VPC {name} has no subnet {', '.join(unknown)}")
        return [row for row in rows if row["SubnetId"] in wanted or not wanted]

    def images(self) -> dict[str, str]:
        return {row["Name"]: row["ImageId"] for row in self.api.images(state="available")}

    def upload(self, name: str, disk: Path) -> None:
        """Straight into a snapshot, which needs no bucket and no role. AWS cancels one that is left unfinished."""
        marks = tags({OWNER: self.api.owner})
        with raw(disk) as path:
            size = path.stat().st_size
            begun = self.api.call("StartSnapshot", "ebs", VolumeSize=size // GIB, Description=name, Tags=marks)
            snapshot, block = begun["SnapshotId"], begun["BlockSize"]
            with ThreadPoolExecutor(16) as threads:
                count = sum(threads.map(lambda index: self._put(snapshot, path, index, block), range(size // block)))
        self.api.call("CompleteSnapshot", "ebs", SnapshotId=snapshot, ChangedBlocksCount=count)
        self._await(snapshot)
        self.api.call(
            "RegisterImage",
            Name=name,
            Architecture="x86_64",
            VirtualizationType="hvm",
            EnaSupport=True,
            BootMode="uefi-preferred",
            RootDeviceName=ROOT_DEVICE,
            BlockDeviceMappings=[{"DeviceName": ROOT_DEVICE, "Ebs": {"SnapshotId": snapshot, "VolumeType": "gp3"}}],
            TagSpecifications=[{"ResourceType": "image", "Tags": marks}],
        )

    def _put(self, snapshot: str, path: Path, index: int, size: int) -> bool:
        with path.open("rb") as file:
            file.seek(index * size)
            if (data := file.read(size)) == bytes(size):
                return False
        proof = {"Checksum": base64.b64encode(hashlib.sha256(data).digest()).decode(), "ChecksumAlgorithm": "SHA256"}
        block: Row = {"SnapshotId": snapshot, "BlockIndex": index, "BlockData": data, "DataLength": size}
        self.api.call("PutSnapshotBlock", "ebs", **block, **proof)
        return True

    def _await(self, snapshot: str) -> None:
        deadline = time.monotonic() + _READY_SECONDS
        while True:
            found = self.api.call("DescribeSnapshots", allow=["InvalidSnapshot.NotFound"], SnapshotIds=[snapshot])
            if (state := found["Snapshots"][0]["State"] if found else "pending") == "completed":
                return
            if state != "pending" or time.monotonic() > deadline:
                raise CloudError(Cause.REFUSED, f"the image did not arrive whole: its snapshot {snapshot} is {state}")
            time.sleep(2)

    def delete_image(self, image_id: str) -> None:
        for row in self.api.images(**{"image-id": image_id}):
            self.api.call("DeregisterImage", ImageId=image_id)
            for snapshot in snapshots_of(row):
                self.api.call("DeleteSnapshot", SnapshotId=snapshot)

    def remove_leftovers(self, for_real: bool) -> list[str]:
        rows = self.api.pages("DescribeSnapshots", "Snapshots", OwnerIds=["self"], Filters=filters(self.api.ours))
        used = {snapshot for image in self.api.images() for snapshot in snapshots_of(image)}
        unused = sorted({row["SnapshotId"] for row in rows} - used)
        for snapshot in unused if for_real else ():
            # A person may have made an image of their own from it.
            gone_or_used = "InvalidSnapshot.NotFound", "InvalidSnapshot.InUse"
            self.api.call("DeleteSnapshot", allow=gone_or_used, SnapshotId=snapshot)
        return [f"snapshot {snapshot}" for snapshot in unused]


def snapshots_of(image: Row) -> list[str]:
    return [device["Ebs"]["SnapshotId"] for device in image["BlockDeviceMappings"] if "Ebs" in device]


def _size(row: Row) -> Row:
    cpus, gpus = row["VCpuInfo"], row.get("GpuInfo", {}).get("Gpus", ())
    return {
        "id": row["InstanceType"],
        "vcpus": cpus["DefaultVCpus"],
        "ram_mib": row["MemoryInfo"]["SizeInMiB"],
        "threads_per_core": cpus.get("DefaultThreadsPerCore", 1),
        "gpus": {re.sub(r"\W+", "_", gpu["Name"].lower()): gpu["Count"] for gpu in gpus if gpu["Count"]},
    }
