"""What a run gives the hypervisors that are compute hosts of an OpenStack."""

import json
from typing import Any

from tigon.base.problems import InvalidInventory, Problem
from tigon.inventory.source import Source
from tigon.lab import stand_in
from tigon.site.plan import nova as nova_plan
from tigon.site.plan.plan import Plan
from tigon.vm.nova.settings import VERSION

from . import run


def put_secrets(source: Source, plan: Plan) -> None:
    if nova := stand_in.nova(source):
        run.put("secret", "nova_conf", nova_plan.nova_conf(nova))
        run.put("secret", "neutron_conf", nova_plan.neutron_conf(nova, plan.in_lab))
        run.put("secret", "nova_credentials", json.dumps(nova_plan.credentials(nova)))


def for_host(plan: Plan, host: str, emulated: bool) -> dict[str, Any]:
    nova = plan.cluster.site.nova
    if not nova or plan.cluster.pool_of.get(host) not in nova_plan.pools(plan.cluster):
        return {"nova": None}
    settings = nova_plan.settings(plan, nova, host, emulated)
    if not settings["partition"]:
        raise InvalidInventory([Problem("cluster_nova.partition", f"{host} is not in {nova.partition or 'any'}")])
    return {
        "nova": {
            "settings": json.dumps({"version": VERSION, **settings}, indent=1),
            "conf": nova_plan.host_conf(plan, host, emulated),
            "bridges": nova_plan.bridges(nova),
            "in_lab": plan.in_lab,
        }
    }
