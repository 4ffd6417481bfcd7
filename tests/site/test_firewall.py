import pytest

from tigon.ansible import access
from tigon.site.plan import listeners
from tigon.site.roles import firewall, values

SEEN = {
    "mgmt": {"address": "10.1.0.1", "addresses": ["10.1.0.1", "192.0.2.1"]},
    "n1": {"address": "10.1.0.2", "addresses": ["10.1.0.2", "10.2.0.2"]},
    "n2": {"address": "10.1.7.3", "addresses": ["10.1.7.3"]},
}
ADDRESSES = ["10.1.0.1", "10.1.0.2", "10.1.7.3", "10.2.0.2", "192.0.2.1"]


def slurmctld(plan):
    return next(rule["sources"] for rule in firewall.rules(plan, "mgmt", None) if rule["what"] == "slurmctld")


def test_with_no_network_declared_none_is_guessed(planned):
    plan = planned(SEEN)
    assert (slurmctld(plan), plan.own_addresses, values.shared(plan)["time_clients"]) == (["@hosts"], *[ADDRESSES] * 2)


def test_a_declared_network_is_let_in_and_the_hosts_other_addresses_are_not(planned):
    plan = planned(SEEN, networks={"management": "10.1.0.0/16"})
    assert (slurmctld(plan), plan.own_addresses) == (["@hosts", "10.1.0.0/16"], ADDRESSES[:3])


@pytest.mark.parametrize(("source", "opened"), [("10.2.0.9@o2ib:/fast", False), ("10.1.0.9@tcp:/fast", True)])
def test_lustres_port_is_open_only_where_it_is_used(planned, source, opened):
    plan = planned(SEEN, filesystems={"fast": {"type": "lustre", "source": source}})
    assert any("988" in rule["ports"] for rule in firewall.rules(plan, "n1", "cpu")) == opened


def refusal(plan, port, unit="theirs.service", protocol="tcp", host="mgmt"):
    listener = {"protocol": protocol, "port": port, "program": "daemon\x1b", "unit": unit}
    return listeners.refusal(plan, {host: {"listeners": [listener], "ssh_port": 22}})


@pytest.mark.parametrize("host", ["mgmt", "n1"])
def test_a_service_that_a_first_firewall_would_cut_off_is_named(planned, host):
    assert f"daemon?, tcp port 27005, on {host}" in refusal(planned(SEEN), 27005, host=host)


@pytest.mark.parametrize(
    ("keys", "stops"),
    [
        ({"open": [{"ports": "27000-27009"}]}, False),
        ({"open": [{"ports": 27005, "sources": []}]}, False),
        ({"enabled": False}, False),
        ({"open": [{"ports": 27005, "hosts": "cpu"}]}, True),
        ({"open": [{"ports": 27005, "protocol": "udp"}]}, True),
    ],
)
def test_the_run_goes_on_once_the_site_has_decided_on_that_service(planned, keys, stops):
    assert bool(refusal(planned(SEEN, firewall=keys), 27005)) == stops


def test_tigons_own_daemons_stop_no_run_but_the_sites_exports_do(planned):
    plan = planned(SEEN)
    assert not any([refusal(plan, 22), refusal(plan, 6818, "slurmd.service"), refusal(plan, 68, protocol="udp")])
    assert refusal(plan, 2049, "")


@pytest.mark.parametrize(
    ("login", "has_password", "admins"),
    [
        ({"user": "ada", "password": True}, False, ["ada", "ben"]),
        ({"user": "ben", "password": False}, False, []),
        ({"user": "ben", "password": False}, True, ["ben"]),
        (None, True, ["ben", "root"]),
        (None, False, ["ben"]),
    ],
)
def test_a_run_decides_on_the_password_of_its_own_operator_alone(login, has_password, admins):
    facts = {"login": login, "has_password": has_password, "password_admins": ["ben"]}
    assert access.password_admins(facts | {"remote_user": None, "admin": "root"}) == admins
