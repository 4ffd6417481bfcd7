"""The IAM policies that a cluster needs. Only what has the cluster's tag can be deleted. Any snapshot can be tagged."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from botocore.session import Session

from . import passes
from .api import OWNER, Row

_READ = (
    *("Images", "InstanceTypeOfferings", "InstanceTypes", "Instances", "RouteTables", "Snapshots"),
    *("SpotPriceHistory", "Subnets", "Vpcs"),
)
_EBS_KEY = ("CreateGrant", "Decrypt", "DescribeKey", "GenerateDataKey*", "ReEncrypt*")


def _allow(name: str, actions: Iterable[str], resources: Iterable[str], equal: Row | None = None) -> Row:
    statement = {"Sid": name, "Effect": "Allow", "Action": list(actions), "Resource": list(resources)}
    return statement | {"Condition": {"StringEquals": equal}} if equal else statement


def policy(owner: str, region: str, data_roles: Collection[str]) -> Row:
    """For the user whose key the inventory has."""
    partition = Session().get_partition_for_region(region)

    def every(*kinds: str) -> list[str]:
        return [f"arn:{partition}:ec2:{region}:*:{kind}/*" for kind in kinds]

    # Images and snapshots have no account in their names.
    image, snapshot = (f"arn:{partition}:ec2:{region}::{kind}/*" for kind in ("image", "snapshot"))
    tagged, tagging = {f"aws:ResourceTag/{OWNER}": owner}, {f"aws:RequestTag/{OWNER}": owner}
    used = every("subnet", "security-group", "network-interface", "spot-instances-request")
    statements = [
        _allow("Read", [*(f"ec2:Describe{kind}" for kind in _READ), "servicequotas:GetServiceQuota"], ["*"]),
        _allow("Launch", ["ec2:RunInstances"], every("instance", "volume"), tagging),
        _allow("LaunchWith", ["ec2:RunInstances"], [image, snapshot, *used]),
        _allow("TagNew", ["ec2:CreateTags"], ["*"], {"ec2:CreateAction": ["RunInstances", "RegisterImage"]}),
        _allow(
            "ChangeOwn",
            (f"ec2:{each}" for each in ("CreateTags", "GetConsoleOutput", "TerminateInstances")),
            every("instance"),
            tagged,
        ),
        _allow("StartUpload", ["ebs:StartSnapshot", "ec2:CreateTags"], [snapshot], tagging),
        _allow("Upload", ["ebs:PutSnapshotBlock", "ebs:CompleteSnapshot", "ec2:RegisterImage"], [image, snapshot]),
        _allow("DeleteOwnImages", ["ec2:DeregisterImage", "ec2:DeleteSnapshot"], [image, snapshot], tagged),
        _allow(
            "EncryptDisks",
            (f"kms:{each}" for each in _EBS_KEY),
            ["*"],
            {"kms:ViaService": f"ec2.{region}.amazonaws.com"},
        ),
        _allow(
            "FirstSpotInstance", ["iam:CreateServiceLinkedRole"], ["*"], {"iam:AWSServiceName": "spot.amazonaws.com"}
        ),
    ]
    if data_roles:
        statements.append(_allow("StageData", ["sts:AssumeRole"], sorted(data_roles)))
    return {"Version": "2012-10-17", "Statement": statements}


def data_policy(sets: Iterable[Mapping[str, Any]]) -> Row:
    """For a role that these pools' `data` name."""
    needed = (
        each for data in sets for key in ("source", "results") if data[key] for each in passes.statements(data, key)
    )
    return {"Version": "2012-10-17", "Statement": list({str(each): each for each in needed}.values())}
