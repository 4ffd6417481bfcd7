"""The real rules in a network namespace of the test's own, with a second one for the rest of the world."""

import json
import os
import re
import subprocess

import pytest

from tigon.site.roles import firewall, pilots_firewall

pytestmark = [pytest.mark.system, pytest.mark.quick]

# The far side has every address and listens on none, so a connection that gets there is refused.
_NETWORK = """
unshare --net sleep 60 & far=$!
until [ "$(readlink /proc/$far/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.05; done
ip link add near type veth peer name far netns $far
ip addr add 10.1.0.11/24 dev near; ip link set near up; ip link set lo up
nsenter -t $far -n sh -ec 'ip link set far up; ip link set lo up; ip route add 10.1.0.11 dev far
    for each in $0; do ip addr add $each/32 dev far; done' "$2"
for each in $2; do ip route add $each dev near; done
chroot "$1" nft "$(cat "$3")"
for uid in 64901 2001; do
    for each in $4; do
        said=$(setpriv --reuid=$uid timeout 10 bash -c ": >/dev/tcp/${each%:*}/${each#*:}" 2>&1 || :)
        case $said in *refused*) echo "$uid $each" ;; esac
    done
done
kill $far
"""


def test_outside_jobs_reach_their_pool_and_the_world_but_not_the_cluster(planned, ansible, project, tmp_path):
    pilots = {"collector": "cm:9700", "token": "t", "image": "/project/c.sif", "reach": ["10.1.0.7/32"]}
    plan = planned(pilots=pilots, addresses={"mgmt": "10.2.0.1"}, filesystems={"home": {"source": "10.3.0.1:/home"}})
    values = {"firewall_rules": [], "firewall_pilots": pilots_firewall.rules(plan, plan.cluster.site.pilots)}
    template = f"src={project}/roles/firewall/templates/firewall.nft.j2 dest={tmp_path}/rules"
    ansible("adhoc", "localhost", "-m", "template", "-a", template, "-e", json.dumps(values))
    hosts = firewall.hosts_file(plan) + "add element inet tigon hosts { 10.1.0.7 }\n"
    (rules := tmp_path / "rules").write_text(re.sub(r"(?m)^include .*", hosts, rules.read_text()))
    built = ansible("playbook", "playbooks/images.yml", "-e", '{"tigon_image_disk": false}')

    closed = ["10.2.0.1:22", "10.3.0.1:2049"]
    allowed = ["10.2.0.1:9700", "10.2.0.1:53", "10.1.0.7:3128", "192.0.2.1:443"]
    addresses = " ".join({each.partition(":")[0] for each in closed + allowed})
    arguments = [re.search(r" tree: (\S+)", built)[1], addresses, rules, " ".join(closed + allowed)]
    command = [*["sudo"] * bool(os.getuid()), "unshare", "--net", "sh", "-ec", _NETWORK, "sh", *arguments]
    reached = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert reached == [*(f"64901 {each}" for each in allowed), *(f"2001 {each}" for each in closed + allowed)]
