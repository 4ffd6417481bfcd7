"""A cluster's nodes as Compute Engine's instances. An instance's id is ZONE/NAME, and its name has its launch."""

import json
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..protocol import Order, Purchase, Server, State
from .api import OWNER, Api, Row, failure

_PREFIX = "tigon-"
_STATES = {
    **dict.fromkeys(("PENDING", "PROVISIONING", "STAGING"), State.BUILDING),
    **dict.fromkeys(("STOPPING", "STOPPED", "SUSPENDING", "SUSPENDED", "TERMINATED"), State.STOPPED),
    "DEPROVISIONING": State.DELETING,
    "REPAIRING": State.UNKNOWN,
}


class Gce:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api = settings, Api(settings)
        # Until an instance exists, and if it never does, only its operation tells of it.
        self._asked: dict[str, tuple[str, Server]] = {}

    def servers(self) -> list[Server]:
        awaited = self._awaited(list(self._asked))  # first, so that one whose operation has ended is in the list
        rows = self.api.pages("instances.aggregatedList", filter=self.api.ours)
        listed = {server.id: server for server in map(_server, rows)}
        for name in listed.keys() & awaited.keys():
            if awaited[name].state is State.FAILED:
                self._asked.pop(name, None)  # it was for the rest of its batch that there was no room
        return list((awaited | listed).values())

    def _awaited(self, names: Collection[str]) -> dict[str, Server]:
        operations, found = dict[str, Row](), {}
        for name in names:
            operation, server = self._asked.get(name, ("", None))
            if not server:
                continue
            if operation not in operations:
                where: Row = {"zone": name.partition("/")[0], "operation": operation}
                operations[operation] = self.api.call("zoneOperations.get", allow=[404], **where)
            cause, fault = failure(operations[operation])
            if fault:
                found[name] = replace(server, state=State.FAILED, cause=cause, fault=fault)
            elif operations[operation].get("status", "DONE") != "DONE":
                found[name] = server
            else:
                self._asked.pop(name, None)
        return found

    def server(self, server_id: str) -> Server | None:
        awaited = self._awaited([server_id])
        row = self.api.call("instances.get", allow=[404], **_where(server_id))
        return _server(row) if row.get("labels", {}).get(OWNER) == self.api.owner else awaited.get(server_id)

    def create(self, order: Order) -> str:
        return self.buy([order])[0]

    def buy(self, orders: Sequence[Order]) -> list[str]:
        first, settings = orders[0], self.settings
        assert first.purchase
        zone = first.purchase.zone
        # With no type of disk given, each series of machine gets one that it can use.
        disk = {"sourceImage": f"global/images/{self.api.image_id(first.image)}"}
        disk |= {"diskSizeGb": str(settings["disk_gib"])}
        spot = {"provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"} if first.purchase.spot else {}
        metadata = {
            "user-data": first.user_data,
            "tigon-nodes": json.dumps({order.launch: order.node for order in orders}),
            "tigon-flavour": first.flavour,
            "block-project-ssh-keys": "true",
        }
        properties = {
            "machineType": first.purchase.type,
            "labels": {OWNER: self.api.owner},
            "tags": {"items": settings["groups"]},
            "metadata": {"items": [{"key": key, "value": value} for key, value in metadata.items()]},
            "disks": [{"boot": True, "autoDelete": True, "initializeParams": disk}],
            "networkInterfaces": [{"subnetwork": settings["placing"][zone]}],
            "scheduling": {"automaticRestart": False, "onHostMaintenance": "TERMINATE", **spot},
        }
        body = {
            "count": str(len(orders)),
            "minCount": "1",
            "perInstanceProperties": {_PREFIX + order.launch: {} for order in orders},
            "instanceProperties": properties,
        }
        token = str(uuid.uuid5(uuid.NAMESPACE_OID, first.launch))
        operation = self.api.call("instances.bulkInsert", zone=zone, body=body, requestId=token)["name"]
        ids = [f"{zone}/{_PREFIX}{order.launch}" for order in orders]
        for name, order in zip(ids, orders, strict=True):
            self._asked[name] = operation, Server(name, order.node, order.launch, State.BUILDING, flavour=order.flavour)
        return ids

    def delete(self, server_id: str) -> None:
        self.api.call("instances.delete", allow=[404], **_where(server_id))
        self._asked.pop(server_id, None)

    def console(self, server_id: str) -> str:
        # 400 is for one that has stopped.
        return str(
            self.api.call("instances.getSerialPortOutput", allow=[400, 404], **_where(server_id)).get("contents", "")
        )

    def spot_prices(self, types: Collection[str]) -> dict[tuple[str, str], float]:
        """The Compute API has none. They are the inventory's."""
        return {}

    def past(self) -> list[Server]:
        """It remembers none."""
        return []


def _where(server_id: str) -> Row:
    zone, _, name = server_id.partition("/")
    return {"zone": zone, "instance": name or zone}


def _moment(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else 0


def _server(row: Row) -> Server:
    metadata = {item["key"]: item.get("value", "") for item in row.get("metadata", {}).get("items", ())}
    zone, launch = row["zone"].rpartition("/")[2], row["name"].removeprefix(_PREFIX)
    state, spot = (
        _STATES.get(row["status"], State.RUNNING),
        row.get("scheduling", {}).get("provisioningModel") == "SPOT",
    )
    return Server(
        f"{zone}/{row['name']}",
        json.loads(metadata.get("tigon-nodes", "{}")).get(launch, row["name"]),
        launch,
        state,
        next((port.get("networkIP", "") for port in row.get("networkInterfaces", ())), ""),
        fault=row.get("statusMessage", ""),
        flavour=metadata.get("tigon-flavour", ""),
        purchase=Purchase(row["machineType"].rpartition("/")[2], zone, spot),
        began=_moment(row["creationTimestamp"]),
        ended=_moment(row.get("lastStopTimestamp")) if state is State.STOPPED else 0,
    )
