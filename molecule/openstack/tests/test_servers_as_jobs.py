"""Two hypervisors of two cores each join the same OpenStack as compute hosts."""

import json
import re
import subprocess
import time

import pytest
from labs.recap import assert_unchanged
from labs.states import step

pytestmark = pytest.mark.after("compute_hosts")

USER, HOSTS, WAIT, DISK = "researcher@mgmt", ("hv1", "hv2"), 25, "files/counter.img"


class Site:
    def __init__(self, lab, stack):
        self.lab, self.stack, self.admin = lab, stack, stack.admin.compute
        self.own = stack.tenant.compute
        self.image = stack.tenant.image.find_image("counter") or stack.tenant.create_image(
            "counter", filename=str(lab.inventory / DISK), disk_format="raw", container_format="bare"
        )
        self.flavours = {
            cpus: self.admin.find_flavor(f"cpus{cpus}")
            or self.admin.create_flavor(name=f"cpus{cpus}", vcpus=cpus, ram=128, disk=1)
            for cpus in (1, 2)
        }
        stack.admin.image.update_image(self.image, visibility="public")

    def start(self, name, cpus=1, by=None, **options):
        options = {"networks": "none", "availability_zone": "stack"} | options
        return (by or self.own).create_server(
            name=name, flavor_id=self.flavours[cpus].id, image_id=self.image.id, **options
        )

    def settled(self, server, status):
        def now():
            found = self.admin.get_server(server.id)
            assert found.status != "ERROR" or status == "ERROR", found.fault
            return found.status == status and not found.task_state and found

        return self.lab.eventually(now)

    def jobs(self, server):
        listed = json.loads(self.lab.admin("mgmt", "squeue --json"))["jobs"]
        live = {"PENDING", "RUNNING", "COMPLETING"}
        return [job for job in listed if job["comment"] == f"openstack {server.id}" and live & set(job["job_state"])]

    def job(self, server):
        (job,) = self.lab.eventually(lambda: self.jobs(server))
        return job

    def console(self, server, words):
        return self.lab.eventually(lambda: words in self.admin.get_server_console_output(server)["output"])

    def guests(self, host):
        """The process of each guest, by its server's id."""
        listed = self.lab.admin(host, "ps -ww -u libvirt-qemu -o pid,args || true")
        return {server: pid for pid, server in re.findall(r"(\d+) .* -uuid (\S+)", listed)}

    def cpus(self, host, pid):
        listed = self.lab.admin(host, f"cat /proc/{pid}/task/*/status")
        return set(re.findall(r"Cpus_allowed_list:\s+(\S+)", listed))

    def batch(self, host, cpus):
        job = self.lab.submit(USER, f"-p hv -w {host} -c {cpus} --mem=100", "sleep 3000")
        self.lab.eventually(lambda: self.lab.job(USER, job, "state") == "RUNNING")
        return job

    def offers(self, host, cpus):
        found = self.stack.admin.placement.get(f"/allocation_candidates?resources=VCPU:{cpus}", microversion="1.29")
        (provider,) = self.stack.admin.placement.resource_providers(name=host)
        return provider.id in found.json()["provider_summaries"]


