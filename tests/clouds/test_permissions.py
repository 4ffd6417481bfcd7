"""The other tests' stand-ins grant only what is printed. These find the calls that no test makes."""

import ast
import json

import pytest
from sellers import ROLE, aws_actions

from tigon.clouds.gce.permissions import role
from tigon.lab.gce_rules import NEEDS


def calls(project, kind):
    """The constant arguments that each begins with."""
    trees = (ast.parse(path.read_text()) for path in (project / "src/tigon/clouds" / kind).glob("*.py"))
    return {
        tuple(each.value for each in node.args[: 1 + (node.func.attr == "call")] if isinstance(each, ast.Constant))
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("call", "pages", "answers", "_dry_run")
    } - {()}


def test_the_policy_for_aws_has_every_call_and_no_other(project):
    made = {f"{(*service, 'ec2')[0].replace('-', '')}:{action}" for action, *service in calls(project, "aws")}
    assert made == {action for action in aws_actions() if not action.startswith(("kms:", "iam:"))}


def test_the_role_for_google_has_what_every_call_needs_and_no_more(project):
    needed = {each for method, *_ in calls(project, "gce") for each in NEEDS[method].split()}
    assert needed == set(role("one")["includedPermissions"])


@pytest.fixture
def inventory(write_inventory, tmp_path):
    market = {"types": {"c5.large": {}}, "data": {"role": ROLE, "source": "s3://sky/dr1"}}
    clouds = {
        "amazon": {"kind": "aws", "region": "cn-north-1", "network": "research"},
        "google": {"kind": "gce", "region": "europe-west4", "network": "research", "bucket": "images"},
    }
    pools = {"cpu": {}, "bought": {"cloud": "amazon", "elastic": 1, "market": market}}
    return f"--inventory={write_inventory(tmp_path, clouds=clouds, pools=pools)}"


def test_the_command_prints_each_for_the_inventorys_cluster(tigon, inventory):
    def printed(*arguments):
        return json.JSONDecoder().raw_decode(tigon("cloud", "permissions", inventory, *arguments))[0]

    own = {each["Sid"]: each for each in printed("amazon")["Statement"]}
    assert own["ChangeOwn"]["Condition"] == {"StringEquals": {"aws:ResourceTag/tigon-owner": "tigon.test.amazon"}}
    assert (own["ChangeOwn"]["Resource"], own["StageData"]["Resource"]) == (
        ["arn:aws-cn:ec2:cn-north-1:*:instance/*"],
        [ROLE],
    )
    assert [each["Action"] for each in printed(f"--data-role={ROLE}")["Statement"]][-1] == ["kms:Decrypt"]
    assert "compute.instances.create" in printed("google")["includedPermissions"]
    assert "Name one of amazon, google" in tigon("cloud", "permissions", inventory, status=2)
