"""A lab's Google: Compute Engine in memory, with a lab's server for each instance, and its metadata service."""

import base64
import hmac
import itertools
import json
import logging
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tigon.clouds.gce.api import OWNER, image_id

from . import gce_rules
from .gce_description import Description, Row
from .gce_rules import NEEDS, Refusal
from .servers import Servers

_LINK = "https://www.googleapis.com/compute/v1/projects/laboratory"
_NETWORK = f"{_LINK}/global/networks/lab"
_SELLER = "gce"
_PAGE = 2
_NOTICE_SECONDS = 30


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def _found(rows: Mapping[Any, Any], key: object) -> Any:
    if key not in rows:
        raise Refusal(404, "notFound")
    return rows[key]


def _page(rows: Iterable[Row], asked: Row) -> tuple[list[Row], Row]:
    wanted = re.fullmatch(r'labels\.([\w-]+) = "([\w-]*)"', asked.get("filter", ""))
    kept = [row for row in rows if not wanted or row.get("labels", {}).get(wanted[1]) == wanted[2]]
    first = int(asked.get("pageToken", 0))
    return kept[first : first + _PAGE], {"nextPageToken": str(first + _PAGE)} if kept[first + _PAGE :] else {}


def _list(rows: Iterable[Row], asked: Row) -> Row:
    page, more = _page(rows, asked)
    return {"items": page, **more}


