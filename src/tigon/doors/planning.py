"""The two steps that begin every playbook: check the inventory, and once the hosts have answered, plan."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants

from tigon.images.recipe import find_role, recipe, software
from tigon.inventory.files import decode
from tigon.inventory.keys import Keys, cluster_keys
from tigon.inventory.read import read
from tigon.inventory.source import Source
from tigon.inventory.store import Store
from tigon.lab import control, stand_in
from tigon.programs import Failed
from tigon.site import slices
from tigon.site.hardware import Observed
from tigon.site.plan import Plan
from tigon.slurm import conf
from tigon.supply.debian import Repository

from . import run


def check(variables: Any) -> dict[str, Any]:
    source = read(variables)
    site = source.cluster.site
    cluster_keys(site, _store(source, variables)[0].secrets())
    named = {"cluster_software.roles": site.software.roles}
    named |= {f"cluster_pools.{name}.roles": pool.roles for name, pool in site.pools.items()}
    for key, role in ((key, role) for key, roles in named.items() for role in roles):
        if role.count(".") < 2:  # a collection's role is Ansible's to find
            find_role(key, role, constants.DEFAULT_ROLES_PATH)
    run.put("shared", "image", recipe(site, source.files, constants.DEFAULT_ROLES_PATH))
    run.put("shared", "image_wanted", bool(site.images))
    return {"msg": f"{site.name} has {len(source.cluster.hosts)} hosts."}


def admit(variables: Any) -> dict[str, Any]:
    """Says which hosts the run may touch, and whether they must be a lab's."""
    source = read(variables)
    lab = stand_in.lab_for_run(source)
    for host in source.cluster.hosts:
        run.put("member", host, {"lab": lab and lab.id})
    return {}


def plan(variables: Any, check_mode: bool, replace_keys: bool) -> dict[str, Any]:
    source = read(variables)
    cluster, site = source.cluster, source.cluster.site
    store, lab_cpus = _store(source, variables)
    answers = {host: facts for host in cluster.hosts if (facts := run.get("facts", host, None))}
    stored = store.hosts()
    observed = {host: stored[host] for host in cluster.hosts if host in stored}
    observed |= {host: _remember(stored.get(host), Observed(**facts["observed"])) for host, facts in answers.items()}
    planned = Plan(cluster, observed, live=True, lab_cpus=lab_cpus)
    planned.require_addresses()
    secrets = store.secrets()
    keys = cluster_keys(site, secrets)
    _guard_keys(keys, answers.get(cluster.controller), store, replace_keys)

    shared = slices.shared(planned, control.login_key(source.folder) if planned.in_lab else None)
    shared |= {"slurm_files": conf.files(planned), "hooks": _hooks(source), "admin_public_key": keys.admin_public}
    shared["software"] = software(site, source.files) | {"through": site.software.through}
    shared["repository_files"] = list(repository_files(shared["software"])) if site.software.through == "host" else []
    for key, value in shared.items():
        run.put("shared", key, value)
    for name, content in keys.files.items():
        run.put("secret", name, content)
    for host, facts in answers.items():
        own = slices.for_host(planned, host) | {key: facts[key] for key in ("system", "admin")}
        hidden = any(Path(facts["admin_home"]).is_relative_to(mount["path"]) for mount in own["mounts"])
        run.put("host", host, own | {"hidden_home": facts["admin_home"] if hidden else ""})

    if not check_mode:
        if keys.generated:
            store.save_secrets(secrets | keys.generated)
        if observed != stored:
            store.save_hosts(observed)
    where = " in the lab" * planned.in_lab
    return {
        "changed": bool(keys.generated),
        "msg": f"{site.name}{where}: {len(planned.nodes)} nodes in {len(planned.partitions)} partitions.",
        "notes": list(planned.warnings()),
    }


def _store(source: Source, variables: Any) -> tuple[Store, int | None]:
    def read_text(path: Path) -> str:
        return decode(variables._loader._get_file_contents(str(path))[0])

    return stand_in.context(source, read_text)


def _remember(before: Observed | None, now: Observed) -> Observed:
    """Hardware is asked once, so that a node which loses a DIMM or a GPU is drained by Slurm, not redefined."""
    if not before:
        return now
    return now.model_copy(update={"hardware": before.hardware or now.hardware, "gpus": before.gpus or now.gpus})


def _guard_keys(keys: Keys, controller: Mapping[str, Any] | None, store: Store, replace: bool) -> None:
    if controller is None:
        if keys.generated:
            raise Failed(f"There is no {store.secrets_file}. The run that makes it must reach the controller.")
    elif controller["slurm_key_ids"] and keys.slurm_key_id not in controller["slurm_key_ids"] and not replace:
        raise Failed(
            f"The controller holds a Slurm key that neither {store.secrets_file} nor cluster_secrets has. "
            "Restore that file. To give every host a new key, which ends running jobs, add -e tigon_replace_keys=true."
        )


def _hooks(source: Source) -> dict[str, list[dict[str, str]]]:
    return {
        kind: [
            {"name": conf.hook_name(kind, index, path), "content": source.files[path].decode(errors="surrogateescape")}
            for index, path in enumerate(paths)
        ]
        for kind, paths in source.cluster.site.hooks
    }


def repository_files(sources: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """For a host that fetches for itself: each file's path, and its content in hexadecimal."""
    keyrings = Path("/etc/apt/keyrings")
    for repository in (Repository(**each) for each in sources["repositories"]):
        yield str(keyrings / repository.key_file), repository.key
        yield f"/etc/apt/sources.list.d/tigon-{repository.name}.list", f"{repository.line(keyrings)}\n".encode().hex()
