import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.inventory.keys import Held, cluster_keys, new_ssh_key
from tigon.inventory.store import Store

OLD = {"slurm_key": "o" * 40, "admin_key": new_ssh_key()}
NEW = {"slurm_key": "n" * 40, "admin_key": new_ssh_key()}
BOTH = NEW | {f"former_{name}": value for name, value in OLD.items()}
STEPS = ["add", "switch", "drop"]


@given(st.lists(st.integers(1, 3), max_size=4))
def test_however_often_a_rotation_is_cut_short_hosts_one_step_apart_accept_each_other(planned, tries):
    site = planned().cluster.site
    before = cluster_keys(site, OLD)
    for step in (step for length in [*tries, 3] for step in STEPS[:length]):
        now = cluster_keys(site, BOTH, Held(before.slurm_key_ids, before.admin_public), step)
        assert now.slurm_key_id in before.slurm_key_ids
        assert before.slurm_key_id in now.slurm_key_ids
        assert now.admin_public in before.admin_accepted
        assert [key.get("use") for key in json.loads(now.files["slurm_jwks"])["keys"]] in (
            ["default"],
            ["default", None],
        )
        before = now
    assert before == cluster_keys(site, NEW)


def test_a_diskless_node_has_a_host_key_of_its_own_at_every_boot(planned):
    first, second = (cluster_keys(planned().cluster.site, OLD | {"host_seed": seed * 40}) for seed in "ab")
    assert first.host_key("n1") == first.host_key("n1")
    assert len({keys.host_key(node) for keys in (first, second) for node in ("n1", "n2")}) == 4


@pytest.mark.parametrize("in_inventory", [False, True])
@given(st.lists(st.integers(1, 3), max_size=4))
def test_the_seed_is_rotated_so_that_hosts_one_step_apart_know_a_diskless_node(planned, in_inventory, tries):
    def keys(seeds, *state):
        site = planned(secrets=seeds if in_inventory else {}).cluster.site
        return cluster_keys(site, OLD | ({} if in_inventory else seeds), *state)

    def held(before):
        return Held(before.slurm_key_ids, before.admin_public, {"n1": before.host_keys_accepted("n1")})

    seeds = {"host_seed": "n" * 40, "former_host_seed": "o" * 40}
    before = first = keys({"host_seed": "o" * 40})
    for step in (step for length in [*tries, 3] for step in STEPS[:length]):
        now = keys(seeds, held(before), step)
        assert now.host_key("n2")[1].split()[1] in before.host_keys_accepted("n2")
        assert before.host_key("n2")[1].split()[1] in now.host_keys_accepted("n2")
        before = now
    assert before.host_key("n2") != first.host_key("n2")
    # Nor does a later run go back, although the former seed has yet to be removed.
    assert before == keys(seeds, held(before)) == keys({"host_seed": "n" * 40})


def test_a_seed_that_the_first_release_stored_gives_the_same_host_key(planned):
    keys = cluster_keys(planned().cluster.site, OLD | {"host_seed": "s" * 40})
    assert keys.host_key("n1")[1] == "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGAF9toYZwX1dW3dqrB8W9c/XTZ094SNlqvV2E6Hoq4M"


def test_secrets_that_were_in_vault_stay_there(tmp_path):
    (tmp_path / "secrets.json").write_text("$ANSIBLE_VAULT;1.2;AES256;prod\n6162\n")
    Store(tmp_path, seal=lambda text, label: f"sealed for {label}").save_secrets(OLD)
    assert (tmp_path / "secrets.json").read_text() == "sealed for prod"
