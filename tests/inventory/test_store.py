import json

import pytest

from tigon.base.problems import BadInput
from tigon.inventory.keys import cluster_keys, new_ssh_key, public_ssh_key
from tigon.inventory.store import Store

# Version 1, as users have it on disk.
HOSTS = """{"version": 1, "hosts": {
  "n1": {"address": "10.0.0.1", "addresses": ["10.0.0.1"], "host_key": "ssh-ed25519 AAAAC3", "cgroup": 2, "hardware":
   {"sockets": 2, "cores_per_socket": 6, "threads_per_core": 1, "numa_nodes": 2, "memory_kib": 16384900},
   "gpus": [{"type": "t4", "model": "Tesla T4", "files": ["/dev/nvidia0"], "cores": [0]}]}
}}
"""


def test_version_1_of_the_hosts_file_opens_whole(tmp_path):
    (tmp_path / "hosts.json").write_bytes(HOSTS.replace("\n", "\r\n").encode("utf-8-sig"))
    Store(tmp_path).save_hosts(Store(tmp_path).hosts())
    assert json.loads((tmp_path / "hosts.json").read_text()) == json.loads(HOSTS)


def test_version_1_of_the_secrets_file_gives_the_key_that_hosts_hold(tmp_path, planned):
    (tmp_path / "secrets.json").write_text(json.dumps({"version": 1, "secrets": {"slurm_key": "k" * 33}}))
    keys = cluster_keys(planned().cluster.site, Store(tmp_path).secrets())
    assert json.loads(keys.files["slurm_jwks"])["keys"][0]["k"] == "a2tr" * 11
    assert keys.slurm_key_id == "d477f5602c9e7e5a"


def test_secrets_are_generated_once_and_kept_private(tmp_path, planned):
    store, site = Store(tmp_path / ".tigon/test"), planned().cluster.site
    first = cluster_keys(site, store.secrets())
    store.save_secrets(first.generated)
    second = cluster_keys(site, store.secrets())
    assert (second.files, second.generated) == (first.files, {})
    assert cluster_keys(site, {}).files != first.files
    assert [path.stat().st_mode & 0o777 for path in (store.folder, store.secrets_file)] == [0o700, 0o600]


def test_secrets_that_the_inventory_gives_are_not_stored(planned):
    key = new_ssh_key()
    keys = cluster_keys(planned(secrets={"slurm_key": "v" * 40, "admin_key": key}).cluster.site, {})
    assert (keys.generated, keys.admin_public) == ({}, public_ssh_key(key))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 1, "secrets": {"slurm_key": "hunter2', "is damaged"),
        ("", "is damaged"),
        ('{"version": 2}', "Upgrade"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_and_not_quoted(tmp_path, text, words):
    (tmp_path / "secrets.json").write_text(text)
    with pytest.raises(BadInput, match=words) as refusal:
        Store(tmp_path).secrets()
    assert "hunter2" not in str(refusal.value)