@step
def compute_hosts(lab):
    lab.playbook("playbooks/destroy.yml", tigon_destroy="stack")
    built, disk = lab.inventory / "files/counter.o", lab.inventory / DISK
    disk.parent.mkdir(exist_ok=True)
    subprocess.run(["as", "--32", "-o", built, lab.scenario / "counter.s"], check=True)
    subprocess.run(["ld", "-melf_i386", "-Ttext=0x7c00", "-e0x7c00", "--oformat=binary", "-o", disk, built], check=True)
    disk.write_bytes(disk.read_bytes().ljust(2**20, b"\0"))
    (lab.inventory / "hosts.yml").write_text(json.dumps({"hv": {"hosts": dict.fromkeys(HOSTS)}}))
    with lab.editing() as values:
        hardware = {"cores_per_socket": 2, "memory": "4GiB", "real_memory": "2GiB"}
        values["cluster_pools"] = {"hv": {"hardware": hardware, "hypervisor": True, "vm": {"emulation": True}}}
        values["cluster_partitions"], values["cluster_clouds"] = {"hv": {"pools": ["hv"]}}, {}
        values["cluster_images"] = {"counter": {"file": DISK}}
        values["cluster_users"]["researcher"]["accounts"] = ["physics", "lent"]
        values["cluster_nova"] = {
            **{"auth_url": "https://cloud.example.org:5000/v3", "password": "unused", "transport_url": "unused"},
            **{"users": {"operator": "researcher"}, "accounts": {"hpc": "lent"}, "networks": {"lab": "eno2"}},
            **{"wait_time": f"{WAIT}s", "shutdown_time": "10s"},
        }
    lab.tigon("lab", "up")
    output = lab.playbook("site.yml", "--diff")
    assert json.loads((lab.inventory / ".tigon/_lab/clouds.secret").read_text())["admin_password"] not in output


@pytest.fixture
def site(lab, stack):
    """Once both hosts have sent a heartbeat. Their state may still be "up" from before the lab was restored."""
    now, services = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()), stack.admin.compute.services
    lab.eventually(lambda: set(HOSTS) <= {each.host for each in services() if (each.updated_at or "") > now})
    # An agent that has started before Neutron tries again only after a minute or two.
    lab.eventually(lambda: set(HOSTS) <= {each.host for each in stack.admin.network.agents() if each.is_alive})
    return Site(lab, stack)


@pytest.fixture(autouse=True)
def emptied(lab, site):
    yield
    for server in site.admin.servers(all_projects=True, availability_zone="stack"):
        site.admin.delete_server(server)
    lab.admin("mgmt", "scancel --user=researcher")
    lab.eventually(lambda: not lab.admin("mgmt", "squeue -h"))


def test_a_server_is_its_owners_job_beside_batch_jobs_and_deleting_it_ends_the_job(lab, stack, site):
    site.batch("hv1", 2)
    batch = site.batch("hv2", 1)
    lab.eventually(lambda: not site.offers("hv1", 1))
    network = [{"uuid": stack.tenant.network.find_network("lab").id}]
    server = site.settled(site.start("web; $(reboot)", networks=network), "ACTIVE")
    job = site.job(server)
    assert (server.compute_host, job["nodes"], job["user_name"], job["account"]) == ("hv2", "hv2", "researcher", "lent")
    assert "nova:web____reboot_" in lab.host(USER).check_output("squeue -o %s", "%j")
    site.console(server, "boots=1 clean=0")
    assert [port.status for port in stack.tenant.network.ports(device_id=server.id)] == ["ACTIVE"]

    qemu = site.guests("hv2")[server.id]
    assert qemu in lab.admin("hv2", f"scontrol listpids {job['job_id']}").split()
    sleeper = lab.admin("hv2", "pgrep -u researcher -x sleep")
    assert sorted([*site.cpus("hv2", qemu), *site.cpus("hv2", sleeper)]) == ["0", "1"]
    late = lab.submit(USER, "-p hv --mem=100", "true")
    lab.eventually(lambda: lab.host(USER).check_output(f"squeue -hj {late} -O Reason:") == "Resources")

    inside = f"srun -Q --overlap --jobid={batch} "
    for forbidden in ("ls /var/lib/nova/instances", "virsh -rc qemu:///system list", "cat /etc/tigon/nova/nova.conf"):
        assert "Permission denied" in lab.host(USER).run(inside + forbidden).stderr

    stack.delete(server)
    assert (lab.ended(USER, job["job_id"]), lab.ended(USER, late)) == ("COMPLETED", "COMPLETED")


