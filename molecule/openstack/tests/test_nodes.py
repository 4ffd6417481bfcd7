import json
import re

import pytest
from labs.lab import PROJECT

from tigon.clouds.openstack.api import Api
from tigon.inventory.clouds import real_access
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory

USER = "researcher@mgmt"


def test_the_run_made_each_flavour_and_the_image_once(stack):
    assert sorted(flavour.name.rpartition(".")[0] for flavour in stack.tenant.compute.flavors()) == [
        "stack.hpc.large",
        "stack.hpc.whole",
        "stack.small",
    ]
    whole = stack.flavour("hpc.whole")
    assert (whole.is_public, whole.extra_specs["hw:cpu_policy"], whole.extra_specs["hw:numa_nodes"]) == (
        False,
        "dedicated",
        "2",
    )
    assert [image.status for image in stack.tenant.image.images(tag="tigon.stack.campus")] == ["active"]


@pytest.mark.parametrize("name", ["hpc.large", "hpc.whole"])
def test_exactly_per_host_servers_fit_a_host_and_nova_refuses_the_next(lab, stack, name):
    (planned,) = [each for each in json.loads(lab.tigon("plan", "--json"))["flavours"] if each["name"] == name]
    flavour = stack.flavour(name)
    assert (flavour.vcpus, flavour.ram) == (planned["vcpus"], planned["ram_mib"])
    with stack.quota(cores=-1):
        stack.admin.compute.put(f"/os-quota-sets/{stack.tenant.current_project_id}", json={"quota_set": {"ram": -1}})
        servers = [stack.boot("filler", flavour, availability_zone="simulated") for _ in range(planned["per_host"] + 1)]
    stack.delete(*servers)
    assert [server.status for server in servers] == ["ACTIVE"] * planned["per_host"] + ["ERROR"]
    assert servers[-1].fault["message"].startswith("No valid host")


def test_a_quota_refusal_reaches_the_jobs_owner_and_then_the_job_runs_on_our_image(lab, stack):
    user = lab.host(USER)
    with stack.quota(cores=0):
        job = lab.submit(USER, "-p cloud", "until [ -e go ]; do sleep 1; done")
        told = rf" {job} .* PD .* over quota: Quota exceeded for cores"
        lab.eventually(lambda: re.search(told, user.check_output("bash -lc squeue")))
        assert stack.servers() == []
    lab.eventually(lambda: user.check_output(f"squeue -hj {job} -O State:") == "RUNNING", 1800)

    inside = f"srun -Q --overlap --jobid={job} "
    (server,) = stack.servers()
    assert user.check_output(inside + "hostname") == server.name
    assert user.check_output(inside + "systemd-detect-virt") in ("qemu", "kvm")
    assert user.check_output(inside + "cat /etc/tigon-image") == lab.admin("mgmt", "cat /etc/tigon-image")
    assert user.check_output(inside + "stat -fc %s /sys/fs/cgroup", "%T") == "cgroup2fs"
    assert "default" not in user.check_output(inside + "ip route")
    let_in = lab.admin("tigon-openstack", "ovs-ofctl dump-flows br-int table=82 | grep ct_state=+new-est,ip,")
    assert re.search(r"n_packets=[1-9].*nw_src=10\.213\.0\.0/16", let_in)  # by Neutron's firewall, for Tigon's rule
    copies = "/dev/disk/by-label/config-2 /run/cloud-init/instance-data.json /var/lib/cloud/instance/user-data.txt"
    assert user.run(inside + f"head -c1 {copies}").stderr.count("Permission denied") == 3
    steal = (PROJECT / "roles/proof/files/steal.sh").read_text()
    assert re.match(r"Result: \d+\.\d% of CPU time stolen", user.check_output(inside + "bash -c %s", steal))
    assert re.search(r"<vcpupin vcpu='0' cpuset='\d+'", lab.admin("tigon-openstack", "cat /run/libvirt/qemu/*.xml"))
    assert f"tigon: joined as {server.name}" in stack.tenant.compute.get_server_console_output(server)["output"]

    user.check_output(inside + "touch go")
    assert lab.eventually(lambda: lab.job(USER, job, "state") == "COMPLETED")
    lab.eventually(lambda: not stack.servers() and set(lab.nodes().values()) == {"IDLE+CLOUD+POWERED_DOWN"})


def test_the_controller_holds_only_the_tenants_credential(lab, stack):
    secrets = json.loads((stack.file.parent / "clouds.secret").read_text())
    search = "grep -rlF -e %s -e %s /etc /var/lib/tigon* /usr/local /var/log"  # not by sudo, which would log it
    found = lab.host("mgmt").check_output(search, secrets["password"], secrets["admin_password"])
    assert found == "/etc/tigon/cloud/clouds/campus.json"
    assert secrets["admin_password"] not in lab.admin("mgmt", f"cat {found}")
    assert lab.host(USER).run(f"cat {found} || cat /etc/tigon/cloud/kits/rc.json").stdout == ""
    lab.admin("mgmt", f"rm {found}")
    output = lab.playbook("site.yml", "--diff", "-vvv")
    assert f"write {found}" in output
    assert not [secret for secret in secrets.values() if secret in output]


def test_an_application_credential_in_the_inventory_is_accepted(stack):
    made = stack.admin.identity.create_application_credential(stack.admin.current_user_id, "inventory")
    given = {"auth_url": stack.admin.auth["auth_url"], "id": made.id, "secret": made.secret + "\n"}
    variables = {"cluster_name": "c", "cluster_pools": {"cpu": {}}, "cluster_partitions": {}}
    variables["cluster_clouds"] = {"sky": {"kind": "openstack", "application_credential": given}}
    cluster = validate(Inventory(variables, {"controller": ["mgmt"], "cpu": []}))
    assert Api(real_access(cluster, "sky").credentials, 120).project == stack.admin.current_project_id
    stack.admin.identity.delete_application_credential(stack.admin.current_user_id, made)
