"""The lab's AWS and Google on loopback, with no servers. Each grants only what `tigon cloud permissions` prints."""

import contextlib
import functools

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ec2.models import ec2_backends

from tigon.clouds.aws.permissions import policy
from tigon.clouds.gce.permissions import role
from tigon.lab import aws, gce

ROLE = "arn:aws:iam::123456789012:role/data"


def aws_actions():
    return [action for each in policy("owner", "eu-west-1", [ROLE])["Statement"] for action in each["Action"]]


@contextlib.contextmanager
def amazon_stand_in():
    front, server = aws.start(None, "key", ("127.0.0.1", 0), "research")
    front.allowed = aws_actions()
    settings = {"kind": "aws", "owner": "tigon.one.amazon", "region": "eu-west-1", "network": "research"}
    credentials = {"id": "key", "secret": "secret", "endpoint": f"http://127.0.0.1:{server.port}"}
    yield (
        front,
        settings | {"subnets": [], "groups": [], "disk_gib": 20, "answer_seconds": 60, "credentials": credentials},
    )
    server.shutdown()
    for region in front.regions:  # moto keeps them for as long as the process lasts
        del ec2_backends[DEFAULT_ACCOUNT_ID][region]


@functools.cache
def _private_key():
    return rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


@contextlib.contextmanager
def google_stand_in():
    google, server = gce.start(None, "tigon", ("127.0.0.1", 0), "research")
    google.granted = set(role("one")["includedPermissions"])
    endpoint = f"http://127.0.0.1:{server.port}"
    key = {"project_id": "laboratory", "client_email": "tigon@lab.test", "private_key": _private_key().decode()}
    settings = {"kind": "gce", "owner": "tigon.one_1.Google", "region": "europe-west4", "network": "research"}
    credentials = {"key": key | {"token_uri": f"{endpoint}/token"}, "endpoint": endpoint}
    settings |= {"groups": ["slurm"], "disk_gib": 20, "answer_seconds": 60, "bucket": "images"}
    yield google, settings | {"credentials": credentials}
    server.shutdown()
    assert google.faults == []
