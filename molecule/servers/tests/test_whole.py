import openstack
import pytest
import yaml

USER = "researcher@login1"


@pytest.fixture
def tenant(lab):
    entry = yaml.safe_load((lab.inventory / ".tigon/_lab/clouds.yaml").read_text())["clouds"]["lab"]
    return openstack.connect(load_yaml_config=False, load_envvars=False, **entry)


def test_a_job_from_the_login_server_runs_on_the_static_node_with_the_shared_home(lab, tenant):
    assert sorted(server.name for server in tenant.compute.servers()) == ["login1", "mgmt", "rc001"]
    job = lab.submit(USER, "-J first -o first.out", "hostname; stat -fc %T .")
    assert lab.ended(USER, job) == "COMPLETED"
    assert lab.eventually(lambda: lab.host(USER).run("ls; cat first.out").stdout.endswith("rc001\nnfs\n"))


def test_a_file_system_that_is_added_later_is_on_the_volume_and_reaches_the_running_node(lab):
    with lab.editing() as values:
        values["cluster_filesystems"] = {name: {} for name in ("home", "project", "scratch", "data")}
    lab.playbook("site.yml")
    lab.spoiled = False  # no other test minds it, and this cluster has no snapshot
    reserve = lab.admin("mgmt", "losetup -nO BACK-FILE $(findmnt -vno SOURCE /var/lib/mysql | tail -1)")
    assert len(set(lab.admin("mgmt", f"stat -c %d /data /home {reserve} /srv/state").split())) == 1
    assert reserve == "/srv/state/reserve.img"
    assert lab.host(USER).check_output("srun -Q stat -fc %T /data") == "nfs"


def test_a_new_controller_takes_up_the_state_on_the_volume(lab, tenant):
    first = lab.submit(USER, "-J first -o first.out", "hostname")
    assert lab.ended(USER, first) == "COMPLETED"
    waiting = lab.submit(USER, "-J second --hold -o /dev/null", "true")
    lab.eventually(lambda: lab.job(USER, waiting, "state") == "PENDING")
    node, old = (tenant.compute.find_server(name) for name in ("rc001", "mgmt"))
    lab.admin("mgmt", "systemctl stop slurmctld slurmdbd mariadb; sync")
    tenant.compute.delete_server(old)
    lab.eventually(lambda: not tenant.compute.find_server("mgmt"))
    lab.playbook("site.yml")
    assert tenant.compute.find_server("mgmt").id != old.id
    assert tenant.compute.find_server("rc001").id == node.id
    assert [lab.job(USER, job, "jobname,state") for job in (first, waiting)] == ["first|COMPLETED", "second|PENDING"]
    assert lab.host(USER).check_output("head -1 first.out") == "rc001"
    key = lab.admin("mgmt", "cut -d' ' -f2 /etc/ssh/ssh_host_ed25519_key.pub")
    lab.eventually(lambda: key in lab.host(USER).check_output("srun -Q cat /run/slurm/conf/tigon-names.conf"))
    lab.host(USER).check_output(f"scontrol release {waiting}")
    assert lab.ended(USER, waiting) == "COMPLETED"


def test_destroy_leaves_nothing_but_a_volume_that_is_to_be_kept(lab, tenant):
    lab.spoil()
    lab.playbook("playbooks/destroy.yml", tigon_destroy="whole", tigon_keep_volumes=True)
    assert [*tenant.compute.servers(), *tenant.network.ports(), *tenant.image.images()] == []
    assert [volume.name for volume in tenant.block_storage.volumes()] == ["tigon.whole.campus.mgmt"]
    assert "Nothing more can be foreseen" in lab.playbook("site.yml", "--check")
    lab.playbook("playbooks/destroy.yml", tigon_destroy="whole")
    assert [*tenant.compute.servers(), *tenant.block_storage.volumes()] == []
