"""Nova's flavours: the cluster's own, and the sizes of existing ones."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from tigon.site.overhead import SLURM_TRAIT

from ..protocol import Cause, CloudError
from .api import Api, Row
from .changes import Job

_VALIDATING = "compute 2.86"  # before this, a misspelt extra spec is accepted and ignored


def listed(api: Api) -> dict[str, Row]:
    """By name. The public ones, and those that the project has been given."""
    return {row["name"]: row for row in api.pages("compute", "/flavors/detail", "flavors")}


def size(row: Row, gpu_aliases: Mapping[str, str]) -> Row:
    """The machine that its guest sees. An alias may be any device, so only those named as GPUs count."""
    specs, vcpus = row.get("extra_specs", {}), row["vcpus"]

    def number(key: str) -> int:
        return int(specs[key]) if specs.get(key, "").isdigit() else 0

    threads = number("hw:cpu_threads") or 1
    cores = number("hw:cpu_cores")
    sockets = number("hw:cpu_sockets") or (vcpus // (cores * threads) if cores else number("hw:numa_nodes")) or 1
    if vcpus % (sockets * threads):
        sockets = threads = 1
    devices = dict(item.strip().partition(":")[::2] for item in specs.get("pci_passthrough:alias", "").split(","))
    gpus = {model: int(devices[alias] or 1) for model, alias in gpu_aliases.items() if alias in devices}
    return {
        "id": row["id"],
        "vcpus": vcpus,
        "ram_mib": row["ram"],
        "sockets": sockets,
        "threads_per_core": threads,
        "gpus": gpus,
    }


def ensure(job: Job, admin: Api, wanted: Sequence[Mapping[str, Any]], prune: bool) -> None:
    """`admin` is needed only when something must change."""
    usable = listed(job.api)
    for flavour in wanted:
        row = usable.get(flavour["name"])
        if row and row["description"] != job.owner and not _matches(row, flavour):
            raise CloudError(Cause.REFUSED, f"The flavour {row['name']} is not this cluster's, and has another size.")
        if not (row and _matches(row, flavour)) and job.change(f"{'~' if row else '+'} {_described(flavour)}"):
            _make(job, admin, flavour)
    names = {flavour["name"] for flavour in wanted}
    for row in (
        row for row in usable.values() if prune and row["description"] == job.owner and row["name"] not in names
    ):
        if job.uses(flavor=row["id"]):
            job.notes.append(f"The flavour {row['name']} stays while servers use it.")
        elif job.change(f"- flavour {row['name']}"):
            _retire(job, admin, f"/flavors/{quote(row['id'])}")


def _described(flavour: Mapping[str, Any]) -> str:
    specs = ", ".join(f"{key}={value}" for key, value in flavour["extra_specs"].items())
    return f"flavour {flavour['name']}: {flavour['vcpus']} vCPUs, {flavour['ram_mib']} MiB, {specs}"


def _matches(row: Row, flavour: Mapping[str, Any]) -> bool:
    have = row["vcpus"], row["ram"], row["disk"], row["extra_specs"]
    return have == tuple(flavour[key] for key in ("vcpus", "ram_mib", "disk_gib", "extra_specs"))


def _make(job: Job, admin: Api, flavour: Mapping[str, Any]) -> None:
    """The tenant gets it last, so no server boots from half a flavour."""
    name, place = flavour["name"], f"/flavors/{quote(flavour['name'])}"
    body = {"id": name, "name": name, "description": job.owner, "os-flavor-access:is_public": False}
    body |= {"vcpus": flavour["vcpus"], "ram": flavour["ram_mib"], "disk": flavour["disk_gib"]}
    try:
        made = admin.call("compute", "POST", "/flavors", {"flavor": body}, allow=[409])
    except CloudError as error:
        if error.status != 403:
            raise
        raise CloudError(
            Cause.REFUSED,
            "These credentials may not make flavours. Give the cloud an `admin` entry, "
            "or remove its `host` and name existing flavours in the pools.",
        ) from None
    row = admin.call("compute", "GET", place)["flavor"]
    if not _matches(row | {"extra_specs": flavour["extra_specs"]}, flavour) or not (
        row["description"] or ""
    ).startswith("tigon."):
        raise CloudError(Cause.REFUSED, f"A flavour {name} exists, with another size or owner. Choose another name.")
    try:
        admin.call(
            "compute", "POST", f"{place}/os-extra_specs", {"extra_specs": flavour["extra_specs"]}, version=_VALIDATING
        )
    except CloudError as error:
        if made:
            admin.call("compute", "DELETE", place, allow=[404])
        raise CloudError(error.cause, f"Nova refused the flavour {name}: {error}") from None
    for key in row["extra_specs"].keys() - flavour["extra_specs"].keys():
        admin.call("compute", "DELETE", f"{place}/os-extra_specs/{quote(key)}", allow=[404])
    admin.call("compute", "POST", f"{place}/action", {"addTenantAccess": {"tenant": job.api.project}}, allow=[409])


def _retire(job: Job, admin: Api, place: str) -> None:
    """A cluster of the same name in another project may share it."""
    tenants = {row["tenant_id"] for row in admin.call("compute", "GET", f"{place}/os-flavor-access")["flavor_access"]}
    if tenants - {job.api.project}:
        admin.call(
            "compute", "POST", f"{place}/action", {"removeTenantAccess": {"tenant": job.api.project}}, allow=[404]
        )
    else:
        admin.call("compute", "DELETE", place, allow=[404])


def _is_slurms(api: Api, provider: Row) -> bool:
    place = f"/resource_providers/{provider['uuid']}/traits"
    return SLURM_TRAIT in api.call("placement", "GET", place, allow=[404], version="placement 1.6").get("traits", ())


def overcommitted(api: Api) -> list[str] | None:
    """Each host whose allocation ratio is above 1, or None where these credentials may not look."""
    providers = api.offers("placement") and api.call("placement", "GET", "/resource_providers", allow=[401, 403])
    if not providers:
        return None
    found = []
    for provider in providers["resource_providers"]:
        stock = api.call("placement", "GET", f"/resource_providers/{provider['uuid']}/inventories", allow=[404])
        ratios = [
            f"{kind} {values['allocation_ratio']:g}"
            for kind, values in sorted(stock.get("inventories", {}).items())
            if kind in ("VCPU", "PCPU", "MEMORY_MB") and values["allocation_ratio"] > 1
        ]
        if ratios and not _is_slurms(api, provider):
            found.append(f"{provider['name']} ({', '.join(ratios)})")
    return found
