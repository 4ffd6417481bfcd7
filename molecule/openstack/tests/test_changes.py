import contextlib
import json
import re

import pytest
import yaml
from labs.recap import assert_unchanged


@contextlib.contextmanager
def trying(lab):
    """An edit that is refused, and so leaves the cluster as it was."""
    before, spoiled = (lab.inventory / "group_vars/all.yml").read_text(), lab.spoiled
    yield
    (lab.inventory / "group_vars/all.yml").write_text(before)
    lab.spoiled = spoiled


def said(output):
    return " ".join(output.split())


def names(stack):
    return sorted(flavour.name for flavour in stack.admin.compute.flavors(is_public=None))


def test_static_nodes_past_the_quota_are_refused_before_anything_is_made(lab, stack):
    with trying(lab), stack.quota(cores=2):
        with lab.editing() as values:
            values["cluster_pools"]["rc"]["static"] = 3
        assert "need 3 cores, and the quota is 2" in said(lab.playbook("site.yml", status=2))
    assert (stack.servers(), len(lab.nodes())) == ([], 2)


def test_nova_refuses_a_misspelt_extra_spec_and_no_flavour_is_left(lab, stack):
    before = names(stack)
    with trying(lab):
        with lab.editing() as values:
            values["cluster_clouds"]["campus"]["extra_specs"] = {"hw:cpu_polcy": "dedicated"}
        assert re.search(r"Nova refused the flavour .* hw:cpu_polcy", said(lab.playbook("site.yml", status=2)))
    assert names(stack) == before


def test_a_changed_size_makes_a_new_flavour_and_the_old_one_goes_when_unused(lab, stack):
    old = stack.flavour("small")
    server = stack.boot("user", old, availability_zone="simulated")
    with lab.editing() as values:
        values["cluster_clouds"]["campus"] |= {"huge_pages": "2MiB", "gpu_aliases": {"a100": "a100-pf"}}
        values["cluster_clouds"]["campus"]["host"]["gpus"] = {"a100": 2}
        values["cluster_clouds"]["campus"]["flavours"] = {"small": {"cores": 1, "memory": "1536M", "gpus": 1}}
    before = names(stack)
    assert "+ flavour stack.small." in lab.playbook("site.yml", "--check", "--diff")
    assert names(stack) == before
    assert f"{old.name} stays while servers use it" in said(lab.playbook("site.yml"))
    stack.delete(server)
    lab.playbook("site.yml", "--tags=cloud")
    new = stack.flavour("small")
    assert (new.ram, new.extra_specs["hw:mem_page_size"], new.extra_specs["pci_passthrough:alias"]) == (
        1536,
        "2MB",
        "a100-pf:1",
    )
    assert "Gres=gpu:a100:1" in lab.admin("mgmt", "scontrol show node rc001")


def test_a_tenant_who_may_not_make_flavours_is_told_so_and_names_existing_ones(lab, stack):
    public = stack.admin.compute.create_flavor(name="m3 large", vcpus=8, ram=16384, disk=30)
    stack.admin.compute.create_flavor_extra_specs(public, {"hw:cpu_sockets": "2", "hw:cpu_threads": "2"})
    with trying(lab):
        with lab.editing() as values:
            values["cluster_clouds"]["guest"] = {"kind": "openstack", "host": {"cores_per_socket": 3, "memory": "8G"}}
        assert "may not make flavours" in said(lab.playbook("site.yml", status=2))
    with lab.editing() as values:
        values["cluster_clouds"]["guest"] = {"kind": "openstack"}
        values["cluster_pools"]["lent"] = {"cloud": "guest", "flavour": "m3 larg", "elastic": 1}
    assert 'Did you mean "m3 large"' in said(lab.playbook("site.yml", status=2))
    with lab.editing() as values:
        values["cluster_pools"]["lent"]["flavour"] = "m3 large"
    lab.playbook("site.yml")
    shown = said(lab.admin("mgmt", "scontrol show node lent001"))
    assert re.search(r"CoresPerSocket=2 .*CPUTot=8 .*RealMemory=15472 .*Sockets=2 .*ThreadsPerCore=2", shown)
    assert json.loads(lab.tigon("plan", "--json"))["pools"]["lent"]["groups"][0]["hardware"]["cpus"] == 8


def play(lab, stack, folder, tasks, *options, status=0):
    """A playbook of the operator's own, with only clouds.yaml."""
    (folder / "own.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    return said(
        lab.playbook(
            folder / "own.yml", "--diff", *options, status=status, before=["env", f"OS_CLIENT_CONFIG_FILE={stack.file}"]
        )
    )


def test_an_overcommitted_host_is_reported_to_whoever_may_look(lab, stack, tmp_path):
    lab.spoil()
    (host,) = stack.admin.placement.resource_providers(name="simulated")
    place = f"/resource_providers/{host.id}/inventories/MEMORY_MB"
    stack.admin.placement.put(
        place, json=stack.admin.placement.get(place).json() | {"allocation_ratio": 1.5}, raise_exc=True
    )
    tasks = [
        {"tigon_os_flavours": {"cloud": "lab", "owner": "tigon.own", "admin": admin}} for admin in ("lab", "lab-admin")
    ]
    assert play(lab, stack, tmp_path, tasks).count("allocation ratio above 1: simulated (MEMORY_MB 1.5)") == 1