class Google:
    """A method `instances.get` of an API is `instances_get` here."""

    def __init__(self, servers: Servers | None, token: str, network: str) -> None:
        self.servers, self.token, self.network, self.lock = servers, token, network, threading.RLock()
        self.apis = [Description(name) for name in ("compute", "storage", "cloudresourcemanager")]
        self.numbers = itertools.count(1)
        self.instances: dict[tuple[str, str], Row] = {}
        self.made: dict[str, Row] = {}  # the truth about each, by name
        self.images: dict[str, Row] = {}
        self.objects: dict[str, bytes] = {}
        self.uploaded = b""
        self.operations: dict[str, tuple[Row, Callable[[], str | None], Iterator[int]]] = {}
        self.requests: dict[str, Row] = {}
        self.faults: list[str] = []  # where a request or an answer did not fit the description
        # What a test changes.
        self.error: str | None = None  # of each bulk insert's operation
        self.room: int | None = None
        self.throttles = 0
        self.silent_zones: set[str] = set()
        self.granted = {each for needs in NEEDS.values() for each in needs.split()}
        self.quota = 1000
        self.learnt_routes = ["0.0.0.0/0"]

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        with self.lock:
            answer = self._answer(Request(environ))
        return answer(environ, start_response)

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self.token.encode())

    def _answer(self, request: Request) -> Response:
        if request.path == "/lab/up":
            return Response("up")
        if request.path.startswith("/computeMetadata/v1/"):
            return self._metadata(request)
        if request.path == "/token":
            claims = json.loads(base64.urlsafe_b64decode(request.form["assertion"].split(".")[1] + "=="))
            if not self._is_token(claims["iss"].partition("@")[0]):
                return Response(json.dumps({"error": "invalid_grant", "error_description": "account not found"}), 400)
            return Response(json.dumps({"access_token": self.token, "expires_in": 3600}))
        try:
            if not self._is_token(request.headers.get("Authorization", "").removeprefix("Bearer ")):
                raise Refusal(401, "authError")
            if request.path.startswith("/lab/"):
                return Response(json.dumps(self._control(request.path.split("/")[2:])))
            if request.path.startswith("/session/"):
                self.objects[name := request.path.rpartition("/")[2]] = request.get_data()
                return Response(json.dumps({"name": name}))
            return self._call(request)
        except Refusal as refusal:
            status, reason = refusal.args
            error = {"code": status, "message": reason, "errors": [{"reason": reason, "message": reason}]}
            return Response(json.dumps({"error": error}), status, content_type="application/json")

    def _call(self, request: Request) -> Response:
        api, (method, arguments) = next((api, found) for api in self.apis if (found := api.route(request)))
        name, body = method["id"].partition(".")[2], json.loads(request.data) if request.data else None
        # REST reference, instances.aggregatedList: without this, one zone fails the whole list. The API's version
        # 2026-09-01 has made it the rule, and has dropped the parameter.
        partly = arguments.pop("returnPartialSuccess", "") or request.headers.get("x-goog-api-version", "") >= "2026-09"
        self.faults += api.request_faults(method, arguments, body)
        if self.throttles > 0:
            self.throttles -= 1
            raise Refusal(403, "rateLimitExceeded")
        for lacking in set(NEEDS[name].split()) - self.granted:
            raise Refusal(403, f"Required '{lacking}' permission")
        whole = name.endswith("aggregatedList") and not partly
        if arguments.get("zone") in self.silent_zones or (whole and self.silent_zones):
            raise Refusal(503, "backendError")
        answer = getattr(self, name.replace(".", "_"))(arguments, body)
        if isinstance(answer, Response):
            answer.headers["Location"] = request.host_url + answer.headers.get("Location", "")
            return answer
        self.faults += api.faults(answer, method["response"], f"the answer to {name}")
        return Response(json.dumps(answer), content_type="application/json")

    def _operation(self, work: Callable[[], str | None]) -> Row:
        """It is carried out when it has been asked about twice."""
        name = f"operation-{next(self.numbers)}"
        self.operations[name] = {"name": name, "status": "RUNNING"}, work, itertools.count()
        return dict(self.operations[name][0])

    def zoneOperations_get(self, asked: Row, body: Any) -> Row:
        operation, work, looks = _found(self.operations, asked["operation"])
        if next(looks) == 1:
            operation["status"] = "DONE"
            if code := work():
                operation["error"] = {"errors": [{"code": code, "message": "No."}]}
        return dict(operation)

    globalOperations_wait = zoneOperations_get

    def instances_bulkInsert(self, asked: Row, body: Row) -> Row:
        given, zone = body["instanceProperties"], asked["zone"]
        image = _found(self.images, given["disks"][0]["initializeParams"]["sourceImage"].rpartition("/")[2])
        gce_rules.check_instance(given)

        def work() -> str | None:
            if self.error:
                return self.error
            names = list(body["perInstanceProperties"])
            for name in names[: self.room]:
                self._make(zone, name, given, image.get("description", ""))
            failed = {"failedToCreateVmCount": len(names) - len(names[: self.room])}
            operation = self.operations[self.requests[asked["requestId"]]["name"]][0]
            operation["instancesBulkInsertOperationMetadata"] = {"perLocationStatus": {f"zones/{zone}": failed}}
            return None

        if asked["requestId"] not in self.requests:
            self.requests[asked["requestId"]] = self._operation(work)
        return self.requests[asked["requestId"]]

    def _make(self, zone: str, name: str, given: Row, image: str) -> None:
        self.faults += [f"{name} is made twice"] if (zone, name) in self.instances else []
        attributes = {item["key"]: item["value"] for item in given["metadata"]["items"]}
        truth: Row = {"zone": zone, "attributes": attributes, "address": f"10.8.0.{next(self.numbers) % 250}"}
        truth |= {"began": time.time(), "ended": 0, "notice": None, "billed_iops": gce_rules.billed_iops(given)}
        if self.servers:
            truth |= self.servers.boot_instance(_SELLER, name, image, attributes["user-data"])
        self.made[name] = truth
        self.instances[zone, name] = {
            **{key: given[key] for key in ("labels", "metadata", "scheduling", "tags")},
            **{"name": name, "zone": f"{_LINK}/zones/{zone}", "status": "RUNNING", "creationTimestamp": _now()},
            "machineType": f"{_LINK}/zones/{zone}/machineTypes/{given['machineType']}",
            "networkInterfaces": [{"networkIP": truth["address"]}],
        }

    def instances_aggregatedList(self, asked: Row, body: Any) -> Row:
        rows, more = _page((row for (zone, _), row in self.instances.items() if zone not in self.silent_zones), asked)
        items: Row = {f"zones/{zone}": {"warning": {"code": "UNREACHABLE"}} for zone in self.silent_zones}
        for row in rows:
            items.setdefault(f"zones/{row['zone'].rpartition('/')[2]}", {"instances": []})["instances"].append(row)
        return {"items": items, "unreachables": [f"zones/{zone}" for zone in self.silent_zones], **more}

    def instances_get(self, asked: Row, body: Any) -> Row:
        return dict(_found(self.instances, (asked["zone"], asked["instance"])))

    def instances_delete(self, asked: Row, body: Any) -> Row:
        self._delete(self.instances_get(asked, body)["name"], "deleted")
        return self._operation(lambda: None)

    def _delete(self, name: str, why: str) -> None:
        (truth := self.made[name]).update(ended=time.time(), why=why)
        del self.instances[truth["zone"], name]
        if self.servers:
            truth["console"] = self.servers.console(truth["server"])
            self.servers.delete(truth["server"])

    def instances_getSerialPortOutput(self, asked: Row, body: Any) -> Row:
        # "Viewing serial port output": it is there only while the instance runs.
        if (row := self.instances_get(asked, body))["status"] == "TERMINATED":
            raise Refusal(400, "resourceNotReady")
        return {"contents": self.servers.console(self.made[row["name"]]["server"]) if self.servers else row["name"]}

    def subnetworks_get(self, asked: Row, body: Any) -> Row:
        link = f"{_LINK}/regions/{asked['region']}/subnetworks/{self.network}"
        subnet = {"name": self.network, "ipCidrRange": "10.8.0.0/20", "selfLink": link, "network": _NETWORK}
        return dict(_found({self.network: subnet}, asked["subnetwork"]))

    def regions_get(self, asked: Row, body: Any) -> Row:
        limits = {"CPUS": self.quota, "N2_CPUS": self.quota, "PREEMPTIBLE_CPUS": 0, "INSTANCES": 1000}
        return {
            "zones": [f"{_LINK}/zones/{asked['region']}-{letter}" for letter in "ab"],
            "quotas": [{"metric": name, "limit": limit, "usage": 0} for name, limit in limits.items()],
        }

    def machineTypes_list(self, asked: Row, body: Any) -> Row:
        """Any type whose name has its vCPUs, with 4 GiB for each. One zone lacks a series."""
        named = re.findall(r'name = "(\w+-\w+-(\d+)[\w-]*)"', asked["filter"])
        here = ((name, int(cpus)) for name, cpus in named if asked["zone"][-1] == "b" or "t2d" not in name)
        return _list(({"name": name, "guestCpus": cpus, "memoryMb": 4096 * cpus} for name, cpus in here), asked)

    def routes_list(self, asked: Row, body: Any) -> Row:
        gateway = {"destRange": "0.0.0.0/0", "nextHopGateway": f"{_LINK}/global/gateways/default-internet-gateway"}
        return _list((route | {"network": _NETWORK} for route in (gateway, {"destRange": "10.8.0.0/20"})), asked)

    def routers_list(self, asked: Row, body: Any) -> Row:
        return _list([{"name": "vpn", "network": _NETWORK}], asked)

    def routers_getRouterStatus(self, asked: Row, body: Any) -> Row:
        return {"result": {"bestRoutes": [{"destRange": each} for each in self.learnt_routes]}}

    def projects_testIamPermissions(self, asked: Row, body: Any) -> Row:
        return {"permissions": sorted(self.granted.intersection((body or asked)["permissions"]))}

    subnetworks_testIamPermissions = buckets_testIamPermissions = projects_testIamPermissions

    def objects_insert(self, asked: Row, body: Any) -> Response:
        return Response(headers={"Location": f"session/{asked['name']}"})

    def objects_list(self, asked: Row, body: Any) -> Row:
        return _list(({"name": name} for name in self.objects if name.startswith(asked["prefix"])), asked)

    def objects_delete(self, asked: Row, body: Any) -> Response:
        _found(self.objects, asked["object"])
        del self.objects[asked["object"]]
        return Response(status=204)

    def images_insert(self, asked: Row, body: Row) -> Row:
        def work() -> None:
            self.images[body["name"]] = body | {"status": "READY"}
            self.uploaded = self.objects[body["rawDisk"]["source"].rpartition("/")[2]]

        return self._operation(work)

    def images_list(self, asked: Row, body: Any) -> Row:
        """A lab's servers boot its own images, so none is uploaded."""
        owner = asked["filter"].split('"')[1]
        for tree in self.servers.trees() if self.servers else ():
            name = image_id(owner, tree)
            self.images[name] = {"name": name, "description": tree, "labels": {OWNER: owner}, "status": "READY"}
        return _list(self.images.values(), asked)

    def images_delete(self, asked: Row, body: Any) -> Row:
        _found(self.images, asked["image"])
        del self.images[asked["image"]]
        return self._operation(lambda: None)

    def _metadata(self, request: Request) -> Response:
        """As in Google's "About VM metadata". An instance is known by its address."""
        alive = ((name, self.made[name]) for _, name in self.instances)
        name, own = next((each for each in alive if each[1]["address"] == request.remote_addr), ("", {}))
        if not own or request.headers.get("Metadata-Flavor") != "Google":
            return Response(status=403)
        known = {
            "instance/id": str(int(own["began"] * 1000)),
            "instance/zone": f"projects/1/zones/{own['zone']}",
            "instance/hostname": f"{name}.{own['zone']}.c.laboratory.internal",
            "instance/attributes": json.dumps(own["attributes"]),
            "instance/preempted": "TRUE" if own["notice"] else "FALSE",
            "project/attributes": "{}",
        }
        path = request.path.removeprefix("/computeMetadata/v1/").rstrip("/")
        return Response(known[path], headers={"Metadata-Flavor": "Google"}) if path in known else Response(status=404)

    def account(self) -> object:
        """What a snapshot keeps."""
        return self.images, self.instances, self.made

    def _control(self, path: list[str]) -> Row:
        """What a test does behind the cluster's back."""
        match path:
            # "Spot VMs", Preemption process: the notice is the power button, and the power goes after 30 s.
            case ["evict", name] if self.servers:
                self.made[name]["notice"] = time.time() + _NOTICE_SECONDS
                self.instances[self.made[name]["zone"], name]["status"] = "STOPPING"
                self.servers.press_power_button(self.made[name]["server"])
        return {"instances": self.made, "faults": self.faults}

    def watch(self) -> None:
        """An instance that powers itself off is kept, unless it was being preempted."""
        while self.servers:
            time.sleep(0.5)
            stopped = self.servers.stopped(_SELLER)
            with self.lock:
                for (_, name), row in list(self.instances.items()):
                    if (notice := self.made[name]["notice"]) and (name in stopped or time.time() > notice):
                        self._delete(name, "preempted")
                    elif name in stopped and row["status"] != "TERMINATED":
                        row |= {"status": "TERMINATED", "lastStopTimestamp": _now()}


def start(
    servers: Servers | None, token: str, address: tuple[str, int], network: str, account: Any = None
) -> tuple[Google, Any]:
    """It serves until its `shutdown` is called."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    google = Google(servers, token, network)
    if account:
        google.images, google.instances, google.made = account
    server = make_server(*address, google, threaded=True)
    for work in (server.serve_forever, google.watch):
        threading.Thread(target=work, daemon=True).start()
    return google, server
