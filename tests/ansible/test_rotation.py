import json
from types import SimpleNamespace

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tigon.ansible import keys, operations, run
from tigon.base.errors import Failed
from tigon.inventory.keys import Held, cluster_keys, new_ssh_key
from tigon.inventory.store import Store
from tigon.site.roles import values

STORED = {"slurm_key": "k" * 40, "admin_key": new_ssh_key(), "host_seed": "s" * 40}
POOL = {"netboot": True, "hardware": {"cores_per_socket": 2, "memory": "8GiB"}}
SITE = {"pools": {"cpu": POOL}, "boot": {"interface": "eno1", "admit": "tpm"}, "lab": {"only": True}}


@pytest.fixture
def during_a_run(monkeypatch):
    def begin(cluster, **more):
        known = {"mgmt": {"answered": True}, "lead": "mgmt", "held_keys": {"slurm_key_ids": ["a"]}, "present": []}
        known |= more
        monkeypatch.setattr(run, "source", lambda: SimpleNamespace(cluster=cluster))
        monkeypatch.setattr(run, "get", lambda _, key, *default: known[key])

    return begin


def test_a_seed_that_is_stored_in_vault_is_rotated_and_stays_there(planned, during_a_run, tmp_path):
    vault = VaultLib([("default", VaultSecret(b"password"))])
    (tmp_path / "secrets.json").write_bytes(vault.encrypt(json.dumps({"version": 1, "secrets": STORED})))
    store = Store(tmp_path, lambda p: vault.decrypt(p.read_bytes()).decode(), lambda t, _: vault.encrypt(t).decode())
    during_a_run(planned(**SITE).cluster)
    keys.begin_rotation(store, [], check_mode=False)
    begun = store.secrets()
    assert begun["former_host_seed"] == STORED["host_seed"] != begun["host_seed"]
    keys.begin_rotation(store, [], check_mode=False)
    keys.end_rotation(store, check_mode=False)
    assert store.secrets() == {name: begun[name] for name in STORED}
    assert store.secrets_file.read_text().startswith("$ANSIBLE_VAULT")


def test_one_run_takes_all_three_steps_but_begins_none_with_a_strangers_key(planned, during_a_run, tmp_path):
    (store := Store(tmp_path)).save_secrets(STORED)
    cluster = planned(**SITE).cluster
    former = cluster_keys(cluster.site, STORED).slurm_key_id
    during_a_run(cluster)
    keys.begin_rotation(store, [], check_mode=False)
    rings = []
    for step in ("add", "switch", "drop"):
        during_a_run(cluster, held_keys={"slurm_key_ids": [former]}, key_step=step)
        rings.append(keys.chosen(store, replace=False).slurm_key_ids)
    new = cluster_keys(cluster.site, store.secrets()).slurm_key_id
    assert rings == [[former, new], [new, former], [new]]
    during_a_run(cluster, key_step="add")
    with pytest.raises(Failed, match="holds a Slurm key that neither"):
        keys.chosen(store, replace=False)


def test_for_a_seed_that_the_inventory_gives_the_run_names_the_step(planned, during_a_run, tmp_path):
    (store := Store(tmp_path)).save_secrets(STORED)
    during_a_run(planned(**SITE, secrets={"host_seed": "v" * 40}).cluster)
    assert "rename it former_host_seed" in "".join(keys.begin_rotation(store, [], check_mode=False))


def test_meanwhile_hosts_know_a_diskless_node_by_both_keys(planned):
    site = planned(**SITE).cluster.site
    before = cluster_keys(site, STORED)
    held = Held(host_keys={"n1": before.host_keys_accepted("n1")})
    during = cluster_keys(site, STORED | {"host_seed": "n" * 40, "former_host_seed": STORED["host_seed"]}, held)
    seen = {"mgmt": {"address": "10.1.0.1", "host_key": before.host_key("other")[1]}}
    plan = planned(seen | {"n1": {"address": "10.1.0.6", "host_key": during.host_key("n1")[1]}}, **SITE)
    lines = operations.known_hosts(values._names(plan)["keys"], plan, during).splitlines()
    assert [(line.split(",")[0], line.split()[2]) for line in lines] == [
        ("mgmt", before.host_keys_accepted("other")[0]),
        *(("n1", key) for key in during.host_keys_accepted("n1")),
    ]
    assert len(set(during.host_keys_accepted("n1"))) == 2
