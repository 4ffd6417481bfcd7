"""The lab's IMDS, in version 2 alone (EC2 User Guide, "Access instance metadata for an EC2 instance")."""

import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from werkzeug.wrappers import Request, Response

PATHS = re.compile(r"/(latest|\d{4}-\d\d-\d\d)/")


def _tree(name: str, own: Mapping[str, Any]) -> dict[str, Any]:
    zone = own["market"].split()[1]
    port = {"device-number": "0", "local-ipv4s": own["address"], "vpc-id": "vpc-0"}
    data = {
        "ami-launch-index": str(own["index"]),
        "instance-id": name,
        "local-hostname": f"ip-{own['address'].replace('.', '-')}.{own['region']}.compute.internal",
        "network": {"interfaces": {"macs": {own["mac"]: port}}},
        "placement": {"availability-zone": zone},
    }
    if own["notice"]:
        at = f"{datetime.fromtimestamp(own['notice'], UTC):%FT%T}Z"
        data["spot"] = {"instance-action": json.dumps({"action": "terminate", "time": at})}
    identity = json.dumps({"instanceId": name, "availabilityZone": zone, "region": own["region"]})
    tree = {"meta-data": data, "dynamic": {"instance-identity": {"document": identity}}}
    return tree | {"user-data": own["user_data"]} if own["user_data"] else tree


def answer(request: Request, instances: Mapping[str, Mapping[str, Any]]) -> Response:
    """An instance is known by its address."""
    asking = (each for each in instances.items() if each[1].get("address") == request.remote_addr)
    name, own = next((each for each in asking if not each[1]["ended"]), ("", {}))
    if own and (request.method, request.path) == ("PUT", "/latest/api/token"):
        lasting = "X-aws-ec2-metadata-token-ttl-seconds" in request.headers
        return Response(own["server"]) if lasting else Response(status=400)
    if not own or request.headers.get("X-aws-ec2-metadata-token") != own["server"]:
        return Response(status=401)
    found: Any = _tree(name, own)
    for part in filter(None, request.path.split("/")[2:]):
        if not isinstance(found, dict) or (found := found.get(part)) is None:
            return Response(status=404)
    if isinstance(found, dict):
        return Response("\n".join(f"{key}/" if isinstance(value, dict) else key for key, value in found.items()))
    return Response(found)
