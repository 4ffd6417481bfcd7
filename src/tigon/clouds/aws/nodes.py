"""A cluster's nodes as EC2's instances."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from ..protocol import Cause, CloudError, Order, Purchase, Server, State
from .api import OWNER, Api, Row, filters, tags

ROOT_DEVICE = "/dev/xvda"
_STATES = {
    "pending": State.BUILDING,
    "running": State.RUNNING,
    "shutting-down": State.DELETING,
    **dict.fromkeys(("stopping", "stopped"), State.STOPPED),
}
_UNKNOWN_ID = ("InvalidInstanceID.NotFound", "InvalidInstanceID.Malformed")
_SETTLING_SECONDS = 120  # for which EC2 may deny an instance that it has just made


class Aws:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api, self._image = settings, Api(settings), cache(self._find_image)
        self._new: dict[str, tuple[float, Server]] = {}

    def _instances(self, wanted: Mapping[str, Collection[str]]) -> list[Row]:
        narrowed = filters({**self.api.ours, **wanted})
        found = self.api.pages("DescribeInstances", "Reservations", Filters=narrowed, MaxResults=1000)
        return [instance for reservation in found for instance in reservation["Instances"]]

    def servers(self) -> list[Server]:
        self._new = {key: each for key, each in list(self._new.items()) if time.monotonic() < each[0]}
        return list(map(_server, self._instances({"instance-state-name": _STATES})))

    def past(self) -> list[Server]:
        return list(map(_server, self._instances({"instance-state-name": ["terminated"]})))

    def server(self, server_id: str) -> Server | None:
        for row in self._instances({"instance-id": [server_id]}):
            return _server(row) if row["State"]["Name"] in _STATES else None
        until, new = self._new.get(server_id, (0, None))
        return new if time.monotonic() < until else None

    def create(self, order: Order) -> str:
        return self.buy([order])[0]

    def buy(self, orders: Sequence[Order]) -> list[str]:
        first = orders[0]
        assert first.purchase
        try:
            image = self._image(first.image)
        except CloudError as error:  # nothing has been asked for yet
            raise CloudError(Cause.REFUSED, str(error)) from None
        # All of a batch get the same tags, and each instance's index in it says which node it is.
        marks = {OWNER: self.api.owner, "Name": self.api.owner, "tigon-flavour": first.flavour}
        nodes = {f"tigon-node-{index}": f"{order.node} {order.launch}" for index, order in enumerate(orders)}
        disk = {"VolumeSize": self.settings["disk_gib"], "VolumeType": "gp3", "DeleteOnTermination": True}
        port = {"DeviceIndex": 0, "SubnetId": self.settings["placing"][first.purchase.zone]}
        port |= {"Groups": self.settings["groups"]} if self.settings["groups"] else {}
        try:
            made = self.api.call(
                "RunInstances",
                ClientToken=first.launch,
                MinCount=1,
                MaxCount=len(orders),
                ImageId=image,
                InstanceType=first.purchase.type,
                UserData=first.user_data,
                NetworkInterfaces=[port | {"AssociatePublicIpAddress": False, "DeleteOnTermination": True}],
                BlockDeviceMappings=[{"DeviceName": ROOT_DEVICE, "Ebs": disk | {"Encrypted": True}}],
                MetadataOptions={"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
                TagSpecifications=[
                    {"ResourceType": "instance", "Tags": tags(marks | nodes)},
                    {"ResourceType": "volume", "Tags": tags(marks)},
                ],
                **_ending(first.purchase),
            )["Instances"]
        except CloudError:
            self._image.cache_clear()  # it may have been uploaded anew
            raise
        ids = [row["InstanceId"] for row in sorted(made, key=lambda row: row["AmiLaunchIndex"])]
        for name, order in zip(ids, orders, strict=False):
            new = Server(name, order.node, order.launch, State.BUILDING, flavour=order.flavour)
            self._new[name] = time.monotonic() + _SETTLING_SECONDS, new
        return ids

    def _find_image(self, name: str) -> str:
        for row in self.api.images(name=name, state="available"):
            return str(row["ImageId"])
        raise CloudError(Cause.REFUSED, f"the cloud has no image {name}. Run site.yml.")

    def delete(self, server_id: str) -> None:
        self.api.call("TerminateInstances", allow=_UNKNOWN_ID, InstanceIds=[server_id])
        self._new.pop(server_id, None)

    def console(self, server_id: str) -> str:
        if not self.server(server_id):
            return ""
        answer = self.api.call(
            "GetConsoleOutput", allow=[*_UNKNOWN_ID, "UnsupportedOperation"], InstanceId=server_id, Latest=True
        )
        return str(answer.get("Output", ""))

    def spot_prices(self, types: Collection[str]) -> dict[tuple[str, str], float]:
        asked = {"InstanceTypes": sorted(types), "ProductDescriptions": ["Linux/UNIX"], "StartTime": datetime.now(UTC)}
        rows = self.api.pages("DescribeSpotPriceHistory", "SpotPriceHistory", **asked)
        return {
            (row["InstanceType"], row["AvailabilityZone"]): float(row["SpotPrice"])
            for row in sorted(rows, key=lambda row: row["Timestamp"])
        }


def _ending(purchase: Purchase) -> Row:
    """However an instance stops, it is terminated. A one-time spot instance always is."""
    if not purchase.spot:
        return {"InstanceInitiatedShutdownBehavior": "terminate"}
    options = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
    options |= {"MaxPrice": f"{purchase.bid:.6f}"} if purchase.bid else {}
    return {"InstanceMarketOptions": {"MarketType": "spot", "SpotOptions": options}}


def _server(row: Row) -> Server:
    marks, reason = {tag["Key"]: tag["Value"] for tag in row.get("Tags", ())}, row.get("StateReason", {})
    node, _, launch = str(marks.get(f"tigon-node-{row.get('AmiLaunchIndex')}", row["InstanceId"])).partition(" ")
    state = _STATES.get(row["State"]["Name"], State.DELETING)
    moment = re.search(r"\((\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)", row.get("StateTransitionReason", ""))
    over = moment and state in (State.DELETING, State.STOPPED)
    return Server(
        row["InstanceId"],
        node,
        launch,
        state,
        row.get("PrivateIpAddress", ""),
        fault=reason.get("Message", ""),
        flavour=marks.get("tigon-flavour", ""),
        purchase=Purchase(
            row["InstanceType"], row["Placement"]["AvailabilityZone"], row.get("InstanceLifecycle") == "spot"
        ),
        began=row["LaunchTime"].timestamp(),
        # AWS gives whole seconds.
        ended=datetime.fromisoformat(f"{moment[1]}Z").timestamp() + 1 if moment and over else 0,
        evicted=reason.get("Code", "").startswith(("Server.Spot", "Server.Insufficient")),
    )
