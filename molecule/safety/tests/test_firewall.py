"""The firewall lets in the cluster's own hosts, also new ones, and its first run cuts off nothing unasked."""

import ipaddress

import pytest

CONNECT = "import socket, sys; socket.create_connection((sys.argv[1], sys.argv[2]), 3, (sys.argv[3], 0))"
ASK_THE_TIME = """
import socket, sys
(clock := socket.socket(type=socket.SOCK_DGRAM)).bind((sys.argv[2], 0))
clock.settimeout(2)
clock.sendto(b"\\x23" + bytes(39) + b"whatever", (sys.argv[1], 123))
clock.recv(99)
"""


def address(lab, host):
    return lab.admin(host, f"getent ahostsv4 {host}").split()[0]


def reaches(lab, source, origin, target, port):
    return lab.host(source).run("python3 -c %s %s %s %s", CONNECT, address(lab, target), str(port), origin).succeeded


@pytest.fixture
def neighbour(lab):
    """An address in the hosts' /24 that is no host's. It is lent to rc2."""
    lent = str(ipaddress.ip_network(f"{address(lab, 'rc2')}/24", strict=False)[240])
    lab.admin("rc2", f"ip address add {lent}/32 dev eth0")
    yield lent
    lab.admin("rc2", f"ip address del {lent}/32 dev eth0")


def test_a_neighbour_of_the_hosts_reaches_only_ssh(lab, neighbour):
    services = [("rc1", 22), ("rc1", 6818), ("mgmt", 6817), ("mgmt", 6819)]
    assert [reaches(lab, "rc2", address(lab, "rc2"), *each) for each in services] == [True] * 4
    assert [reaches(lab, "rc2", neighbour, *each) for each in services] == [True, False, False, False]


def test_the_time_server_refuses_a_neighbour_even_with_no_firewall(lab, neighbour):
    lab.admin("mgmt", "systemctl stop tigon-firewall")
    try:
        ask = "python3 -c %s %s %s"
        origins = (address(lab, "rc2"), neighbour)
        answered = [lab.host("rc2").run(ask, ASK_THE_TIME, address(lab, "mgmt"), each).succeeded for each in origins]
    finally:
        lab.admin("mgmt", "systemctl start tigon-firewall")
    assert answered == [True, False]


def test_the_firewall_outlives_a_restart_of_debians_own(lab, neighbour):
    lab.admin("rc1", "systemctl start nftables; systemctl stop nftables")
    lab.eventually(lambda: not reaches(lab, "rc2", neighbour, "rc1", 6818), 20)


def test_a_first_firewall_stops_for_the_sites_services_and_names_them(lab, neighbour):
    lab.admin("mgmt", "systemctl disable --now tigon-firewall")
    lab.admin("mgmt", "systemd-run --collect --unit=licences python3 -m http.server -d /var/empty 27000")
    lab.eventually(lambda: reaches(lab, "rc2", neighbour, "mgmt", 27000), 20)
    refusal = " ".join(lab.playbook("site.yml", status=2).split())
    assert "no host has been changed: python3, tcp port 27000, on mgmt Stop each" in refusal
    assert reaches(lab, "rc2", neighbour, "mgmt", 27000)
    with lab.editing() as keys:
        keys["cluster_firewall"] = {"open": [{"ports": 27000, "hosts": "mgmt", "sources": "0.0.0.0/0"}]}
    lab.playbook("site.yml", "--tags=hosts", "--limit=mgmt")
    assert [reaches(lab, "rc2", neighbour, "mgmt", port) for port in (27000, 6817)] == [True, False]


def test_hosts_that_a_partial_run_adds_work_with_the_old_ones(lab):
    def joined(group, host):
        lab.place(host, group)
        lab.tigon("lab", "up")

    def ran(where, nodes):
        """srun connects to each node, each connects back, and PMIx joins the nodes to each other."""
        shown = lab.host(f"researcher@{where}").check_output(f"timeout 40 srun --mpi=pmix -w {nodes} hostname")
        return sorted(shown.split())

    clock = lab.admin("mgmt", "systemctl show -P InvocationID chrony")
    joined("rc", "rc4")
    lab.playbook("site.yml", "--limit=rc4")
    assert ran("login1", "rc[1,2,4]") == ["rc1", "rc2", "rc4"]
    assert all(reaches(lab, "rc4", address(lab, "rc4"), *each) for each in (("rc1", 6818), ("mgmt", 6819)))
    assert lab.host("rc4").run("python3 -c %s %s %s", ASK_THE_TIME, address(lab, "mgmt"), "").succeeded

    joined("login", "login2")
    lab.playbook("site.yml", "--limit=login2")
    assert ran("login2", "rc[1,2,4]") == ["rc1", "rc2", "rc4"]

    joined("rc", "rc5")
    lab.playbook("playbooks/resize.yml")
    assert ran("login1", "rc[1,5]") == ["rc1", "rc5"]
    assert reaches(lab, "rc5", address(lab, "rc5"), "rc4", 6818)
    assert lab.admin("mgmt", "systemctl show -P InvocationID chrony") == clock


def test_a_server_that_cannot_let_a_new_host_in_stops_a_partial_run_and_the_next_run_does_it(lab):
    lab.place("rc4", "rc")
    lab.tigon("lab", "up")
    lab.admin("mgmt", "mv /usr/bin/chronyc /root")
    assert "could not be set to let in the cluster's hosts" in lab.playbook("site.yml", "--limit=rc4", status=2)
    assert "rc4" not in lab.nodes()
    lab.admin("mgmt", "mv /root/chronyc /usr/bin")
    lab.playbook("site.yml", "--limit=rc4")
    assert lab.host("rc4").run("python3 -c %s %s %s", ASK_THE_TIME, address(lab, "mgmt"), "").succeeded
