import pytest
from hypothesis import given
from hypothesis import strategies as st

from tigon.base.problems import InvalidInventory
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.site.plan import machines
from tigon.site.roles import firewall
from tigon.slurm.config.conf import slurm_conf

PAIR = {"controller": ["a", "b"], "storage": ["store"], "database": ["db"], "login": ["login"], "monitor": ["store"]}
HOSTS = ["a", "b", "store", "db", "login", "n1", "n2"]
SEEN = {host: {"address": f"10.1.0.{n}", "addresses": [f"10.1.0.{n}"]} for n, host in enumerate(HOSTS, 1)}
POOL = {"hardware": {"cores_per_socket": 4, "memory": "16GiB"}}
BOOT = {"interface": "eno1", "admit": "tpm"}
OWN = ["@hosts"]


def diskless(first, pool=POOL, address="10.1.0.6", **keys):
    keys = {"name": "t", "pools": {"cpu": pool | {"netboot": True}}, "boot": BOOT} | keys
    keys["partitions"] = {"all": {"pools": ["cpu"]}}
    variables = {f"cluster_{key}": value for key, value in keys.items() if value is not None}
    own = {"n1": first, "n2": {"mac": "3c:ec:ef:00:00:02"}}
    groups = {"controller": ["mgmt"], "cpu": ["n1", "n2"]}
    return validate(Inventory(variables, groups, {"n1": address, "n2": "10.1.0.7"}, own))


@given(st.binary(min_size=6, max_size=6), st.sampled_from([(":", 1), ("-", 1), (".", 2), (" ", 1), ("-", 6)]))
def test_a_mac_reads_the_same_however_it_is_printed(raw, style):
    raw = bytes([raw[0] & 0xFC | 2]) + raw[1:]
    assert {machines.read_mac(case(raw.hex(*style))) for case in (str.lower, str.upper)} == {raw.hex(":")}


@given(st.one_of(st.text(), st.text("0123456789abcdef:,\n", min_size=10, max_size=20), st.none(), st.floats()))
def test_anything_else_is_refused_or_is_a_mac(value):
    try:
        mac = machines.read_mac(value)
    except ValueError:
        return
    assert bytes.fromhex(mac.replace(":", "")).hex(":") == mac
    assert len(mac) == 17


@pytest.mark.parametrize(
    ("first", "keys", "words"),
    [
        ({}, {}, "mac: n1 boot over the network"),
        ({"mac": 41135085296}, {}, "Put it in quotes"),
        ({"mac": "01:00:5e:00:00:01"}, {}, "not the MAC address of one interface"),
        ({"mac": "3CEC.EF00.0002"}, {}, "3c:ec:ef:00:00:02 is also n1's"),
        ({"mac": "3c:ec:ef:00:00:01", "interfaces": {"ib0": "10.2.0.1"}}, {}, "name and address"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"address": "n1.example.org"}, "needs its IPv4 address"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"networks": {"management": "10.9.0.0/24"}}, "in the network management"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"pool": {}}, "needs the pool's hardware"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"boot": None}, "needs cluster_boot.interface"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"boot": BOOT | {"interface": "eno1,eno2"}}, "network interface"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"boot": {"interface": "eno1"}}, "cluster_boot.admit: is required. Choose"),
        ({"mac": "3c:ec:ef:00:00:01"}, {"boot": BOOT | {"admit": "anyone"}}, "'tpm', 'manual' or 'network'"),
    ],
)
def test_a_node_that_could_not_boot_is_refused_with_the_cause(first, keys, words):
    with pytest.raises(InvalidInventory) as refusal:
        diskless(first, **keys)
    assert words in str(refusal.value)


