"""A lab's AWS: moto's server, with a lab's server for each instance, and with what moto lacks of a spot market."""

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

from . import aws_metadata, aws_rules
from .aws_rules import error
from .servers import Servers

_OWNER = "aws"  # of the containers
_PAGE = 2


class Conditions(BaseModel):
    """A market is written `TYPE ZONE`. Each count is used up by the calls that it affects."""

    model_config = ConfigDict(extra="forbid")

    prices: dict[str, float] = {}  # unless given, a cent for each vCPU, and a tenth more in each further zone
    room: dict[str, int] = {}  # how many spot instances fit
    quota: int | None = None  # of instances
    vcpu_quota: int = 1000  # what Service Quotas says
    no_prices: bool = False
    throttles: int = 0
    late_answers: int = 0  # to RunInstances, after the instances are made
    late_seconds: float = 600


class Front:
    def __init__(self, servers: Servers | None, token: str, network: str) -> None:
        self.servers, self.token, self.network = servers, token, network
        self.moto, self.lock = DomainDispatcherApplication(create_backend_app), threading.RLock()
        self.conditions, self.calls = Conditions(), list[dict[str, Any]]()
        self.made: dict[str, dict[str, Any]] = {}  # the truth about each instance
        self.answers: dict[str, bytes] = {}  # by client token
        self.regions: dict[str, Any] = {}
        self.allowed = ["*"]  # the actions of the key's policy

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        return self._answer(Request(environ))(environ, start_response)

    def account(self) -> object:
        """What a snapshot keeps: all of EC2, and nothing of S3."""
        return self.regions, self.made

    def _answer(self, request: Request) -> Response:
        if aws_metadata.PATHS.match(request.path):
            return aws_metadata.answer(request, dict(self.made))
        if request.path == "/lab/up":
            return Response("up")
        scope = re.search(r"Credential=([^/]+)/\d+/([\w-]+)/(\w+)/", request.headers.get("Authorization", ""))
        key, region, service = scope.groups() if scope else (request.headers.get("Authorization", ""), "", "")
        issued = service == "s3" and sts_backends[DEFAULT_ACCOUNT_ID]["aws"].get_assumed_role_from_access_key(key)
        if not issued and not hmac.compare_digest(key.encode(), self.token.encode()):
            return error(401, "AuthFailure", "the key is not this lab's")
        if not service:
            return Response(json.dumps(self._control(request.path.split("/")[2:], json.loads(request.data or "{}"))))
        asked = dict(parse_qsl(request.get_data(as_text=True))) if service in ("ec2", "sts") else {}
        if service != "s3" and (denied := aws_rules.unauthorised(request, service, asked, self.allowed)):
            return denied
        if service == "servicequotas":
            return Response(json.dumps({"Quota": {"QuotaName": "vCPUs", "Value": self.conditions.vcpu_quota}}))
        if service == "sts":
            return self._forward(request, asked)
        if service != "ec2":
            self.calls.append({"call": f"{service} {request.method} {request.path}", "from": request.remote_addr})
            answer = Response.from_app(self.moto, request.environ)
            if (service, request.path) == ("ebs", "/snapshots"):  # moto's blocks have 512 bytes, and AWS's 512 KiB
                answer.set_data(json.dumps(json.loads(answer.get_data()) | {"BlockSize": 2**19}))
            return answer
        with self.lock:
            answer = self._ec2(request, self.region(region), asked)
            late = asked["Action"] == "RunInstances" and self._use("late_answers")
        time.sleep(self.conditions.late_seconds * late)
        return answer

    def _use(self, count: str) -> bool:
        left: int = getattr(self.conditions, count)
        setattr(self.conditions, count, max(left - 1, 0))
        return left > 0

    def region(self, name: str) -> Any:
        if name not in self.regions:
            backend = self.regions[name] = ec2_backends[DEFAULT_ACCOUNT_ID][name]
            (vpc := backend.create_vpc("10.250.0.0/16")).add_tags({"Name": self.network})
            for index, zone in enumerate(backend.describe_availability_zones()[:3]):
                backend.create_subnet(vpc.id, f"10.250.{index}.0/24", availability_zone=zone.name)
            (table,) = backend.describe_route_tables(filters={"vpc-id": [vpc.id]})
            backend.create_route(table.id, "0.0.0.0/0", gateway_id=backend.create_vpn_gateway().id)
        return self.regions[name]

    def _forward(self, request: Request, asked: dict[str, str]) -> Response:
        body = urlencode(asked).encode()
        changed = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return Response.from_app(self.moto, request.environ | changed, buffered=True)

    def _ec2(self, request: Request, backend: Any, asked: dict[str, str]) -> Response:
        self.calls.append({"call": (action := asked["Action"]), "count": int(asked.get("MaxCount", 0))})
        if self._use("throttles"):
            return error(503, "RequestLimitExceeded", "Request limit exceeded.")
        if refusal := aws_rules.refusal(asked):
            return refusal
        if action == "GetConsoleOutput" and self.servers:
            output = base64.b64encode(self.servers.console(self.made[asked["InstanceId"]]["server"]).encode())
            return Response(f"<Response><output>{output.decode()}</output></Response>")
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
            return error(403, "UnauthorizedOperation", "You are not authorized to perform this operation.")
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
            return error(400, "VcpuLimitExceeded", "Quota exceeded: you have asked for more vCPUs than your limit.")
        count = int(asked["MaxCount"])
        if spot and market in self.conditions.room:
            count = min(count, self.conditions.room[market] - sum(e["market"] == market and e["spot"] for e in alive))
        if count < int(asked["MinCount"]):
            return error(500, "InsufficientInstanceCapacity", "There is no Spot capacity that matches your request.")
        answer = self._forward(request, asked | {"MinCount": str(count)})
        if answer.status_code != 200:
            return answer
        if spot:
            # The EC2 User Guide gives distinct launch indexes only to instances that start together, and a spot
            # instance is a request of its own. This is the worst that it allows.
            answer.set_data(re.sub(rb"<amiLaunchIndex>\d+", b"<amiLaunchIndex>0", answer.get_data()))
        self.answers[asked["ClientToken"]] = answer.get_data()
        for name in re.findall(r"<instanceId>(i-\w+)<", answer.get_data(as_text=True)):
            instance = backend.get_instance(name)
            instance.ami_launch_index = 0 if spot else instance.ami_launch_index
            truth = {"market": market, "spot": spot, "bid": asked.get("InstanceMarketOptions.SpotOptions.MaxPrice")}
            truth |= {"began": instance.launch_time.replace(tzinfo=UTC).timestamp(), "ended": 0, "notice": None}
            truth |= {"region": backend.region_name, "index": instance.ami_launch_index}
            truth |= {"price": self._price(backend, asked["InstanceType"], zone) if spot else None}
            user_data = base64.b64decode(asked.get("UserData", "")).decode()
            self.made[name] = truth | {"credits": aws_rules.cpu_credits(asked), "user_data": user_data}
            if self.servers:
                self.made[name] |= self.servers.boot_instance(
                    _OWNER, name, backend.amis[asked["ImageId"]].name, user_data
                )
                instance.nics[0].private_ip_address = self.made[name]["address"]
        return answer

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
            stopped = self.servers.stopped(_OWNER)
            with self.lock:
                for name, truth in self.made.items():
                    if name in stopped:
                        self._end(name, "Client.InstanceInitiatedShutdown")
                    elif truth["notice"] and time.time() > truth["notice"]:
                        self._end(name, "Server.SpotInstanceTermination")

    def _control(self, path: list[str], body: Any) -> Any:
        """What a test does behind the cluster's back."""
        with self.lock:
            match path:
                case ["conditions"]:
                    self.conditions = Conditions(**body)
                case ["button", name] if self.servers:
                    self.servers.press_power_button(self.made[name]["server"])
                case ["evict", name] if body["seconds"]:
                    self.made[name]["notice"] = time.time() + body["seconds"]
                case ["evict", name]:
                    self._end(name, "Server.SpotInstanceTermination")
            return json.loads(json.dumps({"instances": self.made, "calls": self.calls}))


def start(
    servers: Servers | None, token: str, address: tuple[str, int], network: str, account: Any = None
) -> tuple[Front, Any]:
    """It serves until its `shutdown` is called."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    front = Front(servers, token, network)
    if account:
        front.regions, front.made = account
        for name, backend in front.regions.items():
            ec2_backends[DEFAULT_ACCOUNT_ID][name] = backend
    server = make_server(*address, front, threaded=True)
    for work in (server.serve_forever, front.watch):
        threading.Thread(target=work, daemon=True).start()
    return front, server
