"""Against a real slapd, with TLS and a password."""

import pytest
from labs.states import step

pytestmark = pytest.mark.after("directory")

BASE = "dc=example,dc=org"
SLAPD = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
attributetype ( 2.16.840.1.113730.3.1.610 NAME 'nsAccountLock' SYNTAX 1.3.6.1.4.1.1466.115.121.1.15 )
moduleload /usr/lib/ldap/back_mdb.so
TLSCertificateFile /srv/ldap/cert.pem
TLSCertificateKeyFile /srv/ldap/key.pem
database mdb
suffix {BASE}
rootdn cn=admin,{BASE}
rootpw "a $ecret; word"
directory /srv/ldap
access to * by users read by * auth
"""
UNIT = """[Unit]
Before=sssd.service
[Service]
Type=forking
ExecStart=/usr/sbin/slapd -f /srv/ldap/slapd.conf -h ldap://
[Install]
WantedBy=multi-user.target
"""


def person(name, uid):
    return f"""dn: uid={name},{BASE}
objectClass: account
objectClass: posixAccount
objectClass: extensibleObject
cn: {name}
uid: {name}
uidNumber: {uid}
gidNumber: {uid}
homeDirectory: /elsewhere/{name}

"""


def change(lab, ldif):
    command = f"printf %s | ldapmodify -a -x -H ldap://localhost -D cn=admin,{BASE} -w %s"
    lab.host("mgmt").check_output(command, ldif, "a $ecret; word")


def members(lab):
    listed = lab.admin("mgmt", "sacctmgr -nP list assoc account=geology format=user,comment").split()
    return {user for user, _, comment in (row.partition("|") for row in listed) if user and comment == "tigon"}


@step
def directory(lab):
    with lab.editing() as keys:
        keys["cluster_software"] = {"roles": ["ldap_server"]}
    lab.playbook("site.yml", "--tags=software", "--limit=mgmt")
    lab.host("mgmt").check_output("mkdir -p /srv/ldap; printf %s > /srv/ldap/slapd.conf", SLAPD)
    certificate = (
        "-x509 -nodes -newkey rsa:2048 -subj /CN=mgmt -addext subjectAltName=DNS:mgmt -keyout key.pem -out cert.pem"
    )
    lab.host("mgmt").check_output("printf %s > /etc/systemd/system/test-ldap.service", UNIT)
    lab.admin(
        "mgmt", f"cd /srv/ldap; openssl req {certificate}; systemctl mask slapd; systemctl enable --now test-ldap"
    )
    lab.eventually(lambda: lab.host("mgmt").socket("tcp://0.0.0.0:389").is_listening)
    top = f"dn: {BASE}\nobjectClass: domain\ndc: example\n\n"
    group = (
        f"dn: cn=chem,{BASE}\nobjectClass: posixGroup\ncn: chem\ngidNumber: 5000\nmemberUid: first\nmemberUid: second\n"
    )
    change(lab, top + person("first", 5001) + person("second", 5002) + person("third", 5003) + group)
    (lab.inventory / "files").mkdir(exist_ok=True)
    (lab.inventory / "files/ca.pem").write_text(lab.host("mgmt").file("/srv/ldap/cert.pem").content_string)
    with lab.editing() as keys:
        keys["cluster_accounts"]["geology"] = {"directory_group": "chem"}
        keys["cluster_directory"] = {
            "uri": "ldap://mgmt",
            "base": BASE,
            "bind_dn": f"cn=admin,{BASE}",
            "bind_password": "a $ecret; word",
            "ca_certificate": "files/ca.pem",
            "sync_every": "1m",
        }
    assert "$ecret" not in lab.playbook("site.yml", "--diff", "--limit=mgmt,login1,rc1")


@pytest.fixture(autouse=True)
def _online(lab):
    """A host that has started before the directory would not ask it again for a minute."""
    for host in ("mgmt", "login1", "rc1"):
        lab.eventually(
            lambda host=host: lab.admin(host, "id first || { systemctl kill --kill-whom=main -s USR2 sssd; }")
        )


@pytest.fixture
def logs_in(lab):
    """By a key, which works at first for the user `first`."""

    def attempt(user):
        hop = f"ssh -i /root/test-key -o BatchMode=yes -o IdentitiesOnly=yes -F none {user}@login1 true"
        return lab.host("mgmt").run(f"sudo {hop} || exit 1").succeeded  # testinfra takes 255 for its own failure

    key = lab.admin("mgmt", "rm -f /root/test-key; ssh-keygen -qN '' -f /root/test-key; cat /root/test-key.pub")
    lab.eventually(lambda: lab.host("login1").file("/home/first").exists)
    lab.admin("login1", f"runuser -l first -c 'mkdir -p .ssh; echo {key} >>.ssh/authorized_keys'")
    lab.eventually(lambda: attempt("first"))
    return attempt


def test_a_member_of_the_group_gets_a_home_and_runs_a_job(lab):
    assert members(lab) == {"first", "second"}
    lab.eventually(lambda: lab.host("login1").file("/home/first").exists)
    assert lab.admin("login1", "runuser -l first -c 'srun -w rc1 sh -c \"id -un; pwd\"'").split() == [
        "first",
        "/home/first",
    ]
    assert "pam_acct_mgmt: Success" in lab.admin("login1", "sssctl user-checks first -s sshd 2>&1")
    assert "pam_acct_mgmt: Success" not in lab.admin("login1", "sssctl user-checks third -s sshd 2>&1")
    assert "pam_acct_mgmt: Success" not in lab.admin("mgmt", "sssctl user-checks first -s sshd 2>&1")


def test_with_sssd_a_node_still_admits_only_users_with_a_job(lab):
    hop = "runuser -l {} -c 'ssh -o BatchMode=yes rc1 true' 2>&1 || true"
    for user in ("researcher", "first"):
        assert "no active jobs" in lab.admin("login1", hop.format(user))
    assert "pam_acct_mgmt: Success" not in lab.admin("mgmt", "sssctl user-checks researcher -s sshd 2>&1")


@pytest.mark.parametrize("mark", ["shadowExpire: 1", "nsAccountLock: true"])
def test_the_key_of_a_user_whom_the_directory_has_locked_or_expired_stops_working(lab, logs_in, mark):
    name = mark.partition(":")[0]
    change(lab, f"dn: uid=first,{BASE}\nchangetype: modify\nadd: {name}\n{mark}\n")
    try:
        lab.eventually(lambda: not logs_in("first"), 60)
        assert lab.host("login1").run("id first").succeeded
    finally:
        change(lab, f"dn: uid=first,{BASE}\nchangetype: modify\ndelete: {name}\n")
    lab.eventually(lambda: logs_in("first"))


def test_the_timer_follows_the_group(lab):
    lab.spoil()
    change(lab, f"dn: cn=chem,{BASE}\nchangetype: modify\nreplace: memberUid\nmemberUid: first\nmemberUid: third\n")
    lab.eventually(lambda: members(lab) == {"first", "third"})
    assert "researcher" in lab.admin("mgmt", "sacctmgr -nP list assoc account=physics format=user")


@pytest.mark.parametrize("cache", [":", "systemctl stop sssd; rm /var/lib/sss/db/*.ldb; systemctl start sssd"])
def test_an_outage_removes_nobody_even_with_an_empty_cache(lab, cache):
    lab.spoil()
    lab.admin("mgmt", f"systemctl stop test-ldap; {cache}; systemctl start tigon-members.service")
    assert members(lab) == {"first", "second"}


def test_a_group_that_the_directory_has_deleted_loses_its_account(lab):
    change(lab, f"dn: cn=chem,{BASE}\nchangetype: modrdn\nnewrdn: cn=former\ndeleteoldrdn: 1\n")
    lab.admin("mgmt", "systemctl start tigon-members.service")
    lab.eventually(lambda: not members(lab))
    change(lab, f"dn: cn=former,{BASE}\nchangetype: modrdn\nnewrdn: cn=chem\ndeleteoldrdn: 1\n")
    lab.admin("mgmt", "systemctl start tigon-members.service")
    lab.eventually(lambda: members(lab) == {"first", "second"})


def test_once_the_directory_has_left_the_inventory_its_users_cannot_get_in(lab, site, logs_in):
    with site.editing() as keys:
        directory = keys.pop("cluster_directory")
        del keys["cluster_accounts"]["geology"]
    lab.playbook("site.yml", "--limit=mgmt,login1,rc1", tigon_allow_removals=True)
    assert not logs_in("first")
    assert not members(lab)
    for host in ("mgmt", "login1", "rc1"):
        assert lab.host(host).run("id first").failed
        assert lab.admin(host, "grep -rlai 'first\\|ecret' /var/lib/sss /etc/sssd || true") == ""
    assert site.user.check_output("srun -t 1 -w rc1 id -un") == "researcher"

    with site.editing() as keys:
        keys["cluster_directory"] = directory | {"login_everyone": True}
    lab.playbook("site.yml", "--tags=hosts", "--limit=mgmt,login1")  # whose firewall has shut out LDAP
    lab.eventually(lambda: logs_in("first"))
    assert "pam_acct_mgmt: Success" in lab.admin("login1", "sssctl user-checks second -s sshd 2>&1")
