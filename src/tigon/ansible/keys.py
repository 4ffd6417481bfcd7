"""Which keys a run gives the hosts, and the steps that begin and end a rotation."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import some
from tigon.inventory.keys import ROTATED, Held, Keys, cluster_keys, given, in_use
from tigon.inventory.source import Source
from tigon.inventory.store import Store
from tigon.inventory.text import decode
from tigon.lab import stand_in

from . import run


def store_for(source: Source, variables: Any) -> tuple[Store, int | None]:
    """`variables` is Ansible's VariableManager, which knows the Vault's passwords."""

    def read_text(path: Path) -> str:
        return decode(variables._loader._get_file_contents(str(path))[0])

    def seal(text: str, vault_id: str | None) -> str:
        vault = variables._loader._vault
        # The password that opened it, under the label that it had.
        secret = next((each for name, each in vault.secrets if name == vault_id), None)
        return str(vault.encrypt(text, secret, vault_id).decode())

    return stand_in.context(source, read_text, seal)


def chosen(store: Store, replace: bool) -> Keys:
    held, step = Held(**run.get("run", "held_keys")), run.get("run", "key_step", "add")
    keys = cluster_keys(run.source().cluster.site, store.secrets(), held, step)
    # What it held is from the run's start, which a rotation's later steps have left behind.
    if step == "add" and held.slurm_key_ids and set(keys.slurm_key_ids).isdisjoint(held.slurm_key_ids):
        if not replace:
            raise Failed(
                f"The controller holds a Slurm key that neither {store.secrets_file} nor cluster_secrets has. "
                "Restore that file, or give it as cluster_secrets.former_slurm_key and run playbooks/rotate_keys.yml. "
                "To give every host a new key, which ends running jobs, add -e tigon_replace_keys=true."
            )
        run.put("run", "new_keys", True)
    return keys


def begin_rotation(store: Store, without: Collection[str], check_mode: bool) -> list[str]:
    """Makes new keys, unless an earlier rotation has. Returns warnings."""
    cluster, stored, notes = run.source().cluster, store.secrets(), []
    silent = [h for h in cluster.hosts if h not in cluster.diskless and not run.get("facts", h, None)]
    if absent := [host for host in silent if host not in without or host in cluster.controllers]:
        raise Failed(
            f"{some(absent)} did not answer, or are outside the limit, and would be shut out with their jobs. "
            "To go on without nodes or login hosts, until their next site.yml, add -e tigon_without=HOST,HOST."
        )
    if run.get("shared", "lead") != cluster.controller or not run.get("run", "held_keys")["slurm_key_ids"]:
        raise Failed(f"{cluster.controller} is not in control. Run site.yml first.")
    if leaving := sorted(set(run.get("shared", "present")) - set(cluster.hosts)):
        raise Failed(
            f"{some(leaving)} have left the inventory, and would be shut out. Let resize.yml remove them first."
        )
    names = []
    for name in in_use(cluster.site):
        if name == "admin_key" and any(cloud.servers for cloud in cluster.site.clouds.values()):
            notes.append("admin_key stays as it is, since Ansible reaches the hosts that are servers with it.")
        elif name in given(cluster.site) and f"former_{name}" not in given(cluster.site):
            notes.append(f"{name} stays as it is. In cluster_secrets, rename it former_{name} and give a new one.")
        else:
            names.append(name)
    if not names:
        raise Failed(" ".join(notes))
    if not check_mode and not any(f"former_{name}" in stored for name in ROTATED):
        for name in (name for name in names if name not in given(cluster.site)):
            stored |= {f"former_{name}": stored[name], name: ROTATED[name]()}
        if stored != store.secrets():
            store.save_secrets(stored)
    return notes


def end_rotation(store: Store, check_mode: bool) -> None:
    kept = {name: value for name, value in store.secrets().items() if not name.startswith("former_")}
    if not check_mode and kept != store.secrets():
        store.save_secrets(kept)
