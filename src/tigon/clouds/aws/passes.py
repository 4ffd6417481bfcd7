"""Short-lived credentials with which nodes read a data set, and write results."""

import json
from collections.abc import Mapping
from typing import Any

from .api import Api, Row

SECONDS = 3600


def _statements(arn: str, folder: str, direction: str) -> list[Row]:
    bucket, _, prefix = folder.removeprefix("s3://").rstrip("/").partition("/")
    within, root = f"{prefix}/*" if prefix else "*", f"arn:{arn.split(':')[1]}:s3:::{bucket}"
    if direction == "results":
        return [{"Action": ["s3:PutObject", "s3:AbortMultipartUpload"], "Resource": f"{root}/{within}"}]
    return [
        {"Action": ["s3:GetObject"], "Resource": f"{root}/{within}"},
        {"Action": ["s3:ListBucket"], "Resource": root, "Condition": {"StringLike": {"s3:prefix": within}}},
    ]


def issue(settings: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Row]:
    """For `source` and for `results`: the arguments of an S3 client that can do only that."""
    api, passes = Api(settings), {}
    for direction in (key for key in ("source", "results") if data[key]):
        allowed = [each | {"Effect": "Allow"} for each in _statements(data["role"], data[direction], direction)]
        given = api.call(
            "AssumeRole",
            "sts",
            RoleArn=data["role"],
            RoleSessionName=f"tigon-{direction}",
            DurationSeconds=SECONDS,
            Policy=json.dumps({"Version": "2012-10-17", "Statement": allowed}),
        )["Credentials"]
        passes[direction] = {
            "aws_access_key_id": given["AccessKeyId"],
            "aws_secret_access_key": given["SecretAccessKey"],
            "aws_session_token": given["SessionToken"],
            "region_name": settings["region"],
            "endpoint_url": settings["credentials"]["endpoint"],
        }
    return passes
