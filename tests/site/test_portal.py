import subprocess

import pytest

from tigon.inventory.files import site_files
from tigon.site.roles import firewall


def test_the_portal_is_opened_on_login_nodes_alone(planned):
    plan = planned(portal={"port": 8443, "sources": "192.0.2.0/24"})
    opened = {host: firewall.rules(plan, host, plan.pool_of(host)) for host in plan.cluster.hosts}
    found = {h: (r["ports"], r["sources"]) for h, rules in opened.items() for r in rules if r["what"] == "The portal"}
    assert found == dict.fromkeys(plan.cluster.logins, (["8443"], ["192.0.2.0/24"]))


@pytest.mark.parametrize(
    ("certificate", "key", "words"),
    [("a.pem", "a.key", None), ("a.pem", "b.key", "is not that of"), ("a.key", "a.key", "has no certificate"),
     ("a.pem", "a.pem", "is not the text of a PEM key")],
)  # fmt: skip
def test_a_certificate_must_fit_its_key_however_they_were_saved(planned, tmp_path, certificate, key, words):
    for name in "ab":
        make = f"openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -keyout {name}.key -out {name}.pem"
        subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    for path in tmp_path.glob("a.*"):
        path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    site = planned(portal={"certificate": certificate, "key": (tmp_path / key).read_bytes().decode()}).cluster.site
    found = list(map(str, site_files(site, tmp_path, {})))
    assert [words in each for each in found] == [True] * bool(words)
