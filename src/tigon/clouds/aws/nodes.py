"""A cluster's nodes as EC2's instances."""

import contextlib
import re
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from ..pending import Pending
from ..protocol import Cause, CloudError, Order, Purchase, Server, State
from .api import OWNER, Api, Row, filters, tags

ROOT_DEVICE = "/dev/xvda"
_NODE = "tigon-node"  # a tag with a node and its launch. With -0, -1 and so on, those of the instance's whole batch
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
        self._pending = Pending(settings.get("pending"))

    def _instances(self, wanted: Mapping[str, Collection[str]]) -> Iterator[tuple[Row, str]]:
        """Each with its node and launch.

        All of a batch get the same tags, and each one's launch index says which is its own. AWS promises distinct
        indexes only to instances that start together, which spot instances need not. So where they repeat, the order
        of the ids decides, and `servers` writes that into a tag before an eviction can change it.
        """
        narrowed, batches = filters({**self.api.ours, **wanted}), defaultdict[str, list[Row]](list)
        for found in self.api.pages("DescribeInstances", "Reservations", Filters=narrowed, MaxResults=1000):
            batches[found["ReservationId"]] += found["Instances"]
        for rows in batches.values():
            distinct = len({row["AmiLaunchIndex"] for row in rows}) == len(rows)
            for place, row in enumerate(sorted(rows, key=_place)):
                marks, promise = _marks(row), self._pending.promises.get(row["InstanceId"])
                known = marks.get(_NODE) or (promise and f"{promise.node} {promise.launch}")
                index = row["AmiLaunchIndex"] if distinct else place
                yield row, known or marks.get(f"{_NODE}-{index}") or row["InstanceId"]

    def servers(self) -> list[Server]:
        found = list(self._instances({"instance-state-name": _STATES}))
        for row, whose in found:
            marks = _marks(row)
            if whose != marks.get(_NODE, marks.get(f"{_NODE}-{row['AmiLaunchIndex']}", whose)):
                with contextlib.suppress(CloudError):  # the next list tries again
                    self.api.call("CreateTags", Resources=[row["InstanceId"]], Tags=tags({_NODE: whose}))
        promises = self._pending.promises.items()
        self._pending.drop(name for name, each in promises if time.time() > each.at + _SETTLING_SECONDS)
        return [_server(*each) for each in found]

    def past(self) -> list[Server]:
        return [_server(*each) for each in self._instances({"instance-state-name": ["terminated"]})]

    def server(self, server_id: str) -> Server | None:
        for row, whose in self._instances({"instance-id": [server_id]}):
            return _server(row, whose) if row["State"]["Name"] in _STATES else None
        promise = self._pending.promises.get(server_id)
        return promise.server(server_id) if promise and time.time() < promise.at + _SETTLING_SECONDS else None

    def create(self, order: Order) -> str:
        return self.buy([order])[0]

    def buy(self, orders: Sequence[Order]) -> list[str]:
        try:
            request = self.request(orders)
        except CloudError as error:  # nothing has been asked for yet
            raise CloudError(Cause.REFUSED, str(error)) from None
        try:
            made = self.api.call("RunInstances", **request)["Instances"]
        except CloudError:
            self._image.cache_clear()  # it may have been uploaded anew
            raise
        ids = [row["InstanceId"] for row in sorted(made, key=_place)]
        self._pending.add(ids, orders)
        return ids

    def request(self, orders: Sequence[Order]) -> Row:
        """The arguments of RunInstances. Nothing in them is billed but the instance and its disk's size."""
        first = orders[0]
        assert first.purchase
        marks = {OWNER: self.api.owner, "Name": self.api.owner, "tigon-flavour": first.flavour}
        nodes = {f"{_NODE}-{index}": f"{order.node} {order.launch}" for index, order in enumerate(orders)}
        disk = {"VolumeSize": self.settings["disk_gib"], "VolumeType": "gp3", "DeleteOnTermination": True}
        port = {"DeviceIndex": 0, "SubnetId": self.settings["placing"][first.purchase.zone]}
        port |= {"Groups": self.settings["groups"]} if self.settings["groups"] else {}
        request = {
            "ClientToken": first.launch,
            "MinCount": 1,
            "MaxCount": len(orders),
            "ImageId": self._image(first.image),
            "InstanceType": first.purchase.type,
            "UserData": first.user_data,
            "NetworkInterfaces": [port | {"AssociatePublicIpAddress": False, "DeleteOnTermination": True}],
            "BlockDeviceMappings": [{"DeviceName": ROOT_DEVICE, "Ebs": disk | {"Encrypted": True}}],
            "MetadataOptions": {"HttpTokens": "required", "HttpPutResponseHopLimit": 1},
            "TagSpecifications": [
                {"ResourceType": "instance", "Tags": tags(marks | nodes)},
                {"ResourceType": "volume", "Tags": tags(marks)},
            ],
        }
        if re.match(r"t[2-9]", first.purchase.type):  # or it would be billed for each vCPU-hour above its baseline
            request["CreditSpecification"] = {"CpuCredits": "standard"}
        return request | _ending(first.purchase)

    def _find_image(self, name: str) -> str:
        for row in self.api.images(name=name, state="available"):
            return str(row["ImageId"])
        raise CloudError(Cause.REFUSED, f"the cloud has no image {name}. Run site.yml.")

    def delete(self, server_id: str) -> None:
        self.api.call("TerminateInstances", allow=_UNKNOWN_ID, InstanceIds=[server_id])
        self._pending.drop([server_id])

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


def _place(row: Row) -> tuple[int, str]:
    return row["AmiLaunchIndex"], row["InstanceId"]


def _marks(row: Row) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in row.get("Tags", ())}


def _server(row: Row, whose: str) -> Server:
    marks, reason, (node, _, launch) = _marks(row), row.get("StateReason", {}), whose.partition(" ")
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
