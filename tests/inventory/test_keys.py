import json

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


def test_secrets_that_were_in_vault_stay_there(tmp_path):
    (tmp_path / "secrets.json").write_text("$ANSIBLE_VAULT;1.2;AES256;prod\n6162\n")
    Store(tmp_path, seal=lambda text, label: f"sealed for {label}").save_secrets(OLD)
    assert (tmp_path / "secrets.json").read_text() == "sealed for prod"
