"""`tigon cloud check` and `tigon cloud permissions`: what an operator does before a cloud's first job."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer

from tigon.base.problems import BadInput, no_such
from tigon.clouds.protocol import owner_tag
from tigon.elastic.check import Check
from tigon.inventory import offline
from tigon.inventory.asking import ask_controller
from tigon.lab.stand_in import cloud_access
from tigon.site.cluster import Cluster

from .options import AsJson, Inventories, VaultFile, print_json

CloudName = Annotated[str | None, typer.Argument(metavar="[CLOUD]", help="One of cluster_clouds.")]


def _chosen(cluster: Cluster, name: str | None) -> list[str]:
    if not cluster.site.clouds:
        raise BadInput("The inventory has no cluster_clouds.")
    if name is not None and name not in cluster.site.clouds:
        raise BadInput(f"The inventory has {no_such('cloud', name, cluster.site.clouds)}")
    return [name] if name else list(cluster.site.clouds)


def check(
    cloud: CloudName = None,
    inventory: Inventories = None,
    launch: Annotated[
        bool, typer.Option("--launch", help="Also start a node of the cheapest pool, run a job on it, and delete it.")
    ] = False,
    as_json: AsJson = False,
    vault_password_file: VaultFile = None,
) -> None:
    """Prove each cloud's credentials, permissions, quota, image and routes."""
    source, report = offline.load(inventory or [], vault_password_file), []

    def ask(arguments: Sequence[str], seconds: int) -> str:
        return ask_controller(offline.sources(inventory or []), vault_password_file, arguments, seconds)

    for name in _chosen(source.cluster, cloud):
        trying = launch and bool(cloud or source.cluster.pools_in(name))
        for step in Check(source.cluster, name, partial(cloud_access, source, name), ask).steps(trying):
            report.append({"cloud": name, **step._asdict()})
            took = "" if step.seconds is None else f"{step.seconds:.1f} s"
            if not as_json:
                outcome = step.outcome.upper() if step.outcome == "failed" else step.outcome
                detail = step.detail.replace("\n", "\n    ")
                print(f"{name}  {step.name:<16} {outcome:<7} {took:>8}  {detail}", flush=True)
    passed = all(step["outcome"] != "failed" for step in report)
    if as_json:
        print_json({"version": 1, "passed": passed, "steps": report})
    raise typer.Exit(0 if passed else 1)


def permissions(
    cloud: CloudName = None,
    inventory: Inventories = None,
    data_role: Annotated[
        str | None, typer.Option(metavar="ARN", help="Print the policy of this role of market.data instead.")
    ] = None,
    vault_password_file: VaultFile = None,
) -> None:
    """Print, as JSON, the IAM policy for AWS or the custom role for Google."""
    cluster = offline.load(inventory or [], vault_password_file).cluster
    site = cluster.site
    sellers = [name for name in _chosen(cluster, cloud) if site.clouds[name].sells]
    if not sellers:
        raise BadInput("Only AWS and Google need a policy. In OpenStack, a member's role in the project will do.")
    data: list[dict[str, Any]] = [
        market.data.model_dump() | {"cloud": market.data.cloud or pool.cloud}
        for pool in site.pools.values()
        if (market := pool.market) and market.data
    ]
    if data_role and data_role not in (roles := {each["role"] for each in data}):
        raise BadInput(f"--data-role: the pools name {no_such('role', data_role, roles)}")
    if sellers[1:] and not data_role:
        raise BadInput(f"Name one of {', '.join(sellers)}.")
    name, given = sellers[0], site.clouds[sellers[0]]
    if given.kind == "gce" and not data_role:
        from tigon.clouds.gce.permissions import role

        return print_json(role(site.name))
    try:
        from tigon.clouds.aws.permissions import data_policy, policy
    except ImportError:
        raise BadInput("AWS's SDK is missing. Run: pip install 'tigon[aws]'") from None
    if data_role:
        return print_json(data_policy(each for each in data if each["role"] == data_role))
    own = {each["role"] for each in data if each["cloud"] == name}
    return print_json(policy(owner_tag(site.name, name), given.region or "", own))
