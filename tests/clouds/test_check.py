"""`tigon cloud check` against the stand-ins. The scenarios `openstack` and `instances` have a real controller."""

import json

import pytest
from sellers import amazon_stand_in, google_stand_in

from tigon.base.errors import Failed
from tigon.clouds.gce.api import image_id, label
from tigon.elastic.check import Check
from tigon.inventory.clouds import Access

PROBED = {"addresses": ["192.0.2.7"], "images": ["node"], "error": "", "unrouted": []}
TYPES = {"aws": "c5.large", "gce": "n2-standard-2"}


@pytest.fixture(params=["aws", "gce"])
def account(request, planned):
    kind = request.param
    with {"aws": amazon_stand_in, "gce": google_stand_in}[kind]() as (cloud, settings):
        keys = {"kind": kind, "region": {"aws": "eu-north-1", "gce": "europe-west4"}[kind], "network": "research"}
        types = {TYPES[kind]: {"performance": 1, "on_demand": 0.1} | ({"spot": 0.03} if kind == "gce" else {})}
        cluster = planned(
            clouds={"far": keys | ({"bucket": "images"} if kind == "gce" else {})},
            pools={"cpu": {}, "bought": {"cloud": "far", "elastic": 10, "market": {"types": types}}},
        ).cluster
        if kind == "aws":
            cloud.region("eu-north-1").register_image("node", "").add_tags({"tigon-owner": "tigon.test.far"})
        else:
            name = image_id(owner := label("tigon.test.far"), "node")
            cloud.images[name] = {
                "name": name,
                "description": "node",
                "status": "READY",
                "labels": {"tigon-owner": owner},
            }

        def check(probed=PROBED, **credentials):
            def ask(arguments, seconds):
                if not probed:
                    raise Failed("it has not been set up")
                return json.dumps(probed if arguments[0] == "probe" else [["job", "ok", "", 1, None]])

            access = Access(kind, "research", None, *[settings["credentials"] | credentials] * 2)
            return {step.name: step for step in Check(cluster, "far", lambda: access, ask).steps(launch=True)}

        yield kind, cloud, settings, check


def failures(steps):
    return {name: step.detail for name, step in steps.items() if step.outcome != "ok"}


def test_a_sound_account_passes_and_only_the_launch_makes_anything(account):
    _, cloud, _, check = account
    assert (failures(steps := check()), cloud.made) == ({}, {})
    assert list(steps) == [
        *("credentials", "controller", "permissions", "quota", "image", "route from nodes", "route to nodes", "job")
    ]


def test_a_wrong_key_is_named_and_nothing_else_is_tried(account):
    kind, _, settings, check = account
    wrong = {"id": "other"} if kind == "aws" else {"key": settings["credentials"]["key"] | {"client_email": "a@b.test"}}
    assert [(name, "Correct its" in step.detail) for name, step in check(**wrong).items()] == [("credentials", True)]


def test_a_missing_permission_is_named_and_nothing_is_launched(account):
    kind, cloud, _, check = account
    lacking = {"aws": "ec2:CreateTags", "gce": "compute.instances.delete"}[kind]
    if kind == "aws":
        cloud.allowed = [action for action in cloud.allowed if action != lacking]
    else:
        cloud.granted -= {lacking}
    ((name, detail),) = failures(steps := check()).items()
    assert (name, lacking in detail, "tigon cloud permissions" in detail) == ("permissions", True, True)
    assert "job" not in steps


@pytest.mark.parametrize(("vcpus", "outcome", "fit"), [(1, "failed", 0), (9, "warning", 4)])
def test_a_quota_fails_when_no_node_fits_and_warns_when_not_all_do(account, vcpus, outcome, fit):
    kind, cloud, _, check = account
    if kind == "aws":
        cloud.conditions.vcpu_quota = vcpus
    else:
        cloud.quota = vcpus
    step = check()["quota"]
    assert (step.outcome, step.detail.partition(":")[0]) == (outcome, f"{fit} more of bought's 10 elastic nodes fit")


def test_a_missing_image_and_a_missing_route_each_way_are_named(account):
    kind, cloud, _, check = account
    if kind == "aws":
        for table in (backend := cloud.region("eu-north-1")).route_tables.values():
            if any(route.destination_cidr_block == "0.0.0.0/0" for route in table.routes):
                backend.delete_route(table.id, "0.0.0.0/0")
    else:
        cloud.learnt_routes = ["198.51.100.0/24"]
    found = failures(check(PROBED | {"images": ["other"], "unrouted": ["10.8.0.0/20"]}))
    assert list(found) == ["image", "route from nodes", "route to nodes"]
    assert "has no route to 192.0.2.7" in found["route from nodes"]


def test_before_the_first_run_the_account_is_checked_as_far_as_it_can_be(account):
    steps = account[3](probed=None)
    assert (list(steps), list(failures(steps))) == (
        ["credentials", "controller", "permissions", "quota"],
        ["controller"],
    )
