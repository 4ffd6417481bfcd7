"""What a run gives the controllers, so that they keep the cluster running by themselves."""

import itertools
import json
from collections.abc import Mapping
from typing import Any

from tigon.base.errors import Failed
from tigon.base.nodelist import fold, short_name
from tigon.base.problems import some
from tigon.elastic import places
from tigon.host import cluster_settings
from tigon.inventory.keys import Keys
from tigon.inventory.source import Source
from tigon.inventory.text import decode
from tigon.lab import network, stand_in
from tigon.realtime import model as realtime
from tigon.site.cluster import PROOF_USER
from tigon.site.plan import machines, proofs
from tigon.site.plan.machines import Machine
from tigon.site.plan.plan import Plan
from tigon.site.roles import monitoring, pilots_firewall, values
from tigon.site.schema import operations
from tigon.site.schema.hardware import Observed
from tigon.site.schema.pilots import PILOT_USER

from . import run

Values = dict[str, Any]

_CLOUD_MARGIN_SECONDS = 300  # for its former server to go


def diskless(source: Source) -> dict[str, Machine]:
    """A lab gives them MACs and addresses of its own."""
    if not (lab := stand_in.lab_for_run(source)):
        return machines.declared(source.cluster)
    if absent := [host for host in source.cluster.diskless if host not in lab.hosts]:
        raise Failed(f"The lab has no host {some(absent)}. Run: tigon lab up")
    found = {}
    for name, host in ((name, lab.hosts[name]) for name in source.cluster.diskless):
        (mac, address), *others = ((network.mac(lab, host, net), each) for net, each in host.addresses.items())
        found[name] = Machine(mac, address.partition("/")[0], dict(others))
    return found


def as_observed(source: Source, keys: Keys, cgroup: int) -> dict[str, Observed]:
    """They are never asked. `cgroup` is the controller's version, which a lab's containers share."""
    contained = set(source.cluster.diskless) - source.cluster.lab_guests if run.get("run", "lab") else ()
    return {
        host: Observed(
            address=machine.address,
            addresses=machine.addresses,
            host_key=keys.host_key(short_name(host))[1],
            cgroup=cgroup if host in contained else 2,
        )
        for host, machine in diskless(source).items()
    }


def known_hosts(lines: str, source: Source, keys: Keys) -> str:
    """While their seed is rotated, hosts know each netboot node by both of its keys."""
    accepted = (keys.host_keys_accepted(short_name(host)) for host in source.cluster.diskless)
    both = {each[0]: each for each in accepted}
    entries = (line.rpartition(" ") for line in lines.splitlines())
    return "".join(f"{names} {each}\n" for names, _, key in entries for each in both.get(key, [key]))


def shared(source: Source, plan: Plan, keys: Keys, cloud_images: Mapping[str, str]) -> Values:
    cluster, site, booting = plan.cluster, plan.cluster.site, diskless(source)
    for name in plan.kit_pools:
        run.put("host", run.kit_host(name), values.for_kit_node(plan, name))
    host_keys = {short_name(host): keys.host_key(short_name(host)) for host in booting}
    run.put("secret", "host_keys", json.dumps({node: private for node, (private, _) in host_keys.items()}))
    document = {
        "version": cluster_settings.VERSION,
        "pools": {name: _pool(plan, name, cloud_images) for name in plan.kit_pools},
        "machines": {
            short_name(host): vars(machine)
            | {"pool": cluster.pool_of[host], "keys": keys.host_keys_accepted(short_name(host))}
            for host, machine in booting.items()
        },
        "boot": site.boot
        and {
            "admit": site.boot.admit,
            "port": operations.BOOT_PORT,
            "options": site.boot.kernel_options,
            "seconds": site.boot.boot_time,
            "key": keys.admin_public.replace(" ", ","),
        },
        "controllers": plan.controller_addresses,
        "failover": site.failover and {"folder": operations.STATE_PATH, "seconds": site.failover.after},
        "service_hosts": list(monitoring.service_hosts(plan)),
        "monitors": [
            f"{plan.slurm_addresses[host]}:{operations.PROMETHEUS_PORT}"
            for host in cluster.group("monitor")
            if host in plan.slurm_addresses
        ],
        "proof_user": PROOF_USER,
    }
    kits = [{"path": f"{places.SETTINGS}/kits/{name}.json", "secret": run.kit_host(name)} for name in plan.kit_pools]
    return {
        "operations": {
            "settings": document,
            "in_lab": plan.in_lab,
            "kits": [file | {"owner": "slurm", "mode": "0600"} for file in kits],
            "metrics_port": operations.METRICS_PORT if cluster.group("monitor") else None,
        },
        "realtime": site.realtime
        and {"version": realtime.VERSION} | site.realtime.model_dump(include=set(realtime.Rule.__annotations__)),
        "kit_needs": {},
        "pilots": _pilots(plan),
        "failover": bool(site.failover),
        "boot_service": _boot_service(plan, booting),
        "health_scripts": [source.files[path].decode(errors="surrogateescape") for path in site.health.scripts],
        "alert_rules": [decode(source.files[path]) for path in site.monitoring.rules],
    }


