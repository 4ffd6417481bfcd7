"""AWS's APIs, with their errors classified."""

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

import boto3
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from ..protocol import Cause, CloudError

Row = dict[str, Any]
OWNER = "tigon-owner"  # the tag on all that is the cluster's

_CAUSES = {
    Cause.CAPACITY: (
        *("InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientHostCapacity", "UnfulfillableCapacity"),
        *("InsufficientVolumeCapacity", "InsufficientFreeAddressesInSubnet", "SpotMaxPriceTooLow", "Unsupported"),
    ),
    Cause.QUOTA: ("VcpuLimitExceeded", "InstanceLimitExceeded", "MaxSpotInstanceCountExceeded", "VolumeLimitExceeded"),
    # An earlier try of the same request may have got through.
    Cause.UNANSWERED: ("RequestLimitExceeded", "RequestResourceCountExceeded", "Throttling", "ThrottlingException"),
}


def tags(values: Mapping[str, str]) -> list[Row]:
    return [{"Key": key, "Value": value} for key, value in values.items()]


def filters(values: Mapping[str, Collection[str]]) -> list[Row]:
    return [{"Name": name, "Values": list(wanted)} for name, wanted in values.items()]


def _classified(action: str, allow: Collection[str], ask: Callable[[], Row]) -> Row:
    try:
        return dict(ask())
    except ClientError as error:
        code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
        if code in allow:
            return {}
        usual = Cause.UNANSWERED if status >= 500 or status == 429 else Cause.REFUSED
        cause = next((cause for cause, codes in _CAUSES.items() if code in codes), usual)
        raise CloudError(cause, f"{action}: {code}: {error.response['Error'].get('Message')}", status) from None
    except Exception as error:  # a proxy's page in place of XML raises an error with no base of the SDK's
        kind = "" if isinstance(error, BotoCoreError) else f"{type(error).__name__}: "
        raise CloudError(Cause.UNANSWERED, f"{action}: {kind}{error}") from None


class Api:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        given, seconds = settings["credentials"], settings["answer_seconds"]
        # With the key given, the SDK never looks for one at a metadata address.
        session = boto3.Session(given["id"], given["secret"], region_name=settings["region"])
        retries = {"mode": "standard", "total_max_attempts": 3}  # which backs off when it is throttled
        config = Config(connect_timeout=seconds / 3, read_timeout=seconds, retries=retries, max_pool_connections=16)
        self.client = cache(lambda service: session.client(service, endpoint_url=given["endpoint"], config=config))
        self.client("ec2")  # before any thread does
        self.owner = settings["owner"]
        self.ours = {f"tag:{OWNER}": [self.owner]}

    def call(self, action: str, service: str = "ec2", allow: Collection[str] = (), **arguments: Any) -> Row:
        """An error whose code is allowed gives an empty answer."""
        return _classified(action, allow, lambda: getattr(self.client(service), xform_name(action))(**arguments))

    def pages(self, action: str, key: str, **arguments: Any) -> list[Row]:
        pages = self.client("ec2").get_paginator(xform_name(action)).paginate(**arguments)
        return list(_classified(action, (), pages.build_full_result).get(key, ()))

    def images(self, **wanted: str) -> list[Row]:
        narrowed = filters(self.ours | {key: [value] for key, value in wanted.items()})
        return self.pages("DescribeImages", "Images", Owners=["self"], Filters=narrowed)
