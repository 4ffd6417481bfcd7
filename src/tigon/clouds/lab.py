"""The client of the cloud that a lab runs."""

import http.client
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import quote

from .protocol import Cause, CloudError, Order, Server, State


class LabCloud:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings

    def call(self, method: str, path: str, body: object = None) -> Any:
        credentials = self.settings["credentials"]
        connection = http.client.HTTPConnection(credentials["address"], timeout=self.settings["answer_seconds"])
        try:
            headers = {"Authorization": credentials["token"], "X-Owner": self.settings["owner"]}
            connection.request(method, path, json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.load(response)
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise CloudError(Cause.UNANSWERED, f"the lab's cloud did not answer: {error}") from None
        finally:
            connection.close()
        if response.status != 200:
            raise CloudError(Cause(answer["cause"]), answer["message"], response.status)
        return answer

    def servers(self) -> list[Server]:
        return list(map(_server, self.call("GET", "/servers")))

    def server(self, server_id: str) -> Server | None:
        found = self.call("GET", f"/servers/{quote(server_id)}")
        return _server(found) if found else None

    def create(self, order: Order) -> str:
        return str(self.call("POST", "/servers", asdict(order)))

    def delete(self, server_id: str) -> None:
        self.call("DELETE", f"/servers/{quote(server_id)}")

    def console(self, server_id: str) -> str:
        return str(self.call("GET", f"/consoles/{quote(server_id)}"))


def _server(row: Mapping[str, str]) -> Server:
    cause = Cause(row["cause"]) if row["cause"] else None
    state, flavour = State(row["state"]), row.get("flavour", "")
    return Server(row["id"], row["node"], row["launch"], state, row["address"], cause, row["fault"], flavour)
