"""`tigon plan`."""

import sys
from typing import Annotated, Any

import typer

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.share import share
from tigon.base.units import format_size
from tigon.inventory import offline
from tigon.inventory.asking import ask
from tigon.inventory.roles import require_roles
from tigon.lab.stand_in import context
from tigon.site.plan.plan import Plan
from tigon.site.plan.report import report
from tigon.slurm.config.conf import slurm_conf
from tigon.slurm.config.forecast import people_sentences, sentences

from .options import AsJson, Inventories, VaultFile, print_json, print_table


def plan(
    inventory: Inventories = None,
    as_json: AsJson = False,
    as_slurm_conf: Annotated[bool, typer.Option("--slurm-conf", help="Print slurm.conf.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Ask the running cluster what would change.")] = False,
    vault_password_file: VaultFile = None,
) -> None:
    """Check an inventory, and show the pools, partitions and flavours that it would build."""
    if as_slurm_conf and (as_json or diff):
        raise BadInput("--slurm-conf goes with neither --json nor --diff.")
    source = offline.load(inventory or [], vault_password_file)
    # Wherever the command is given, a site's roles lie beside its inventory.
    require_roles(
        source.cluster.site, [*offline.roles_path(), str(source.folder.parent / "roles"), str(share() / "roles")]
    )
    if diff:
        _print_forecast(ask(offline.sources(inventory or []), vault_password_file), as_json)
        return
    store, lab_cpus = context(source)
    planned = Plan(source.cluster, store.hosts(), lab_cpus=lab_cpus, surveys=store.surveys())
    planned_report = report(planned)
    if as_json:
        print_json(planned_report)
        return
    if as_slurm_conf:
        print(slurm_conf(planned), end="")
    else:
        _print_tables(planned_report)
    for warning in planned_report["warnings"]:
        print("Warning:", warning, file=sys.stderr)


def _print_forecast(forecast: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(forecast)
    else:
        lines = [*sentences(forecast), *people_sentences(forecast)]
        print("\n".join(lines) or "No node, partition, user, account or setting of Slurm's would change.")
        if not forecast["running"]:
            print("slurmctld is not running, so its jobs cannot be seen.")
    if forecast["refusals"]:
        raise Failed("\n".join(forecast["refusals"]))


def _print_tables(planned: dict[str, Any]) -> None:
    print(f"Cluster {planned['name']}: controller {planned['controller']}, login {', '.join(planned['login'])}\n")
    pools = [
        [name, _kind(pool, group), group["nodes"], group["count"], *_hardware(group["hardware"])]
        for name, pool in planned["pools"].items()
        for group in pool["groups"] or [{"nodes": "", "count": 0, "elastic": False, "hardware": None}]
    ]
    print_table("Pools", ["Pool", "Kind", "Nodes", "Count", "Sockets x cores x threads", "Job memory", "GPUs"], pools)
    rule = planned["realtime"]
    entitled = {rule["name"]: [*rule["accounts"], *(f"user {name}" for name in rule["users"])]} if rule else {}
    partitions = [
        [name + (" (default)" if p["default"] else ""), p["nodes"], p["count"], p["max_time"], ", ".join(who) or "all"]
        for name, p in planned["partitions"].items()
        for who in [entitled.get(name, p["accounts"])]
    ]
    print_table("Partitions", ["Partition", "Nodes", "Count", "Time limit", "Accounts"], partitions)
    sizes = [(f["cloud"], f) for f in planned["flavours"]]
    sizes += [(f"pool {name}", size) for name, pool in planned["pools"].items() for size in pool["vm_sizes"]]
    if sizes:
        columns = ["Where", "Flavour", "vCPUs", "Memory", "GPUs", "NUMA nodes", "Per host", "Left over"]
        print_table("Flavours, 1:1", columns, [[where, *_flavour(size)] for where, size in sizes])


def _kind(pool: dict[str, Any], group: dict[str, Any]) -> str:
    return f"{pool['flavour'] or 'bought'}, {'elastic' if group['elastic'] else 'static'}" if pool["cloud"] else "hosts"


def _gpus(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} x {model}" for model, count in counts.items())


def _hardware(h: dict[str, Any] | None) -> list[str]:
    if not h:
        return ["not yet asked", "", ""]
    layout = f"{h['sockets']} x {h['cores_per_socket']} x {h['threads_per_core']}"
    return [layout, format_size(h["real_memory_mib"]), _gpus(h["gpus"])]


def _flavour(f: dict[str, Any]) -> list[object]:
    left = f["leftover"]
    rest = f"{left['cores']} cores, {format_size(left['memory_mib'])}" + (
        f", {left['gpus']} GPUs" if left["gpus"] else ""
    )
    return [f["name"], f["vcpus"], format_size(f["ram_mib"]), _gpus(f["gpus"]), f["numa_nodes"], f["per_host"], rest]