def _a_public_server_comes_and_goes(lab, stack, folder, own):
    tiny = stack.admin.compute.create_flavor(name="tiny", vcpus=1, ram=256, disk=1)
    stack.admin.compute.create_flavor_extra_specs(tiny, {"hw:cpu_policy": "dedicated"})
    gate = {
        "name": "gate",
        "flavour": tiny.id,
        "flavour_name": "tiny",
        "user_data": "#",
        "public": True,
        "groups": ["own"],
    }
    tasks = [
        {"tigon_os_images": own | {"images": [{"name": "own", "path": str(stack.blank)}]}},
        {"tigon_os_servers": own | {"image": "own", "network": "own", "servers": [gate], "boot_seconds": 1}},
    ]
    assert "Waited 1 s for gate to boot" in play(lab, stack, folder, tasks, status=2)
    # Its disk is empty, so its console shows no key.
    server = stack.tenant.compute.wait_for_server(stack.tenant.compute.find_server("gate"), wait=600)
    stack.tenant.compute.set_server_metadata(server, tigon_host_key="ssh-ed25519 AAAA" + "A" * 64)
    assert "public: 203.0.113." in play(lab, stack, folder, tasks, "-v")
    assert_unchanged(play(lab, stack, folder, tasks))
    assert [each.id for each in stack.servers()] == [server.id]
    play(lab, stack, folder, [{"tigon_os_servers": own | {"staying": []}}])
    assert [*stack.servers(), *stack.tenant.network.ips(), *stack.tenant.network.ports(name="gate")] == []
    stack.admin.compute.delete_flavor(tiny)


def test_a_network_of_the_clusters_own_is_made_mended_and_removed(lab, stack, tmp_path):
    own = {"cloud": "lab", "owner": "tigon.own"}
    groups = [{"name": "own", "rules": [{"source": "members"}, {"source": "192.0.2.0/24", "port": 22}]}]
    make = [{"tigon_os_network": own | {"name": "own", "subnet": "10.44.0.0/16", "groups": groups}}]
    neutron = stack.tenant.network
    assert "+ network own" in play(lab, stack, tmp_path, make, "--check")
    assert not neutron.find_network("own")
    play(lab, stack, tmp_path, make)
    assert_unchanged(play(lab, stack, tmp_path, make))
    assert neutron.find_router("own").external_gateway_info["network_id"] == neutron.find_network("public").id
    neutron.create_security_group_rule(security_group_id=neutron.find_security_group("own").id, direction="ingress")
    assert "changed=1" in play(lab, stack, tmp_path, make)
    rules = neutron.security_group_rules(security_group_id=neutron.find_security_group("own").id, direction="ingress")
    assert sorted(str(rule.remote_ip_prefix) for rule in rules) == ["192.0.2.0/24", "None"]

    _a_public_server_comes_and_goes(lab, stack, tmp_path, own)

    foreign = neutron.create_port(network_id=neutron.find_network("own").id)
    assert "The network own stays" in play(lab, stack, tmp_path, [{"tigon_os_removal": own}])
    neutron.delete_port(foreign)
    theirs = neutron.create_subnet(network_id=neutron.create_network().id, cidr="10.45.0.0/24", ip_version=4)
    neutron.add_interface_to_router(router := neutron.find_router("own"), subnet=theirs.id)
    assert "The router own stays" in play(lab, stack, tmp_path, [{"tigon_os_removal": own}])
    neutron.remove_interface_from_router(router, subnet=theirs.id)
    neutron.delete_network(theirs.network_id)
    play(lab, stack, tmp_path, make)
    play(lab, stack, tmp_path, [{"tigon_os_removal": own}])
    assert [neutron.find_network("own"), neutron.find_router("own"), neutron.find_security_group("own")] == [None] * 3


def test_a_cloud_that_is_no_longer_used_can_be_removed_alone(lab, stack):
    lab.spoil()
    refusal = lab.playbook("playbooks/destroy.yml", status=2, tigon_destroy="stack", tigon_cloud="campus")
    assert "have no pools or servers" in said(refusal)
    lab.playbook("playbooks/destroy.yml", tigon_destroy="stack", tigon_cloud="nectar")
    assert [name.split(".")[1] for name in names(stack) if name.startswith("stack.")] == ["small"]
    assert lab.admin("mgmt", "systemctl is-active tigon-cloud.timer") == "active"


@pytest.mark.after("borrowed")
def test_destroy_wants_the_clusters_name_and_leaves_alone_what_is_not_the_clusters(lab, stack):
    lab.spoil()
    theirs = stack.admin.compute.create_flavor(name="theirs", vcpus=1, ram=256, disk=1)
    stack.admin.compute.create_flavor_extra_specs(theirs, {"hw:cpu_policy": "dedicated"})
    foreign = stack.boot("rc001", theirs, availability_zone="simulated")
    lab.admin("mgmt", "scontrol update nodename=rc001 state=power_up")
    lab.eventually(lambda: [server.status for server in stack.servers()] == ["ACTIVE"] * 2)

    assert "Nothing was removed" in lab.playbook("playbooks/destroy.yml", status=2)
    assert "Nothing was removed" in lab.playbook("playbooks/destroy.yml", status=2, tigon_destroy="other")
    assert "- server rc001" in lab.playbook("playbooks/destroy.yml", "--check", tigon_destroy="stack")
    assert len(stack.servers()) == 2

    lab.playbook("playbooks/destroy.yml", tigon_destroy="stack")
    assert [(server.id, server.status) for server in stack.servers()] == [(foreign.id, "ACTIVE")]
    assert names(stack) == ["m3 large", "theirs"]
    assert [image.name for image in stack.tenant.image.images()] == ["blank"]
    assert [group.name for group in stack.tenant.network.security_groups()] == ["default"]
    assert stack.tenant.network.find_network("lab")
    assert_unchanged(lab.playbook("playbooks/destroy.yml"))
