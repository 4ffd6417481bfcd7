"""The checks of the clouds that sell, their pools and the budget."""

from collections.abc import Iterator

from tigon.base.problems import Problem, no_such

from ..cluster import Cluster
from ..schema.clouds import Cloud
from ..schema.site import Pool

Problems = Iterator[Problem]

_SELLERS = {"region", "security_groups", "endpoint", "metadata_url", "rates", "orphan_time"}
_OWN_KEYS = {"aws": _SELLERS | {"access_key", "subnets"}, "gce": _SELLERS | {"service_account", "bucket"}}
_COMMON_KEYS = {"kind", "network", "disk", "boot_time", "answer_time", "retry_time"}
_PRIVATE = ("/tmp", "/var/tmp", "/dev/shm")


def cloud(cluster: Cluster, name: str, given: Cloud) -> Problems:
    path, sellers = f"cluster_clouds.{name}", _OWN_KEYS["aws"] | _OWN_KEYS["gce"]
    allowed = _COMMON_KEYS | _OWN_KEYS[given.kind] if given.sells else Cloud.model_fields.keys() - sellers
    for key in sorted(given.model_fields_set - allowed):
        yield Problem(f"{path}.{key}", f"is not for a cloud of kind {given.kind}")
    needed = ["region", "network", *(["bucket"] if given.kind == "gce" else [])] if given.sells else []
    yield from (Problem(f"{path}.{key}", f"is required for {given.kind}") for key in needed if not getattr(given, key))


def pool(cluster: Cluster, name: str, given: Pool, home: Cloud) -> Problems:
    path = f"cluster_pools.{name}"
    if not home.sells:
        yield Problem(f"{path}.market", "is only for a cloud of kind aws or gce: give a flavour")
        return
    if given.flavour:
        yield Problem(f"{path}.flavour", f"is not for {home.kind}: list instance types under market.types")
    if given.static:
        yield Problem(f"{path}.static", "nodes are bought only for jobs, within the budget: use elastic")
    if not (market := given.market):
        yield Problem(f"{path}.market", f"is required for {home.kind}")
        return
    if home.kind == "gce" and market.policy == "hepcloud":
        yield Problem(f"{path}.market.policy", "hepcloud bids, and Google takes no bids")
    for kind in (kind for kind, values in market.types.items() if values.spot and home.kind == "aws"):
        yield Problem(f"{path}.market.types.{kind}.spot", "AWS is asked for its spot prices: remove this")
    if market.data:
        holder = cluster.site.clouds.get(market.data.cloud or given.cloud or "")
        if not holder or holder.kind != "aws":
            yield Problem(f"{path}.market.data.cloud", "must name a cloud of kind aws, which has the buckets")
        shared = (fs.path or "" for fs in cluster.mounted(None, name).values())
        if held := next((each for each in shared if f"{market.data.path}/".startswith(f"{each}/")), None):
            yield Problem(f"{path}.market.data.path", f"must be on the node's own disk, and {held} is shared")
        if market.data.source and (
            held := next((e for e in _PRIVATE if f"{market.data.path}/".startswith(f"{e}/")), None)
        ):
            why = f"each job has a {held} of its own, so none would see the data: use a path such as /var/local/data"
            yield Problem(f"{path}.market.data.path", why)


def budget(cluster: Cluster) -> Problems:
    declared = cluster.inventory.variables.get("cluster_accounts")
    known = [*cluster.accounts, *(str(name).lower() for name in (declared if isinstance(declared, dict) else ()))]
    for name in cluster.site.budget.accounts:
        if name not in known:
            yield Problem("cluster_budget.accounts", no_such("account", name, known))