def test_a_node_may_name_further_interfaces():
    cluster = diskless({"mac": "3C-EC-EF-00-00-01", "interfaces": {"ib0": "10.2.0.6/16"}})
    assert machines.declared(cluster)["n1"] == machines.Machine("3c:ec:ef:00:00:01", "10.1.0.6", {"ib0": "10.2.0.6/16"})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"groups": PAIR}, "two controllers need a place for their state"),
        ({"groups": {"controller": ["a", "b", "c"]}, "failover": {"source": "nas:/x"}}, "at most one backup"),
        ({"groups": {"controller": ["a", "b"]}, "failover": {}}, "lost with the controller a"),
        ({"groups": PAIR, "failover": {"source": "b:/state"}}, "lost with the controller b"),
        ({"groups": PAIR, "failover": {"after": "5s"}}, "cluster_failover.after"),
        ({"groups": PAIR, "failover": {}, "slurm": {"slurmctldtimeout": 5}}, "use cluster_failover.after"),
        ({"monitoring": {}}, "needs a host in the inventory group monitor"),
        ({"firewall": {"open": [{"ports": "90-80"}]}}, "from low to high"),
        ({"firewall": {"open": [{"ports": "80 } accept"}]}}, "a port, or a range"),
        ({"firewall": {"open": [{"ports": 80, "hosts": "logn"}]}}, 'Did you mean "login"?'),
    ],
)
def test_what_could_not_keep_running_is_refused_with_the_cause(problems, keys, words):
    assert words in "\n".join(problems(**keys))


def test_the_primary_comes_first(planned):
    lines = slurm_conf(planned(SEEN, groups=PAIR, failover={"after": "2m"}, pools={"cpu": POOL})).splitlines()
    assert [line for line in lines if line.startswith(("SlurmctldHost", "SlurmctldTimeout"))] == [
        "SlurmctldHost=a(10.1.0.1)",
        "SlurmctldHost=b(10.1.0.2)",
        "SlurmctldTimeout=120",
    ]


@pytest.fixture
def openings(planned):
    def found(host, **keys):
        plan = planned(SEEN, groups=PAIR, failover={}, pools={"cpu": POOL}, **keys)
        rules = firewall.rules(plan, host, plan.pool_of(host))
        return rules and {" ".join([rule["protocol"], *rule["ports"]]): rule["sources"] for rule in rules}

    return found


@pytest.mark.parametrize(
    ("host", "wanted"),
    [
        ("b", {"tcp 6817": OWN, "udp 123": OWN, "tcp 6825": ["10.1.0.3/32"]}),
        ("db", {"tcp 6819": OWN}),
        ("store", {"tcp 2049": OWN, "tcp 9090": ["10.1.0.1/32", "10.1.0.2/32"]}),
        ("login", {"tcp": OWN, "udp": OWN}),
        ("n1", {"tcp": OWN, "udp": OWN}),
    ],
)
def test_a_host_lets_in_only_what_its_roles_need(openings, host, wanted):
    assert openings(host) == {"tcp 22": None, "tcp 9100": ["10.1.0.3/32"]} | wanted


def test_the_site_may_narrow_ssh_open_ports_or_turn_it_off(openings):
    keys = {"ssh_from": "192.0.2.0/24", "open": [{"ports": [443], "hosts": "login", "sources": "0.0.0.0/0"}]}
    assert openings("login", firewall=keys).items() >= {"tcp 22": [*OWN, "192.0.2.0/24"], "tcp 443": None}.items()
    assert "tcp 443" not in openings("db", firewall=keys)
    assert openings("db", firewall={"enabled": False}) is None


def test_the_port_that_ansible_comes_in_by_stays_open(planned):
    assert firewall.rules(planned(), "mgmt", None, ssh_port=2222)[0]["ports"] == ["22", "2222"]


def test_a_server_that_the_inventory_names_on_one_of_its_hosts_is_let_in(openings):
    keys = {
        "directory": {"uri": ["ldap://DB", "ldaps://10.1.0.4", "ldap://a:1389"], "base": "dc=example"}
        | {"login_everyone": True},
        "filesystems": {"home": {"source": "db:/srv/home"}},
    }
    assert openings("db", **keys).keys() - openings("db").keys() == {"tcp 389", "tcp 636", "tcp 2049"}
    assert openings("a", **keys).keys() - openings("a").keys() == {"tcp 1389"}
