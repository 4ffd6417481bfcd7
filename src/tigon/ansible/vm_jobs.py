"""What a run gives the hosts of a cluster that has hypervisors."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from tigon.base.problems import InvalidInventory, Problem, some
from tigon.images import guests
from tigon.inventory.source import Source
from tigon.inventory.text import decode
from tigon.site.plan.plan import Plan
from tigon.site.roles import vms
from tigon.vm.settings import DEPOT_PORT

from . import run

Values = dict[str, Any]


def admit(plan: Plan, answers: Mapping[str, Values]) -> Iterator[str]:
    """Refuses hypervisors that cannot be ones, and yields warnings about the others."""
    problems = []
    for name, pool in plan.cluster.hypervisors.items():
        facts = {host: answers[host] for host in plan.cluster.group(name) if host in answers}
        for obstacle in dict.fromkeys(each["no_kvm"] for each in facts.values() if each["no_kvm"]):
            hosts = some(host for host, each in facts.items() if each["no_kvm"] == obstacle)
            if not pool.vm.emulation:
                words = f"{hosts} cannot run VMs: {obstacle}. To run them slowly instead, set vm: {{emulation: true}}."
                problems.append(Problem(f"cluster_pools.{name}.hypervisor", words))
            elif not plan.in_lab:
                yield f"{hosts} will emulate VMs, slowly: {obstacle}."
        lacking = [host for host, each in facts.items() if not each["iommu"]]
        if lacking and (pool.vm.passthrough or pool.vm.sriov) and not plan.in_lab:
            yield f"{some(lacking)} can give a VM no device until a reboot, with VT-d or AMD-Vi on in the firmware."
    if problems:
        raise InvalidInventory(problems)


def shared(source: Source, plan: Plan) -> Values:
    cluster, audit = source.cluster, source.cluster.site.vm.audit
    if not cluster.hypervisors:
        return {"vm_depot": None}
    hypervisors = [host for pool in cluster.hypervisors for host in cluster.group(pool)]
    return {
        "vm_alert": decode(source.files[audit.alert]) if audit and audit.alert else "",
        "vm_outbound": json.dumps(vms.outbound(plan)) if cluster.site.vm.outbound else "",
        "vm_hpl": cluster.site.vm.verify_hpl,
        "vm_depot": {
            "images": sorted({image["id"] for image in run.get("run", "vm_images").values()}),
            "clients": list(filter(None, map(plan.slurm_addresses.get, dict.fromkeys([*hypervisors, *plan.leaving])))),
            "port": DEPOT_PORT,
            "hypervisors": hypervisors,
        },
    }


def for_host(plan: Plan, host: str, shared_paths: list[str]) -> Values:
    if not plan.cluster.hypervisors:
        return {"vm_settings": None, "hypervisor": None}
    images = {name: {key: each[key] for key in ("id", "format")} for name, each in run.get("run", "vm_images").items()}
    settings = vms.for_host(plan, host, images, shared_paths, guests.services(plan.cluster.site))
    return {"vm_settings": json.dumps(settings, indent=1), "hypervisor": settings["hypervisor"]}
