"""The steps that begin every playbook: check the inventory, choose the hosts to ask, and then plan."""

import hashlib
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from tigon.base.errors import Failed
from tigon.base.nodelist import short_name
from tigon.base.problems import some
from tigon.images.recipe import software
from tigon.inventory.keys import Keys, cluster_keys
from tigon.inventory.read import read
from tigon.inventory.roles import require_roles
from tigon.inventory.source import Source
from tigon.inventory.store import VERSION
from tigon.inventory.text import decode
from tigon.lab import control, stand_in
from tigon.site.cluster import Cluster
from tigon.site.plan.plan import Plan
from tigon.site.roles import values as slices
from tigon.site.schema.hardware import Member, Observed
from tigon.slurm.config import conf, entitlements
from tigon.slurm.config.bundle import bundle
from tigon.supply.debian import Repository

from . import access, cloud_nodes, clouds, code, images, keys, naming, nova, operations, portal, run, vm_jobs


def check(variables: Any, whole: bool, check_mode: bool) -> dict[str, Any]:
    source = read(variables)
    site = source.cluster.site
    naming.check_store(source.cluster, keys.store_for(source, variables)[0])
    cluster_keys(site, keys.store_for(source, variables)[0].secrets())
    require_roles(site, constants.DEFAULT_ROLES_PATH)
    run.keep_source(source)
    run.put("run", "began", time.time())
    run.put("shared", "lead", source.cluster.controller)
    run.put("shared", "other_controllers", [])
    run.put("shared", "database", source.cluster.database)
    run.put("shared", "restoring", run.get("shared", "restoring", False))
    run.put("shared", "cluster", site.name)
    run.put("shared", "image_wanted", "node" in site.images)
    store = keys.store_for(source, variables)[0]
    notes = images.name_all(source, store, constants.DEFAULT_ROLES_PATH, whole, check_mode)
    return {"msg": f"{site.name} has {len(source.cluster.hosts)} hosts.", "notes": notes}


def admit(variables: Any, check_mode: bool, only_changed: bool, scope: Mapping[str, bool]) -> dict[str, Any]:
    """Says whether the run's hosts and clouds must be a lab's, and whether it is for all of them."""
    lab = stand_in.lab_for_run(run.source())
    run.put("run", "lab", lab and lab.id)
    run.put("run", "only_changed", only_changed)
    run.put("run", "scope", scope)
    return {"notes": clouds.find(keys.store_for(run.source(), variables)[0], check_mode)}


def reach(variables: Any, check_mode: bool) -> dict[str, Any]:
    source = run.source()
    if not (unborn := clouds.reach(keys.store_for(source, variables)[0])):
        return {}
    if not check_mode:
        raise Failed(f"The cloud has no server for {some(unborn)}. Run site.yml.")
    run.put("run", "unborn", True)
    for key, pattern in slices.patterns(source.cluster, []).items():
        run.put("shared", key, pattern)
    return {"notes": [f"Nothing more can be foreseen until {some(unborn)} exist."]}


def opened(answer: Mapping[str, Any]) -> None:
    """Takes what the controller remembers, and chooses the hosts of each play."""
    stored = answer["record"]
    if answer["shares"] and not run.source().cluster.site.failover:
        raise Failed("The controller's state is on a share, so cluster_failover must stay, even for one controller.")
    if stored and stored["version"] != VERSION:
        raise Failed(
            f"A later Tigon has changed this cluster: its record has format {stored['version']}. Upgrade Tigon."
        )
    members, cluster = stored["hosts"] if stored else {}, run.source().cluster
    known = stored.get("clouds", []) if stored else []
    clouds.guard(cluster, known)
    run.put("run", "clouds", sorted({*known, *(name for name in clouds.surveys() if cluster.pools_in(name))}))
    run.put("run", "cloud_pools", stored.get("cloud_pools", {}) if stored else {})
    run.put("run", "cloud_clients", stored.get("cloud_clients", {}) if stored else {})
    pools = [name for name, pool in cluster.site.pools.items() if pool.cloud in clouds.surveys()]
    run.put("run", "stored_record", stored)
    run.put("run", "members", members)
    run.put("run", "held_keys", answer["keys"])
    run.put("shared", "images_in_use", answer["images"])
    run.put("shared", "vital", [run.get("shared", "lead"), cluster.database])
    chosen = None
    if run.get("run", "only_changed"):
        if not stored:
            raise Failed("This cluster has not been built yet. Run site.yml.")
        recipes = {name: _recipe(cluster, name) for name in cluster.site.pools}
        changed = (h for h, pool in cluster.pool_of.items() if members.get(h, {}).get("built") != recipes[pool])
        returning = (h for h in cluster.hosts if h not in cluster.pool_of and members.get(h, {}).get("pool"))
        # Every host must know a new cloud pool's names.
        everyone = cluster.hosts if set(pools) - set(stored.get("cloud_pools", ())) else []
        chosen = list(dict.fromkeys([*cluster.controllers, *changed, *returning, *everyone]))
    for key, pattern in slices.patterns(cluster, chosen).items():
        run.put("shared", key, pattern)


