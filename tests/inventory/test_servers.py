import json
import subprocess

from tigon.inventory.folders import servers_folder
from tigon.inventory.servers import user_data, write_ssh_config
from tigon.inventory.store import Store

HOSTS = {
    "login1": {"cloud": "sky", "address": "10.44.0.5", "public": "203.0.113.5", "host_key": "ssh-ed25519 AAAA1"},
    "mgmt": {"cloud": "sky", "address": "10.44.0.6", "public": "", "host_key": "ssh-ed25519 AAAA2"},
}


def test_a_server_is_reached_through_the_public_one_and_only_with_its_own_key(tmp_path, write_inventory, ansible):
    inventory = write_inventory(tmp_path / "my site")
    write_ssh_config(folder := servers_folder(inventory, in_lab=False), HOSTS, "key", proxy=None)

    def settings(host):
        shown = subprocess.check_output(
            ["ssh", "-GF", folder / "ssh_config", host], text=True, stdin=subprocess.DEVNULL
        )
        return dict(line.split(" ", 1) for line in shown.splitlines())

    assert (settings("login1")["hostname"], "proxyjump" in settings("login1")) == ("203.0.113.5", False)
    expected = {"hostname": "10.44.0.6", "proxyjump": "login1", "stricthostkeychecking": "true", "hostkeyalias": "mgmt"}
    assert settings("mgmt").items() >= expected.items()
    variables = json.loads(ansible("inventory", "-i", inventory, "--list"))["_meta"]["hostvars"]
    assert [host for host, own in variables.items() if "ssh_config" in str(own.get("ansible_ssh_args"))] == ["mgmt"]


def test_a_hosts_volume_keeps_all_the_state_that_it_has(planned):
    cluster = planned(groups={"database": ["db"]}, filesystems={"home": {}, "far": {"source": "nas:/far"}}).cluster
    assert cluster.state_paths("mgmt") == ["/var/lib/slurm", "/var/lib/tigon-cloud", "/home"]
    assert (cluster.state_paths("db"), cluster.state_paths("n1")) == (["/var/lib/mysql"], [])
    (script,) = json.loads(user_data(cluster, "db", "key", None).partition("\n")[2])["runcmd"]
    subprocess.run(["sh", "-n"], input=script, text=True, check=True)


def test_what_clouds_have_said_opens_in_format_1(tmp_path):
    flavour = {"id": "7", "vcpus": 8, "ram_mib": 16384, "sockets": 2, "threads_per_core": 2, "gpus": {"a100": 1}}
    survey = {"kind": "openstack", "subnets": ["10.44.0.0/16"], "flavours": {"m3 large": flavour}}
    (tmp_path / "clouds.json").write_text(json.dumps({"version": 1, "clouds": {"sky": survey}}))
    assert Store(tmp_path).surveys()["sky"].model_dump(exclude_unset=True) == survey
