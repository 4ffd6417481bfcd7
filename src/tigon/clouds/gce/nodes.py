"""A cluster's nodes as Compute Engine's instances. An instance's id is ZONE/NAME, and its name has its launch."""

import json
import re
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..pending import Pending
from ..protocol import Cause, CloudError, Order, PartlyAnswered, Purchase, Server, State
from .api import OWNER, Api, Row, failure

_PREFIX = "tigon-"
# One that is STOPPING still runs, and is giving its jobs their notice.
_STATES = {
    **dict.fromkeys(("PENDING", "PROVISIONING", "STAGING"), State.BUILDING),
    **dict.fromkeys(("STOPPED", "SUSPENDING", "SUSPENDED", "TERMINATED"), State.STOPPED),
    "DEPROVISIONING": State.DELETING,
    "REPAIRING": State.UNKNOWN,
}
_MIGRATES = re.compile(r"(e2|n[124]d?|t2d|c[234]d?)-(?!.*metal)")  # those with GPUs, and those for HPC, cannot
_ONLY_HYPERDISK = re.compile(r"[a-z]4[a-z]?-")
# What the price of its size includes. Unless told, Google provisions more, and bills it.
_HYPERDISK = {"diskType": "hyperdisk-balanced", "provisionedIops": "3000", "provisionedThroughput": "140"}


class Gce:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api = settings, Api(settings)
        # Until an instance exists, and if it never does, only its operation tells of it.
        self._pending = Pending(settings.get("pending"))
        self._silent: set[str] = set()  # the zones that the last list lacked

    def servers(self) -> list[Server]:
        awaited = self._awaited(self._pending.promises)  # first, so that one whose operation has ended is in the list
        listed, silent = dict[str, Server](), set[str]()
        for page in self.api.answers("instances.aggregatedList", filter=self.api.ours, **self.api.in_part):
            silent.update(page.get("unreachables", ()))
            for scope, group in page.get("items", {}).items():
                listed |= {server.id: server for server in map(_server, group.get("instances", ()))}
                if group.get("warning", {}).get("code") == "UNREACHABLE":
                    silent.add(scope)
        # It was for the rest of its batch that there was no room.
        self._pending.drop(name for name in listed.keys() & awaited.keys() if awaited[name].state is State.FAILED)
        found, region = list((awaited | listed).values()), self.settings["region"]
        self._silent = {zone for scope in silent if (zone := scope.rpartition("/")[2]).startswith(f"{region}-")}
        if self._silent:
            raise PartlyAnswered(f"{', '.join(sorted(self._silent))} did not answer", found)
        return found

    def _awaited(self, names: Collection[str]) -> dict[str, Server]:
        operations, found, made = dict[str, Row](), {}, []
        for name, promise in ((name, each) for name, each in self._pending.promises.items() if name in names):
            if promise.operation not in operations:
                operations[promise.operation] = self._operation(name.partition("/")[0], promise.operation)
            operation, server = operations[promise.operation], promise.server(name)
            cause, fault = failure(operation)
            if fault:
                found[name] = replace(server, state=State.FAILED, cause=cause, fault=fault)
            elif operation.get("status", "DONE") != "DONE":
                found[name] = server if operation["status"] else replace(server, state=State.UNKNOWN)
            else:
                made.append(name)
        self._pending.drop(made)
        return found

    def _operation(self, zone: str, name: str) -> Row:
        """With no status if its zone does not answer, which must not hide the other zones."""
        try:
            return self.api.call("zoneOperations.get", allow=[404], zone=zone, operation=name)
        except CloudError as error:
            if error.cause is not Cause.UNANSWERED:
                raise
            return {"status": None}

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
        if zone in self._silent:
            raise CloudError(Cause.CAPACITY, f"{zone} does not answer")
        # With no type of disk given, each series of machine gets one that it can use.
        disk = {"sourceImage": f"global/images/{self.api.image_id(first.image)}"}
        disk |= {"diskSizeGb": str(settings["disk_gib"])}
        disk |= _HYPERDISK if _ONLY_HYPERDISK.match(first.purchase.type) else {}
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
            "scheduling": _scheduling(first.purchase),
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
        self._pending.add(ids, orders, operation)
        return ids

    def delete(self, server_id: str) -> None:
        self.api.call("instances.delete", allow=[404], **_where(server_id))
        self._pending.drop([server_id])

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


def _scheduling(purchase: Purchase) -> Row:
    """On demand, a machine that can is moved while its host is maintained. E2 is not sold any other way."""
    moves = not purchase.spot and _MIGRATES.match(purchase.type)
    spot = {"provisioningModel": "SPOT", "instanceTerminationAction": "DELETE"} if purchase.spot else {}
    return {"automaticRestart": False, "onHostMaintenance": "MIGRATE" if moves else "TERMINATE", **spot}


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