def _recipe(cluster: Cluster, name: str) -> str:
    """A digest of what its pool puts on a node. The pool's other keys reach only the controller."""
    pool = cluster.site.pools[name]
    mounts = [path for path, fs in cluster.filesystems.items() if fs.pools and name in fs.pools]
    vms = ([pool.vm.model_dump(), pool.hardware] if pool.hypervisor else []) + ([True] if cluster.hypervisors else [])
    return hashlib.sha256(repr([pool.packages, pool.roles, pool.rdma, mounts, *vms]).encode()).hexdigest()[:12]


def _members() -> dict[str, Member]:
    return {name: Member(**values) for name, values in run.get("run", "members").items()}


def _keep(members: Mapping[str, Member]) -> None:
    run.put("run", "members", {name: member.model_dump() for name, member in members.items()})


def record(built: Collection[str] = ()) -> dict[str, Any]:
    members, cluster = _members(), run.source().cluster
    for host in built:
        members[host].built = _recipe(cluster, cluster.pool_of[host])
    used = {key: names for key in ("clouds", "cloud_pools", "cloud_clients") if (names := run.get("run", key))}
    return {"version": VERSION, "hosts": {name: member.model_dump() for name, member in members.items()}, **used}


def departures(held: Collection[str], forget: Collection[str]) -> list[dict[str, Any]]:
    """The hosts that have left the cluster, or its pools, and whose jobs have ended."""
    cluster, members = run.source().cluster, _members()
    staying = set(cluster.hosts)
    # A machine that is back under another name must keep what it has.
    reused = {members[host].address: host for host in staying & members.keys()}
    found = []
    for name, member in members.items():
        heir = reused.get(member.address) if name not in staying else None
        if heir and short_name(name) in held:
            raise Failed(
                f"{heir} has the address of {name}, whose jobs still run. Remove {name} first, then add {heir}."
            )
        if (name not in staying or (member.pool and name not in cluster.pool_of)) and short_name(name) not in held:
            address = None if heir or name in forget else member.address
            found.append({"name": name, "address": address, "key": member.host_key, "stays": name in staying})
    return found


def departed(names: Collection[str], unreached: Collection[str]) -> None:
    members, staying = _members(), set(run.source().cluster.hosts)
    for name in names:
        if name in staying:
            members[name].built = None
            members[name].pool = members[name].pool if name in unreached else None
            run.put("progress", name, {"holding": [], "touched": []})
        elif name in unreached:
            members[name].gone, members[name].built = True, None
        else:
            del members[name]
    _keep(members)


def plan(variables: Any, check_mode: bool, replace_keys: bool) -> dict[str, Any]:
    source = run.source()
    cluster, site = source.cluster, source.cluster.site
    store, lab_cpus = keys.store_for(source, variables)
    answers = {host: facts for host in cluster.hosts if (facts := run.get("facts", host, None))}
    pair = {run.get("shared", "lead"), *run.get("shared", "other_controllers")}
    if run.get("run", "scope")["limited"] and 0 < len(pair & answers.keys()) < len(pair):
        raise Failed(
            f"{some(sorted(pair - answers.keys()))} would fall behind. Give --limit both controllers, or neither."
        )
    stored, members = store.hosts(), _members()
    # For a host that has not answered, the controller knows best. Another operator may have reached it since.
    known = stored | {name: Observed(**member.model_dump()) for name, member in members.items()}
    observed = {host: known[host] for host in cluster.hosts if host in known}
    secrets, lead = keys.chosen(store, replace_keys), run.get("shared", "lead")
    told = {host: _remember(stored.get(host), Observed(**facts["observed"])) for host, facts in answers.items()}
    told |= operations.as_observed(source, secrets, (observed | told).get(lead, Observed()).cgroup)
    for host, now in told.items():
        observed[host] = now
        before = members.get(host, Member())
        pool = cluster.pool_of.get(host) or before.pool
        members[host] = Member(**observed[host].model_dump(), pool=pool, built=before.built)
    _keep(members)
    leaving = {name: m.pool for name, m in members.items() if m.pool and not m.gone and name not in cluster.pool_of}
    seen = {host: known[host] for host in leaving if host in known} | observed
    planned = Plan(cluster, seen, True, lab_cpus, leaving, clouds.surveys(), cloud_nodes.former_pools(cluster))
    cloud_nodes.remember_clients(planned)
    planned.require_addresses()
    notes = [*planned.warnings(), *vm_jobs.admit(planned, answers)]
    notes += access.prepare(planned, answers, (run.get("run", "stored_record", None) or {}).get("hosts", ()))

    run.put("run", "reach", run.get("run", "scope") | {"controller": lead in answers})
    for key, value in _shared(source, planned, secrets, answers).items():
        run.put("shared", key, value)
    for name, content in secrets.files.items():
        run.put("secret", name, content)
    nova.put_secrets(source, planned)
    for host, facts in answers.items():
        own = slices.for_host(planned, host, facts["ssh_port"]) | {
            key: facts[key] for key in ("system", "admin", "has_nova")
        }
        own |= vm_jobs.for_host(planned, host, own["shared_paths"]) | operations.for_host(planned, host)
        own |= nova.for_host(planned, host, emulated=bool(facts["no_kvm"]))
        own["password_admins"] = access.password_admins(facts)
        hidden = any(Path(facts["admin_home"]).is_relative_to(mount["path"]) for mount in own["mounts"])
        run.put("host", host, own | {"hidden_home": facts["admin_home"] if hidden else ""})

    if not check_mode:
        if secrets.generated:
            store.save_secrets(store.secrets() | secrets.generated)
        if observed != stored:
            store.save_hosts(observed)
    where = " in the lab" if planned.in_lab else ""
    return {
        "changed": bool(secrets.generated),
        "msg": f"{site.name}{where}: {len(planned.nodes)} nodes in {len(planned.partitions)} partitions.",
        "notes": notes,
    }