def test_a_server_keeps_its_job_through_restarts_and_its_disk_when_the_job_is_cancelled(lab, site):
    server = site.settled(site.start("kept", 2), "ACTIVE")
    host, job = server.compute_host, site.job(server)["job_id"]
    site.console(server, "boots=1")
    site.own.reboot_server(server, "HARD")
    site.console(site.settled(server, "ACTIVE"), "boots=2")
    running = site.guests(host)
    lab.admin("mgmt", "systemctl restart slurmctld")
    lab.admin(host, "systemctl restart slurmd libvirtd; systemctl stop tigon-nova-compute 'tigon-nova-booking@*'")
    late = lab.submit(USER, f"-p hv -w {host} --mem=100", "! pgrep -u libvirt-qemu")
    lab.eventually(lambda: lab.host(USER).check_output(f"squeue -hj {late} -O Reason:") == "Resources")
    assert (site.guests(host), site.job(server)["job_id"]) == (running, job)

    lab.host(USER).check_output(f"scancel {job}")  # while Nova is away
    assert lab.ended(USER, late) == "COMPLETED"
    assert "only in a Slurm job" in lab.host(host).run(f"virsh start {server.instance_name}").stderr
    lab.admin(host, "systemctl start tigon-nova-compute")
    site.own.start_server(site.settled(server, "SHUTOFF"))
    site.console(site.settled(server, "ACTIVE"), "boots=3 clean=0")
    again = site.job(server)["job_id"]
    site.own.stop_server(server)
    assert (again > job, lab.ended(USER, again)) == (True, "COMPLETED")


def test_with_no_room_a_server_waits_for_it_and_then_fails_with_that_reason(lab, stack, site):
    batch = {host: site.batch(host, 2) for host in HOSTS}
    lab.eventually(lambda: all(site.offers(host, 2) for host in HOSTS))
    failing, unwanted = site.start("failing"), site.start("unwanted")
    assert [site.job(each)["job_state"] for each in (failing, unwanted)] == [["PENDING"]] * 2
    stack.delete(unwanted)
    message = site.settled(failing, "ERROR").fault["message"]
    assert re.search(rf"Slurm had no room on hv\d within {WAIT} s \((Resources|Priority)\)", message)
    assert [*site.jobs(failing), *site.jobs(unwanted), *site.guests("hv1"), *site.guests("hv2")] == []

    patient = site.start("patient")
    lab.host(USER).check_output(f"scancel {batch[site.job(patient)['required_nodes']]}")
    site.settled(patient, "ACTIVE")


def test_before_its_time_limit_the_guest_is_asked_to_shut_down(lab, site):
    server = site.settled(site.start("brief", metadata={"slurm_time": "2h"}), "ACTIVE")
    job = site.job(server)
    assert job["time_limit"]["number"] == 120
    site.console(server, "boots=1")
    lab.host(USER).check_output(f"scontrol update job={job['job_id']} timelimit=1")
    assert lab.ended(USER, job["job_id"]) == "COMPLETED"
    site.own.start_server(site.settled(server, "SHUTOFF"))
    site.console(site.settled(server, "ACTIVE"), "boots=2 clean=1")


def test_a_stranger_and_a_bad_time_are_refused_with_the_reason(site):
    strangers, untimely = site.start("theirs", by=site.admin), site.start("when", metadata={"slurm_time": "soon"})
    assert "admin has no account on the cluster" in site.settled(strangers, "ERROR").fault["message"]
    assert "its property slurm_time: 'soon'" in site.settled(untimely, "ERROR").fault["message"]


def test_a_second_run_changes_nothing_and_without_the_key_the_hosts_leave(lab, site):
    assert_unchanged(lab.playbook("site.yml", "--tags=vm"))
    with lab.editing() as values:
        del values["cluster_nova"]
    lab.playbook("site.yml", "--tags=vm")
    assert lab.admin("hv1", "systemctl is-active tigon-nova-compute || ls /etc/tigon/nova") == "inactive"
