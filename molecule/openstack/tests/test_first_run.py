"""What a site meets first: the network's rules and routes, and `tigon cloud check`."""

import ipaddress
import json
import re
import subprocess

import pytest
import yaml
from labs.lab import PROJECT

from tigon.clouds.openstack import network, routing
from tigon.clouds.openstack.api import Api
from tigon.clouds.openstack.changes import Job
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.site.plan import security_groups
from tigon.site.plan.plan import Plan
from tigon.site.schema.clouds import Survey

HOSTS = {"mgmt": "192.0.2.10", "login1": "192.0.2.77"}


@pytest.fixture
def job(lab):
    job = Job(Api(lab.cloud_settings("campus")["credentials"], 120), "tigon.first.nectar")
    yield job
    network.remove(job)


def admitted(rules, direction, other, protocol, port):
    """As Neutron's networking guide has it: a packet that any rule matches is let through, and so is its answer."""
    return any(
        (rule.direction, rule.ether_type, rule.remote_group_id) == (direction, "IPv4", None)
        and rule.protocol in (None, protocol)
        and (rule.port_range_min or 1) <= port <= (rule.port_range_max or 65535)
        and ipaddress.ip_address(other) in ipaddress.ip_network(rule.remote_ip_prefix or "0.0.0.0/0")
        for rule in rules
    )


def test_the_rules_for_the_manuals_first_example_admit_the_cluster_and_nobody_else(lab, stack, job):
    example = re.search(r"```yaml\n(.*?)```", (PROJECT / "docs/cloud.md").read_text(), re.DOTALL)[1]
    groups = {"controller": ["mgmt"], "login": ["login1"]}
    cluster = validate(Inventory({"cluster_name": "first", **yaml.safe_load(example)}, groups, HOSTS))
    surveys = {"nectar": Survey(kind="openstack", subnets=["10.44.0.0/16"])}
    (plan := Plan(cluster, live=True, surveys=surveys)).require_addresses()
    subnets = [*plan.cloud_subnets, "10.250.0.0/24"]  # and another cloud's
    network.ensure_groups(job, security_groups.wanted(cluster, "nectar", job.owner, subnets, plan.own_addresses))
    rules = list(
        stack.tenant.network.security_group_rules(
            security_group_id=stack.tenant.network.find_security_group(job.owner).id
        )
    )
    # SSH, slurmd, the exporter, and any port of a step's. Then time, NFS, Slurm's daemons, joining, and srun's.
    inward = [("tcp", port) for port in (22, 6818, 9100, 33000, 60999)]
    outward = [("udp", 123), *(("tcp", port) for port in (2049, 6817, 6819, 6821, 6823, 33000, 60999))]
    for other in (*HOSTS.values(), "10.44.3.4", "10.250.0.9"):
        assert all(admitted(rules, "ingress", other, *each) for each in inward)
        assert all(admitted(rules, "egress", other, *each) for each in outward)
    assert not any(admitted(rules, "ingress", "192.0.2.11", *each) for each in inward)


def test_a_routers_source_nat_is_seen_and_a_subnet_gets_its_dns_servers(stack, job):
    def obstacle():
        return routing.of(job.api, network.required(job.api, "first")).obstacle(HOSTS["mgmt"])

    assert "source NAT" in routing.to_be(job.api, "10.44.0.0/24", None).obstacle(HOSTS["mgmt"])
    network.ensure(job, "first", "10.44.0.0/24", None, ["192.0.2.53"])
    assert stack.tenant.network.find_subnet("first").dns_nameservers == ["192.0.2.53"]
    assert "source NAT" in obstacle()
    router = stack.admin.network.find_router("first")
    outside = {"network_id": router.external_gateway_info["network_id"], "enable_snat": False}
    stack.admin.network.update_router(router, external_gateway_info=outside)
    assert obstacle() == ""
    stack.admin.network.update_router(router, external_gateway_info={})
    assert "has no route to 192.0.2.10" in obstacle()


def failure(lab):
    with pytest.raises(subprocess.CalledProcessError) as failed:
        lab.tigon("cloud", "check", "campus", "--launch", "--json")
    steps = json.loads(failed.value.stdout)["steps"]
    assert "asked for" not in [step["name"] for step in steps]
    ((name, detail),) = ((step["name"], step["detail"]) for step in steps if step["outcome"] == "failed")
    return f"{name}: {detail}"


def test_the_check_names_a_wrong_password(lab, stack):
    right = (file := stack.file.with_name("clouds.secret")).read_text()
    file.write_text(json.dumps(json.loads(right) | {"password": "hunter2"}))
    try:
        said = failure(lab)
    finally:
        file.write_text(right)
    assert re.match(r"credentials: the cloud does not accept the credentials.*clouds\.yaml", said)
    assert "hunter2" not in said


def test_the_check_names_a_full_quota(lab, stack):
    with stack.quota(cores=0):
        assert re.match(r"quota: 0 more of rc's \d elastic nodes fit: the quota of cores is 0", failure(lab))


def test_the_check_names_a_missing_route(lab):
    lab.admin("mgmt", "ip route add unreachable 10.213.255.252/31")
    try:
        assert failure(lab).startswith("route to nodes: the controller has no route to 10.213.0.0/16")
    finally:
        lab.admin("mgmt", "ip route delete unreachable 10.213.255.252/31")


def test_the_check_starts_a_server_runs_a_job_on_it_and_leaves_nothing(lab, stack):
    said = lab.tigon("cloud", "check", "campus", "--launch")
    assert re.findall(r"(asked for|joined|job|deleted) +ok +[\d.]+ s", said) == [
        "asked for",
        "joined",
        "job",
        "deleted",
    ]
    assert stack.servers() == []
    assert "+check" not in lab.admin("mgmt", "scontrol -a show partitions")
