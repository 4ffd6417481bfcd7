"""An open login ends once its account could no longer log in. Against the real PAM, and SSSD with a real slapd."""

import shlex

import pytest

BASE = "dc=example,dc=org"
SLAPD = f"""
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/nis.schema
moduleload /usr/lib/ldap/back_mdb.so
TLSCertificateFile /srv/ldap/cert.pem
TLSCertificateKeyFile /srv/ldap/key.pem
database mdb
suffix {BASE}
rootdn cn=admin,{BASE}
rootpw secret
directory /srv/ldap
"""
PEOPLE = {"changes": 5001, "leaves": 5002, "goes": 5003}
LOCAL = {
    "a new password": "echo leaver:another | chpasswd",
    "a lock": "usermod --lock leaver",
    "expiry, which is how the inventory removes a user": "usermod --expiredate=1 leaver",
    "no shell": "usermod --shell /usr/sbin/nologin leaver",
}


def asks_for_a_vm(portal, page):
    """The page that it comes to."""
    return portal.post(page, "/new", image="debian13", cpus="1", hours="1").url.removeprefix(portal.url)


@pytest.fixture
def leaver(lab, portal):
    lab.admin("login1", f"usermod --expiredate= --shell /bin/bash leaver; echo leaver:{portal.password} | chpasswd")
    page = portal.visit("leaver")
    assert page.get_by_role("heading", name="Your jobs").is_visible()
    yield page
    lab.admin("login1", "usermod --expiredate= --shell /bin/bash leaver; scancel -u leaver")


@pytest.mark.parametrize("change", LOCAL)
def test_a_login_submits_nothing_after(lab, portal, leaver, change):
    other = portal.visit("researcher")
    lab.admin("login1", LOCAL[change])
    assert (asks_for_a_vm(portal, leaver), lab.admin("mgmt", "squeue -h")) == ("/login", "")
    assert other.goto("/").url == f"{portal.url}/"


def test_an_idle_login_ends_with_its_processes(lab, leaver):
    lab.admin("login1", "usermod --lock leaver")
    lab.eventually(lambda: not lab.admin("login1", "pgrep -u leaver || :"), 40)


def change_directory(lab, ldif):
    lab.host("mgmt").check_output(
        f"printf %s | ldapmodify -a -x -H ldap://localhost -D cn=admin,{BASE} -w secret", ldif
    )


@pytest.fixture
def directory(lab, portal):
    with lab.editing("group_vars/controller.yml") as values:
        values["cluster_software"]["roles"].append("ldap_server")
    lab.playbook("site.yml", "--tags=software", "--limit=mgmt")
    key = "-x509 -nodes -newkey rsa:2048 -subj /CN=mgmt -addext subjectAltName=DNS:mgmt -keyout key.pem -out cert.pem"
    start = "systemd-run --unit test-ldap --collect /usr/sbin/slapd -d0 -f /srv/ldap/slapd.conf -h ldap://"
    lab.admin("mgmt", f"rm -rf /srv/ldap; mkdir /srv/ldap; printf %s {shlex.quote(SLAPD)} >/srv/ldap/slapd.conf")
    lab.admin("mgmt", f"systemctl stop slapd || :; cd /srv/ldap; openssl req {key}; {start}")
    lab.eventually(lambda: lab.host("mgmt").socket("tcp://0.0.0.0:389").is_listening)
    entries = [f"dn: {BASE}\nobjectClass: domain\ndc: example\n"]
    entries += [
        f"dn: uid={name},{BASE}\nobjectClass: account\nobjectClass: posixAccount\ncn: {name}\nuid: {name}\n"
        f"uidNumber: {uid}\ngidNumber: 5001\nhomeDirectory: /home/{name}\nuserPassword: {portal.password}\n"
        for name, uid in PEOPLE.items()
    ]
    members = "".join(f"memberUid: {name}\n" for name in PEOPLE)
    entries.append(f"dn: cn=staff5,{BASE}\nobjectClass: posixGroup\ncn: staff5\ngidNumber: 5000\n{members}")
    change_directory(lab, "\n".join(entries))
    (lab.inventory / "files").mkdir(exist_ok=True)
    (lab.inventory / "files/ca.pem").write_text(lab.host("mgmt").file("/srv/ldap/cert.pem").content_string)
    with lab.editing() as values:
        values["cluster_directory"] = {"uri": "ldap://mgmt", "base": BASE, "ca_certificate": "files/ca.pem"}
        values["cluster_directory"]["login_groups"] = ["staff5"]
    lab.playbook("site.yml", "--limit=mgmt,login1")


@pytest.mark.usefixtures("directory")
def test_a_directory_users_login_ends_with_their_password_their_group_or_their_entry(lab, portal):
    pages = {name: portal.visit(name) for name in PEOPLE}
    for page in pages.values():
        assert "You have no such job" in portal.post(page, "/jobs/99999/end").text()
    change_directory(lab, f"dn: uid=changes,{BASE}\nchangetype: modify\nreplace: userPassword\nuserPassword: new\n")
    assert asks_for_a_vm(portal, pages["changes"]) == "/login"
    change_directory(lab, f"dn: cn=staff5,{BASE}\nchangetype: modify\ndelete: memberUid\nmemberUid: leaves\n")
    change_directory(lab, f"dn: uid=goes,{BASE}\nchangetype: delete\n")
    lab.eventually(lambda: not lab.admin("login1", "pgrep -u 5001,5002,5003 || :"), 120)
    assert [page.goto("/").url for page in pages.values()] == [f"{portal.url}/login"] * 3
    assert portal.visit("changes", "new").get_by_role("heading", name="Your jobs").is_visible()
