"""A lab's AWS: moto's server, with a container for each instance, and with what moto lacks of a spot market."""

import base64
import hmac
import io
import json
import logging
import re
import threading
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import parse_qsl, urlencode

from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from moto.sts.models import sts_backends
from pydantic import BaseModel, ConfigDict
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from tigon.clouds.aws.api import OWNER
from tigon.clouds.protocol import State
from tigon.site.operations import STATE_PATH

from .servers import Servers

_OWNER = "aws"  # of the containers
_PAGE = 2


class Conditions(BaseModel):
    """A market is written `TYPE ZONE`. Each count is used up by the calls that it affects."""

    model_config = ConfigDict(extra="forbid")

    prices: dict[str, float] = {}  # unless given, a cent for each vCPU, and a tenth more in each further zone
    room: dict[str, int] = {}  # how many spot instances fit
    quota: int | None = None
    no_prices: bool = False
    throttles: int = 0
    late_answers: int = 0  # to RunInstances, after the instances are made
    late_seconds: float = 600


def _error(status: int, code: str, message: str) -> Response:
    body = f"<Response><Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors></Response>"
    return Response(body, status)


class Front:
    def __init__(self, servers: Servers | None, token: str, network: str) -> None:
        self.servers, self.token, self.network = servers, token, network
        self.moto, self.lock = DomainDispatcherApplication(create_backend_app), threading.RLock()
        self.conditions, self.calls = Conditions(), list[dict[str, Any]]()
        self.made: dict[str, dict[str, Any]] = {}  # the truth about each instance
        self.answers: dict[str, bytes] = {}  # by client token
        self.regions: dict[str, Any] = {}

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return self._answer(Request(environ))(environ, start_response)

    def _answer(self, request: Request) -> Response:
        if request.path.startswith("/latest/"):
            return self._metadata(request)
        if request.path == "/lab/up":
            return Response("up")
        scope = re.search(r"Credential=([^/]+)/\d+/([\w-]+)/(\w+)/", request.headers.get("Authorization", ""))
        key, region, service = scope.groups() if scope else (request.headers.get("Authorization", ""), "", "")
        issued = service == "s3" and sts_backends[DEFAULT_ACCOUNT_ID]["aws"].get_assumed_role_from_access_key(key)
        if not issued and not hmac.compare_digest(key.encode(), self.token.encode()):
            return _error(401, "AuthFailure", "the key is not this lab's")
        if not service:
            return Response(json.dumps(self._control(request.path.split("/")[2:], json.loads(request.data or "{}"))))
        if service != "ec2":
            self.calls.append({"call": f"{service} {request.method} {request.path}", "from": request.remote_addr})
            answer = Response.from_app(self.moto, request.environ)
            if (service, request.path) == ("ebs", "/snapshots"):  # moto's blocks have 512 bytes, and AWS's 512 KiB
                answer.set_data(json.dumps(json.loads(answer.get_data()) | {"BlockSize": 2**19}))
            return answer
        with self.lock:
            asked = dict(parse_qsl(request.get_data(as_text=True)))
            answer = self._ec2(request, self._region(region), asked)
            late = asked["Action"] == "RunInstances" and self._use("late_answers")
        time.sleep(self.conditions.late_seconds * late)
        return answer

    def _use(self, count: str) -> bool:
        left: int = getattr(self.conditions, count)
        setattr(self.conditions, count, max(left - 1, 0))
        return left > 0

    def _region(self, name: str) -> Any:
        if name not in self.regions:
            backend = self.regions[name] = ec2_backends[DEFAULT_ACCOUNT_ID][name]
            (vpc := backend.create_vpc("10.250.0.0/16")).add_tags({"Name": self.network})
            for index, zone in enumerate(backend.describe_availability_zones()[:3]):
                backend.create_subnet(vpc.id, f"10.250.{index}.0/24", availability_zone=zone.name)
        return self.regions[name]

    def _forward(self, request: Request, asked: dict[str, str]) -> Response:
        body = urlencode(asked).encode()
        changed = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return Response.from_app(self.moto, request.environ | changed, buffered=True)

    def _ec2(self, request: Request, backend: Any, asked: dict[str, str]) -> Response:
        self.calls.append({"call": (action := asked["Action"]), "count": int(asked.get("MaxCount", 0))})
        if self._use("throttles"):
            return _error(503, "RequestLimitExceeded", "Request limit exceeded.")
        if action == "RunInstances":
            return self._run(request, backend, asked)
        if action == "DescribeSpotPriceHistory":
            return self._prices(backend, [value for key, value in asked.items() if key.startswith("InstanceType.")])
        if action == "TerminateInstances" and asked["InstanceId.1"] in self.made:
            answer = self._forward(request, asked) if not self.made[asked["InstanceId.1"]]["ended"] else None
            self._end(asked["InstanceId.1"], "")
            return answer or Response("<TerminateInstancesResponse/>")
        if action == "DescribeImages" and self.servers:
            self._offer_trees(backend, asked["Filter.1.Value.1"])
        answer = self._forward(request, asked | ({"MaxResults": str(_PAGE)} if action == "DescribeInstances" else {}))
        if action == "RegisterImage":  # moto drops its tags and its snapshot
            image = backend.amis[re.findall(r"ami-\w+", answer.get_data(as_text=True))[0]]
            image.add_tags({asked["TagSpecification.1.Tag.1.Key"]: asked["TagSpecification.1.Tag.1.Value"]})
            image.ebs_snapshot = backend.get_snapshot(asked["BlockDeviceMapping.1.Ebs.SnapshotId"])
        return answer

    def _offer_trees(self, backend: Any, owner: str) -> None:
        """A container boots a tree, so no disk is uploaded."""
        assert self.servers
        for name in self.servers.trees().keys() - {image.name for image in backend.amis.values()}:
            backend.register_image(name, "").add_tags({OWNER: owner})

    def _price(self, backend: Any, kind: str, zone: str) -> float:
        (size,) = backend.describe_instance_types([kind])
        usual = size["VCpuInfo"]["DefaultVCpus"] * 0.01 * (1 + (ord(zone[-1]) - ord("a")) / 10)
        return float(self.conditions.prices.get(f"{kind} {zone}", usual))

    def _prices(self, backend: Any, kinds: list[str]) -> Response:
        if self.conditions.no_prices:
            return _error(403, "UnauthorizedOperation", "You are not authorized to perform this operation.")
        items = (
            f"<item><instanceType>{kind}</instanceType><availabilityZone>{zone.name}</availabilityZone>"
            f"<spotPrice>{self._price(backend, kind, zone.name):.6f}</spotPrice>"
            f"<timestamp>{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}Z</timestamp></item>"
            for kind in kinds
            for zone in backend.describe_availability_zones()
        )
        return Response(f"<Response><spotPriceHistorySet>{''.join(items)}</spotPriceHistorySet></Response>")

    def _run(self, request: Request, backend: Any, asked: dict[str, str]) -> Response:
        if asked["ClientToken"] in self.answers:
            return Response(self.answers[asked["ClientToken"]])
        zone = backend.get_subnet(asked["NetworkInterface.1.SubnetId"]).availability_zone
        market, spot = f"{asked['InstanceType']} {zone}", "InstanceMarketOptions.MarketType" in asked
        alive = [each for each in self.made.values() if not each["ended"]]
        if self.conditions.quota is not None and len(alive) >= self.conditions.quota:
            return _error(400, "VcpuLimitExceeded", "Quota exceeded: you have asked for more vCPUs than your limit.")
        count = int(asked["MaxCount"])
        if spot and market in self.conditions.room:
            count = min(count, self.conditions.room[market] - sum(e["market"] == market and e["spot"] for e in alive))
        if count < int(asked["MinCount"]):
            return _error(500, "InsufficientInstanceCapacity", "There is no Spot capacity that matches your request.")
        answer = self._forward(request, asked | {"MinCount": str(count)})
        if answer.status_code != 200:
            return answer
        self.answers[asked["ClientToken"]] = answer.get_data()
        for name in re.findall(r"<instanceId>(i-\w+)<", answer.get_data(as_text=True)):
            instance = backend.get_instance(name)
            truth = {"market": market, "spot": spot, "bid": asked.get("InstanceMarketOptions.SpotOptions.MaxPrice")}
            truth |= {"began": instance.launch_time.replace(tzinfo=UTC).timestamp(), "ended": 0, "notice": None}
            self.made[name] = truth | {"region": backend.region_name, "index": instance.ami_launch_index}
            self.made[name]["price"] = self._price(backend, asked["InstanceType"], zone) if spot else None
            self._boot(
                name, instance, backend.amis[asked["ImageId"]].name, base64.b64decode(asked["UserData"]).decode()
            )
        return answer

    def _boot(self, name: str, instance: Any, image: str, user_data: str) -> None:
        if not self.servers:
            return
        shared = {path for host in self.servers.lab.hosts.values() for path in host.shared} - {STATE_PATH}
        # As in EC2, its host name is not its node's.
        order = {"node": name, "launch": "", "flavour": "", "image": image, "user_data": user_data}
        server = self.servers.create(_OWNER, order | {"shared": sorted(shared)})
        self.made[name] |= {"server": server, "address": self.servers.rows[server]["address"]}
        instance.nics[0].private_ip_address = self.made[name]["address"]

    def _end(self, name: str, why: str) -> None:
        if (truth := self.made[name])["ended"]:
            return
        if why:
            instance = self.regions[truth["region"]].get_instance(name)
            instance.terminate()
            instance.state_reason.code = instance.state_reason.message = why
        truth |= {"ended": time.time(), "why": why}
        if self.servers:
            self.servers.delete(truth["server"])

    def watch(self) -> None:
        """An instance that shuts down is terminated, and so is one whose notice has run out."""
        while self.servers:
            time.sleep(0.5)
            stopped = {row["node"] for row in self.servers.listed(_OWNER) if row["state"] == State.STOPPED.value}
            with self.lock:
                for name, truth in self.made.items():
                    if name in stopped:
                        self._end(name, "Client.InstanceInitiatedShutdown")
                    elif truth["notice"] and time.time() > truth["notice"]:
                        self._end(name, "Server.SpotInstanceTermination")

    def _metadata(self, request: Request) -> Response:
        own = [
            each
            for each in list(self.made.values())
            if each.get("address") == request.remote_addr and not each["ended"]
        ]
        if own and (request.method, request.path) == ("PUT", "/latest/api/token"):
            return Response(own[0]["server"])
        if not own or request.headers.get("X-aws-ec2-metadata-token") != own[0]["server"]:
            return Response(status=401)
        if request.path == "/latest/meta-data/ami-launch-index":
            return Response(str(own[0]["index"]))
        if request.path == "/latest/meta-data/spot/instance-action" and (at := own[0]["notice"]):
            return Response(json.dumps({"action": "terminate", "time": f"{datetime.fromtimestamp(at, UTC):%FT%T}Z"}))
        return Response(status=404)

    def _control(self, path: list[str], body: Any) -> Any:
        """What a test does behind the cluster's back."""
        with self.lock:
            match path:
                case ["conditions"]:
                    self.conditions = Conditions(**body)
                case ["evict", name] if body["seconds"]:
                    self.made[name]["notice"] = time.time() + body["seconds"]
                case ["evict", name]:
                    self._end(name, "Server.SpotInstanceTermination")
            return json.loads(json.dumps({"instances": self.made, "calls": self.calls}))


def start(servers: Servers | None, token: str, address: tuple[str, int], network: str) -> tuple[Front, Any]:
    """It serves until its `shutdown` is called."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    front = Front(servers, token, network)
    server = make_server(*address, front, threaded=True)
    for work in (server.serve_forever, front.watch):
        threading.Thread(target=work, daemon=True).start()
    return front, server