def _shared(source: Source, planned: Plan, secrets: Keys, answers: Collection[str]) -> dict[str, Any]:
    cluster, site = source.cluster, source.cluster.site
    shared = slices.shared(planned, control.login_key(source.folder) if planned.in_lab else None)
    shared |= {
        "hooks": _hooks(source),
        "admin_public_key": "\n".join(secrets.admin_accepted),
        "policy": entitlements.policy(planned),
        "cloud_builds": clouds.with_hosts(planned),
    }
    shared["names"]["keys"] = operations.known_hosts(shared["names"]["keys"], source, secrets)
    sources = software(site, source.files)
    certificate = site.directory and site.directory.ca_certificate
    shared |= cloud_nodes.for_controller(planned, wanted=bool(run.get("run", "clouds")))
    dump = str(source.folder / site.accounting_dump) if site.accounting_dump else ""
    return (
        shared
        | vm_jobs.shared(source, planned)
        | portal.shared(source)
        | operations.shared(source, planned, secrets, (shared["cloud_runtime"] or {}).get("images", {}))
        | {
            "code_archive": str(code.archive()),
            "slurm_files": bundle(planned, shared),
            "slurm_conf_digest": run.get("shared", "slurm_conf_digest", ""),
            "software": sources | {"through": site.software.through},
            "repository_files": list(_repository_files(sources)) if site.software.through == "host" else [],
            "controller_in_run": run.get("shared", "lead") in answers,
            "answered": list(answers),
            "nodes_in_run": [short_name(host) for host in answers if host in cluster.pool_of],
            "rules": {
                "staying": [node for nodes in cluster.pool_nodes.values() for node in nodes],
                "successors": {old: name for name, partition in site.partitions.items() for old in partition.replaces},
                "qos": sorted(site.qos.keys() & shared["policy"]["partition_qos"]),
            },
            "accounting_dump": run.get("run", "restored_dump", dump),
            "directory_certificate": decode(source.files[certificate]) if certificate else "",
        }
    )


def _remember(before: Observed | None, now: Observed) -> Observed:
    """Hardware is asked once, so that a node which loses a DIMM or a GPU is drained by Slurm, not redefined."""
    if not before:
        return now
    return now.model_copy(update={"hardware": before.hardware or now.hardware, "gpus": before.gpus or now.gpus})


def rotate(variables: Any, step: str, without: Collection[str], check_mode: bool) -> dict[str, Any]:
    store = keys.store_for(run.source(), variables)[0]
    if step == "end":
        keys.end_rotation(store, check_mode)
        return {}
    notes = keys.begin_rotation(store, without, check_mode) if step == "add" else []
    run.put("run", "key_step", step)
    if not check_mode:
        plan(variables, check_mode, replace_keys=False)
    return {"changed": True, "notes": notes}


def _hooks(source: Source) -> dict[str, list[dict[str, str]]]:
    return {
        kind: [
            {"name": conf.hook_name(kind, index, path), "content": source.files[path].decode(errors="surrogateescape")}
            for index, path in enumerate(paths)
        ]
        for kind, paths in source.cluster.site.hooks
    }


def _repository_files(sources: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """For a host that fetches for itself: each file's path, and its content in hexadecimal."""
    keyrings = Path("/etc/apt/keyrings")
    for repository in (Repository(**each) for each in sources["repositories"]):
        yield str(keyrings / repository.key_file), repository.key
        yield f"/etc/apt/sources.list.d/tigon-{repository.name}.list", f"{repository.line(keyrings)}\n".encode().hex()
