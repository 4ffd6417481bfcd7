import json
import re

import pytest
from labs.lab import PROJECT


def reaches(lab, source, target, port):
    return lab.host(source).run("timeout 5 bash -c %s", f": </dev/tcp/{lab.address(target)}/{port}").succeeded


def test_nodes_that_boot_over_the_network_join_with_no_run_and_pass_the_proof_jobs(lab, site):
    assert sorted(site.user.check_output("srun -w 'net[1-3]' hostname").split()) == ["net1", "net2", "net3"]
    lab.playbook("playbooks/verify.yml")
    assert site.status()[0] == 0


def test_the_boot_service_answers_only_declared_nodes_and_with_no_secret(lab, site):
    fetch = f"busybox wget -qO- http://{lab.address('mgmt')}:6824"
    script = site.on_node("net1", f"{fetch}/boot.ipxe")
    secrets = json.loads((lab.inventory / ".tigon/_lab/lab/secrets.json").read_text())["secrets"]
    assert script.startswith("#!ipxe")
    assert not any(value in script for value in secrets.values())
    assert "404" in site.on_node("net1", f"{fetch}/images/../../etc/slurm/slurm.jwks 2>&1 || true")
    assert not reaches(lab, "login1", "mgmt", 6824)
    assert "403" in lab.host("mgmt").run(f"{fetch}/boot.ipxe").stderr
    knock = f'bash -c "cat </dev/tcp/{lab.address("mgmt")}/6826"'
    assert "net1 is not waiting to join" in site.on_node("net1", knock)


def test_each_host_lets_in_only_what_its_role_needs(lab):
    lab.admin("db", "systemd-run --collect --unit=test-web busybox httpd -f -p 8080")
    lab.eventually(lambda: reaches(lab, "db", "db", 8080))
    assert [reaches(lab, "login1", "db", port) for port in (22, 6819, 8080, 9100)] == [True, True, False, False]
    assert [reaches(lab, "store", "db", 9100), reaches(lab, "mgmt", "store", 9090)] == [True, True]
    assert [reaches(lab, "phys1", "mgmt", 6825), reaches(lab, "phys1", "store", 9090)] == [False, False]
    # An address outside the cluster's networks reaches SSH on a node, and nothing else.
    lab.admin("phys2", "ip route add 192.0.2.0/24 dev eth0")
    lab.admin("db", "ip address add 192.0.2.9/32 dev eth0")
    connect = "import socket, sys; socket.create_connection((sys.argv[1], sys.argv[2]), 5, ('192.0.2.9', 0))"
    tries = [lab.host("db").run("python3 -c %s %s %s", connect, lab.address("phys2"), p) for p in ("22", "6818")]
    lab.admin("db", "ip address del 192.0.2.9/32 dev eth0")
    assert [each.succeeded for each in tries] == [True, False]

    with lab.editing() as keys:
        keys["cluster_firewall"] = {"open": [{"ports": 8080, "hosts": "database"}]}
    lab.playbook("site.yml", "--tags=hosts", "--limit=db")
    assert reaches(lab, "login1", "db", 8080)


@pytest.mark.parametrize(("host", "ports"), [("db", {6819, 9100}), ("store", {9090, 9100}), ("mgmt", {6825, 9100})])
def test_the_database_and_the_exporters_listen_only_on_the_clusters_network(lab, host, ports):
    listening = {each for each in lab.host(host).socket.get_listening_sockets() if each.startswith("tcp")}
    ours = {each for each in listening if int(each.rpartition(":")[2]) in {3306, 6819, 6825, 9090, 9100}}
    assert ours == {f"tcp://{lab.address(host)}:{port}" for port in ports}


@pytest.fixture
def away(lab):
    """Where phys2's /project is to be had again."""
    lab.admin("phys2", "mkdir -p /mnt/away; mountpoint -q /mnt/away || mount --bind /project /mnt/away")


