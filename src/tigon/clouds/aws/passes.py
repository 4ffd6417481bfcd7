"""Short-lived credentials with which nodes read a data set, and write results."""

import json
from collections.abc import Mapping
from typing import Any

from .api import Api, Row

SECONDS = 3600


def statements(data: Mapping[str, Any], direction: str) -> list[Row]:
    """For `source` or for `results`. A bucket may be encrypted with a key of KMS, which is usable only through S3."""
    bucket, _, prefix = data[direction].removeprefix("s3://").rstrip("/").partition("/")
    within, root = f"{prefix}/*" if prefix else "*", f"arn:{data['role'].split(':')[1]}:s3:::{bucket}"
    through_s3 = {"Resource": "*", "Condition": {"StringLike": {"kms:ViaService": "s3.*"}}}
    if direction == "results":
        allowed: list[Row] = [
            {"Action": ["s3:PutObject", "s3:AbortMultipartUpload"], "Resource": f"{root}/{within}"},
            {"Action": ["kms:GenerateDataKey", "kms:Decrypt"], **through_s3},  # an upload in parts needs both
        ]
    else:
        allowed = [
            {"Action": ["s3:GetObject"], "Resource": f"{root}/{within}"},
            {"Action": ["s3:ListBucket"], "Resource": root, "Condition": {"StringLike": {"s3:prefix": within}}},
            {"Action": ["kms:Decrypt"], **through_s3},
        ]
    return [{"Effect": "Allow"} | each for each in allowed]


def issue(settings: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Row]:
    """For `source` and for `results`: the arguments of an S3 client that can do only that."""
    api, passes = Api(settings), {}
    for direction in (key for key in ("source", "results") if data[key]):
        given = api.call(
            "AssumeRole",
            "sts",
            RoleArn=data["role"],
            RoleSessionName=f"tigon-{direction}",
            DurationSeconds=SECONDS,
            Policy=json.dumps({"Version": "2012-10-17", "Statement": statements(data, direction)}),
        )["Credentials"]
        passes[direction] = {
            "aws_access_key_id": given["AccessKeyId"],
            "aws_secret_access_key": given["SecretAccessKey"],
            "aws_session_token": given["SessionToken"],
            "region_name": settings["region"],
            "endpoint_url": settings["credentials"]["endpoint"],
        }
    return passes