def for_host(plan: Plan, host: str) -> Values:
    cluster = plan.cluster
    some_nodes = itertools.islice(cluster.pool_of, 4)
    others = dict.fromkeys([*cluster.controllers, cluster.database, cluster.storage, *cluster.logins[:2], *some_nodes])
    witnesses = [address for other in others if other != host and (address := plan.slurm_addresses.get(other))]
    return {"witnesses": witnesses, "slurm_address": plan.slurm_addresses.get(host)}


def _pool(plan: Plan, name: str, cloud_images: Mapping[str, str]) -> Values:
    site, pool = plan.cluster.site, plan.kit_pools[name]
    seconds = (
        site.clouds[pool.cloud].boot_time + _CLOUD_MARGIN_SECONDS if pool.cloud else site.boot and site.boot.boot_time
    )
    return {
        "nodes": fold(plan.cluster.pool_nodes[name]),
        "cloud": pool.cloud,
        "image": cloud_images[name] if pool.cloud else run.get("shared", "image")["net"]["name"],
        "boot_seconds": seconds,
        "proofs": list(proofs.for_new_image(plan, name)),
    }


def _pilots(plan: Plan) -> Values | None:
    if not (rule := plan.cluster.site.pilots):
        return None
    run.put("secret", "pilot_token", rule.token.get_secret_value().strip() + "\n")
    shapes = [group.shape for group in plan.groups if group.pool in rule.pools and group.shape]
    smallest: Values = {
        "cpus": min((s.cpus for s in shapes), default=1),
        "memory": min((s.real_memory for s in shapes), default=1),
    }
    lent = {node for name in rule.pools for node in plan.cluster.pool_nodes[name]}
    beside = {node for nodes in plan.partitions.values() if lent.intersection(nodes) for node in nodes}
    smallest |= {"spill": fold(node for node in beside if plan.nodes[node].elastic)}
    return {
        "host": plan.cluster.logins[0],
        "user": PILOT_USER,
        "settings": {"version": 1, **rule.model_dump(exclude={"token", "uid", "pools", "reach"}), **smallest},
        "firewall": pilots_firewall.rules(plan, rule),
    }


def _boot_service(plan: Plan, booting: Mapping[str, Machine]) -> Values | None:
    if not (boot := plan.cluster.site.boot) or not any(pool.netboot for pool in plan.kit_pools.values()):
        return None
    needs_files = not plan.in_lab or not plan.cluster.lab_guests.isdisjoint(booting)  # a container boots the tree
    images = {run.get("shared", "image")["net"]["name"], *run.get("shared", "images_in_use")}
    return boot.model_dump(include={"admit", "gateway", "name_servers"}) | {
        "interface": plan.boot_interface,
        "hosts": [[machine.mac, machine.address, short_name(host)] for host, machine in booting.items()],
        "images": sorted(name for name in images if "-net" in name and needs_files),
        "port": operations.BOOT_PORT,
        "admit_port": operations.ADMIT_PORT,
    }
