"""A cluster's nodes as Nova's servers."""

import base64
import re
from collections.abc import Mapping
from functools import cache
from typing import Any
from urllib.parse import quote

from ..protocol import Cause, CloudError, Order, Server, State
from . import images, network
from .api import Api, Row

_STATES = {
    "BUILD": State.BUILDING,
    "ERROR": State.FAILED,
    **dict.fromkeys(("SHUTOFF", "SUSPENDED", "PAUSED", "SHELVED", "SHELVED_OFFLOADED", "RESCUE"), State.STOPPED),
    **dict.fromkeys(("DELETED", "SOFT_DELETED"), State.DELETING),
}
_NO_ROOM = re.compile(
    "No valid host|maximum number of retries|Insufficient compute|no fixed ip|No more IP", re.IGNORECASE
)


def node_tag(owner: str) -> str:
    return f"{owner}.node"


class OpenStack:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        # The next pass is the retry.
        self.settings, self.api = settings, Api(settings["credentials"], settings["answer_seconds"], tries=1)
        self.tag, self._placing = node_tag(settings["owner"]), cache(self._find_placing)

    def servers(self) -> list[Server]:
        rows = self.api.pages("compute", "/servers/detail", "servers", tags=self.tag)
        return [_server(row) for row in rows if self.tag in row.get("tags", ())]

    def server(self, server_id: str) -> Server | None:
        row = self.api.call("compute", "GET", f"/servers/{quote(server_id)}", allow=[404]).get("server")
        return _server(row) if row and self.tag in row["tags"] else None

    def create(self, order: Order) -> str:
        try:
            placing = self._placing(order.flavour, order.image)
        except CloudError as error:  # nothing has been asked for yet
            raise CloudError(Cause.REFUSED, str(error)) from None
        body = {
            "name": order.node,
            "tags": [self.settings["owner"], self.tag],
            "metadata": {"tigon_node": order.node, "tigon_launch": order.launch, "tigon_flavour": order.flavour},
            "user_data": base64.b64encode(order.user_data.encode()).decode(),
            **placing,
        }
        try:
            return str(self.api.call("compute", "POST", "/servers", {"server": body})["server"]["id"])
        except CloudError:
            self._placing.cache_clear()  # the image or network may have been made anew
            raise

    def _find_placing(self, flavour: str, image: str) -> Row:
        settings, on = self.settings, network.required(self.api, self.settings["network"])
        return {
            "networks": [{"uuid": on["id"]}],
            **({"security_groups": [{"name": settings["owner"]}]} if network.filters(on) else {}),
            **booting(self.api, flavour, images.required(self.api, settings["owner"], image), settings),
        }

    def delete(self, server_id: str) -> None:
        self.api.call("compute", "DELETE", f"/servers/{quote(server_id)}", allow=[404])

    def console(self, server_id: str) -> str:
        return console(self.api, server_id)


def booting(api: Api, flavour: str, image_id: str, settings: Mapping[str, Any]) -> Row:
    """The part of a request for a server that says what it boots."""
    body: Row = {"flavorRef": flavour, "config_drive": True}
    if settings["zone"]:
        body["availability_zone"] = settings["zone"]
    root = {"boot_index": 0, "uuid": image_id, "source_type": "image", "delete_on_termination": True}
    if api.call("compute", "GET", f"/flavors/{quote(flavour)}")["flavor"]["disk"]:
        return body | {"imageRef": image_id, "block_device_mapping_v2": [root | {"destination_type": "local"}]}
    volume = {"destination_type": "volume", "volume_size": settings["disk_gib"]}
    return body | {"block_device_mapping_v2": [root | volume]}


def console(api: Api, server_id: str) -> str:
    action = {"os-getConsoleOutput": {"length": 2000}}
    return str(
        api.call("compute", "POST", f"/servers/{quote(server_id)}/action", action, allow=[404, 409]).get("output", "")
    )


def _server(row: Row) -> Server:
    deleting = row.get("OS-EXT-STS:task_state") == "deleting"
    state = State.DELETING if deleting else _STATES.get(row["status"], State.RUNNING)
    ports = (port for each in row["addresses"].values() for port in each)
    fixed = (port["addr"] for port in ports if port["version"] == 4 and port.get("OS-EXT-IPS:type") != "floating")
    fault = " ".join(row.get("fault", {}).get("message", "").split())[:400]
    cause = None
    if state is State.FAILED:
        cause = Cause.CAPACITY if _NO_ROOM.search(fault) else Cause.QUOTA if "quota" in fault.lower() else None
    node, launch, flavour = (row["metadata"].get(f"tigon_{key}", "") for key in ("node", "launch", "flavour"))
    return Server(row["id"], node or row["name"], launch, state, next(fixed, ""), cause, fault, flavour)
