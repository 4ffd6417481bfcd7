import json
from types import SimpleNamespace

import pytest

from tigon.ansible import clouds, naming
from tigon.base.errors import Failed
from tigon.clouds.protocol import Server, State
from tigon.inventory.clouds import Access
from tigon.inventory.store import Store
from tigon.site.schema.clouds import Survey
from tigon.site.schema.hardware import Observed

SKY = {"kind": "openstack", "host": {"cores_per_socket": 8, "memory": "32G"}}
POOLS = {"cpu": {}, "rc": {"cloud": "sky", "flavour": "c8", "elastic": 1}}


@pytest.mark.parametrize("playbook", ["site.yml", "playbooks/destroy.yml", "playbooks/restore.yml"])
def test_a_new_name_is_refused_before_any_host_is_asked(ansible, write_inventory, tmp_path, playbook):
    inventory = write_inventory(tmp_path, name="after", lab={"only": True})
    Store(inventory / ".tigon/before").save_hosts({"mgmt": Observed(address="192.0.2.1")})
    output = " ".join(ansible("playbook", "-i", inventory, playbook, status=2).split())
    assert "Put back `cluster_name: before`" in output
    assert not (inventory / ".tigon/after").exists()


def test_another_cluster_in_the_same_folder_is_no_new_name(planned, tmp_path):
    tmp_path /= ".tigon"
    Store(tmp_path / "other").save_hosts({"mgmt": Observed(address="192.0.2.1")})
    with pytest.raises(Failed, match="cannot be renamed"):
        naming.check_store(planned(addresses={"mgmt": "192.0.2.1"}).cluster, Store(tmp_path / "test"))
    naming.check_store(planned(addresses={"mgmt": "192.0.2.2"}).cluster, Store(tmp_path / "test"))


def test_a_new_controller_is_refused_while_a_cloud_has_nodes_of_its_name(planned, monkeypatch):
    servers, cluster = [], planned(pools=POOLS, clouds={"sky": SKY}).cluster
    monkeypatch.setattr(clouds, "surveys", lambda: {"sky": Survey(kind="openstack", subnets=[])})
    monkeypatch.setattr(clouds, "access", lambda name: Access("openstack", "net", None, {}, {}))
    monkeypatch.setattr(naming, "connect", lambda settings: SimpleNamespace(servers=lambda: servers))
    naming.check_namesakes(cluster)
    servers.append(Server("id", "rc001", "launch", State.RUNNING))
    with pytest.raises(Failed, match='sky runs rc001 for a cluster named "test"'):
        naming.check_namesakes(cluster)


@pytest.mark.parametrize(
    ("shared", "trusted", "stops"), [(True, False, True), (True, True, False), (False, False, False)]
)
def test_file_systems_are_not_exported_to_other_projects_servers(planned, ansible, tmp_path, shared, trusted, stops):
    cluster = planned(pools=POOLS, clouds={"sky": SKY | {"trust_network": trusted}}).cluster
    exposed = clouds.exposed(cluster, "sky", Survey(kind="openstack", subnets=[], shared_network=shared))
    assert ("/home" in exposed) == stops
    if stops:
        build = {
            "cloud_build": {"cloud": "sky", "network": {"name": "campus"}, "exposed": exposed},
            "cloud_staying": [],
        }
        output = ansible(
            "adhoc", "localhost", "-m", "import_role", "-a", "name=cloud", "-e", json.dumps(build), status=2
        )
        assert "set cluster_clouds.sky.trust_network to true" in output
