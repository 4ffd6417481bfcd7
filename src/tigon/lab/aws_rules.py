"""What AWS refuses and moto does not."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatch

from werkzeug.wrappers import Request, Response

# The EBS direct APIs name their actions by method and path (EBS API Reference).
_EBS = {
    "POST /snapshots/completion/": "CompleteSnapshot",
    "POST /snapshots": "StartSnapshot",
    "PUT /snapshots/": "PutSnapshotBlock",
}


def error(status: int, code: str, message: str) -> Response:
    body = f"<Response><Errors><Error><Code>{code}</Code><Message>{message}</Message></Error></Errors></Response>"
    return Response(body, status)


def _actions(request: Request, service: str, asked: Mapping[str, str]) -> list[str]:
    if service == "ebs":
        name = next(name for start, name in _EBS.items() if f"{request.method} {request.path}".startswith(start))
    else:
        name = asked.get("Action") or request.headers.get("X-Amz-Target", "").rpartition(".")[2]
    # EC2 User Guide, "Grant permission to tag Amazon EC2 resources during creation".
    tagging = name == "StartSnapshot" or any(key.startswith("TagSpecification.") for key in asked)
    return [f"{service}:{name}", "ec2:CreateTags"] if tagging else [f"{service}:{name}"]


def unauthorised(request: Request, service: str, asked: Mapping[str, str], allowed: Collection[str]) -> Response | None:
    """By its actions alone: a policy's resources and conditions are not evaluated."""
    for action in _actions(request, service, asked):
        if not any(fnmatch(action, pattern) for pattern in allowed):
            return error(403, "UnauthorizedOperation", f"You are not authorized to perform: {action}")
    return None


def refusal(asked: Mapping[str, str]) -> Response | None:
    """Of a request to EC2."""
    # EC2 API Reference, CreditSpecificationRequest: only for a T instance.
    if "CreditSpecification.CpuCredits" in asked and not re.match(r"t[2-9]", asked["InstanceType"]):
        return error(400, "InvalidParameterCombination", "The instance type has no CPU credits.")
    # EC2 API Reference, the parameter DryRun: this is the answer when the caller may.
    if asked.get("DryRun") == "true":
        return error(412, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
    return None


def cpu_credits(asked: Mapping[str, str]) -> str | None:
    """EC2 User Guide, "Unlimited mode for burstable performance instances": the default, from T3 on."""
    usual = "unlimited" if re.match(r"t[3-9]", asked["InstanceType"]) else None
    return asked.get("CreditSpecification.CpuCredits", usual)