@pytest.mark.usefixtures("stream", "away")
def test_a_removed_mount_drains_its_node_and_fires_the_alert_and_putting_it_back_returns_it(lab, site):
    lab.admin("phys2", "umount /project")
    lab.eventually(lambda: re.fullmatch(r"drain\w+ tigon health: /project is not mounted", site.node("phys2")))
    lab.eventually(lambda: ("NodeSick", "phys2") in site.firing())
    status, screen = site.status()
    assert status == 1
    assert "phys2 is sick: /project is not mounted" in screen
    lab.admin("phys2", "mount --bind /mnt/away /project")
    lab.eventually(lambda: site.node("phys2").endswith(" none"))
    assert site.user.check_output("srun -w phys2 hostname") == "phys2"
    # The hosts' disks are this machine's, however full that is.
    lab.eventually(lambda: {alert for alert, _ in site.firing()} <= {"DiskNearlyFull"})


@pytest.mark.usefixtures("away")
def test_a_persons_drain_outlasts_a_sickness_and_its_end(lab, site):
    def checked():
        lab.admin("phys2", "flock /run/tigon-health true; SLURMD_NODENAME=phys2 /usr/local/libexec/tigon/health")
        return site.node("phys2").split(" ", 1)[1]

    lab.admin("phys2", "umount /project")
    lab.eventually(lambda: "tigon health" in site.node("phys2"))
    site.slurm("scontrol update node=phys2 state=drain reason='bad fan'")
    assert checked() == "bad fan"
    lab.admin("phys2", "mount --bind /mnt/away /project")
    assert checked() == "bad fan"
    site.slurm("scontrol update node=phys2 state=resume")


@pytest.mark.usefixtures("away")
def test_a_node_that_is_sick_when_slurmd_starts_is_drained(lab, site):
    lab.eventually(lambda: site.node("phys2").endswith(" none"))
    lab.admin("phys2", "systemctl stop slurmd; umount /project; systemctl start slurmd")
    lab.eventually(lambda: "not mounted" in site.node("phys2"))
    lab.admin("phys2", "mount --bind /mnt/away /project")
    lab.eventually(lambda: site.node("phys2").endswith(" none"))


def test_promtool_accepts_the_rules_and_their_tests(lab):
    for path in (lab.scenario / "alerts.promtool", PROJECT / "roles/prometheus/files/alerts.yml"):
        lab.host("store").check_output("printf %s %s > %s", "%s", path.read_text(), f"/tmp/{path.name}")
    assert "SUCCESS" in lab.admin("store", "promtool test rules /tmp/alerts.promtool")


@pytest.mark.usefixtures("stream")
def test_every_query_of_the_dashboard_has_data_and_every_rule_reads_metrics_that_exist(lab, site):
    site.slurm("scontrol update node=phys2 state=drain reason=test")  # or one metric would have no sample
    lab.eventually(lambda: site.prometheus("query", query="tigon_node_out_of_service")["result"])
    site.slurm("scontrol update node=phys2 state=resume")
    panels = json.loads(lab.host("store").file("/etc/tigon/dashboard.json").content_string)["panels"]
    queries = [target["expr"].replace("$__rate_interval", "2m") for panel in panels for target in panel["targets"]]
    assert len(queries) > 10
    for query in queries:
        lab.eventually(lambda query=query: site.prometheus("query", query=query)["result"])
    rules = " ".join(rule["query"] for group in site.prometheus("rules")["groups"] for rule in group["rules"])
    assert set(re.findall(r"\b(?:tigon|node)_\w+", rules)) <= set(site.prometheus("label/__name__/values"))
    watched = {each["metric"]["instance"] for each in site.prometheus("query", query="node_load1")["result"]}
    assert watched >= {"mgmt", "db", "store", "login1", *site.NODES}


def test_the_metrics_count_the_jobs_that_slurm_has(lab, site):
    job = lab.submit("researcher@login1", "-p cloud --hold --array=1-7", "true")
    waiting = 'tigon_jobs{partition="cloud", state="pending"} >= 7'
    lab.eventually(lambda: site.prometheus("query", query=waiting)["result"])
    site.slurm(f"scancel {job}")
    lab.eventually(lambda: not site.prometheus("query", query=waiting)["result"])
