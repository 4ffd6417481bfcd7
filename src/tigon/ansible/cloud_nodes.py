"""What a run gives the controller, so that it can start and stop cloud nodes."""

import json
from collections.abc import Iterator, Set
from dataclasses import asdict
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.nodelist import expand, fold, node_prefix
from tigon.elastic import places, settings
from tigon.inventory import clouds
from tigon.site.cluster import Cluster
from tigon.site.plan import market
from tigon.site.plan.plan import CloudClients, Plan
from tigon.site.schema.clouds import UNREACHED

from . import run
from .clouds import Values, access, flavour_of, pool_image


def for_controller(plan: Plan, wanted: bool) -> Values:
    """The shared values that the role `cloud_nodes` reads. Its secrets are put aside by name."""
    cluster, pools, files = plan.cluster, dict[str, Values](), list[dict[str, str]]()
    if not wanted:
        return {"cloud_runtime": None}
    for name, pool in plan.cloud_pools.items():
        assert pool.cloud
        cloud, survey = cluster.site.clouds[pool.cloud], plan.surveys[pool.cloud]
        size = market.node_size(pool.market, survey.flavours) if pool.market else None
        pools[name] = {
            "cloud": pool.cloud,
            "flavour": size.id if size else flavour_of(cluster, pool.cloud, survey, pool.flavour or "")["id"],
            "image": pool_image(cluster, survey),
            "nodes": fold(cluster.pool_nodes[name]),
            "static": pool.static,
            "shared": [fs.path for fs in cluster.mounted(None, name).values()],
            "boot_seconds": cloud.boot_time,
            "answer_seconds": cloud.answer_time,
            "retry_seconds": cloud.retry_time,
        } | ({"market": market.terms(cluster, pool, survey)} if pool.market else {})
    _keep_to_reach(pools)
    holders = {data["cloud"] for pool in pools.values() if (data := pool.get("market", {}).get("data"))}
    used = sorted({pool["cloud"] for pool in pools.values()} | holders)
    for name in used:
        files += _cloud_files(plan, name)
    document = {
        "version": settings.VERSION,
        "controller": plan.slurm_addresses[cluster.controller],
        "backups": plan.controller_addresses[1:],
        "clouds": used,
        "pools": pools,
        "budget": market.budget(cluster),
    }
    files.append({"path": f"{places.SETTINGS}/plan.json", "content": json.dumps(document, indent=1)})
    timeout = {key.lower(): value for key, value in cluster.site.slurm.items()}.get("prologepilogtimeout", "")
    return {
        "cloud_runtime": {
            "images": {name: pool["image"] for name, pool in pools.items()},
            "kinds": sorted({reached.kind for name in used if (reached := access(name))}),
            "bought": [node_prefix(name) for name in plan.market_pools],
            "files": [file | {"owner": "slurm", "mode": "0600"} for file in files],
            "port": places.JOIN_PORT,
            "await_seconds": max(int(timeout) - 10, 0) if timeout.isdigit() else 36_000,
        }
    }


def _keep_to_reach(pools: dict[str, Values]) -> None:
    """A run that leaves out the cloud, or takes nothing away, must not tell the reconciler otherwise."""
    before, reach = (run.get("run", "stored_record") or {}).get("cloud_pools", {}), run.get("run", "reach")
    for name in (before.keys() | pools.keys()) if reach["controller"] else ():
        old, new = before.get(name), pools.get(name)
        resized = bool(old and new and old["flavour"] != new["flavour"])
        shrunk = bool(old and (not new or set(expand(old["nodes"])) - set(expand(new["nodes"]))))
        if reach["limited"] and (resized or shrunk):
            raise Failed(f"The pool {name} shrinks or changes its flavour, which needs a run with no --limit.")
        if reach["cloudless"] and (resized or not old):
            raise Failed(f"The pool {name} is new or changes its flavour, which needs a run with the tag cloud.")
        if reach["cloudless"] and new:
            new["image"] = old["image"]
    given = {name: {key: pool[key] for key in ("flavour", "image", "nodes")} for name, pool in pools.items()}
    run.put("run", "cloud_pools", given if reach["controller"] else before)


def _former(cluster: Cluster) -> dict[str, CloudClients]:
    present = {name for name, pool in cluster.site.pools.items() if pool.cloud}
    return {name: CloudClients(**each) for name, each in run.get("run", "cloud_clients").items() if name not in present}


def former_pools(cluster: Cluster) -> list[CloudClients]:
    return list(_former(cluster).values())


def remember_clients(plan: Plan) -> None:
    """Once a pool has left the inventory, only the controller's record says where its nodes are."""
    present = {name: asdict(each) for name, each in plan.cloud_clients.items()}
    run.put("run", "cloud_clients", run.get("run", "cloud_clients") | present)


def forget_clients(cluster: Cluster, held: Set[str]) -> bool:
    """Whether any former pool has no job left, and so loses its way in."""
    done = {name for name, each in _former(cluster).items() if held.isdisjoint(expand(each.nodes))}
    run.put("run", "cloud_clients", {k: v for k, v in run.get("run", "cloud_clients").items() if k not in done})
    return bool(done)


def _cloud_files(plan: Plan, name: str) -> Iterator[dict[str, str]]:
    reached, place = access(name), f"{places.SETTINGS}/clouds/{name}"
    if not reached:
        raise Failed(f"The cloud {name}, which holds a pool's data, {UNREACHED['aws']}.")
    credentials = dict(reached.controllers)
    for key in ("cacert", "verify"):
        if isinstance(path := credentials.get(key), str):
            credentials[key] = f"{place}.pem"
            yield {"path": f"{place}.pem", "content": Path(path).expanduser().read_text()}
    values = clouds.settings(plan.cluster, name, reached, plan.surveys[name])
    run.put("secret", f"cloud_{name}", json.dumps(values | {"credentials": credentials}))
    yield {"path": f"{place}.json", "secret": f"cloud_{name}"}
