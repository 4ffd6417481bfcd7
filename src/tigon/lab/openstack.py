"""A real OpenStack as one more container of the lab, with its servers on the lab's first network."""

import ipaddress
import json
from collections.abc import Mapping
from typing import Any

from pydantic import SecretStr

from tigon.base.share import share
from tigon.inventory.clouds import named_flavours
from tigon.site.cluster import Cluster
from tigon.site.schema.nova import Nova
from tigon.site.sizing import Hypervisor

from .layout import OPENSTACK, VOLUMES, Lab

NETWORK = "lab"
PORTS = {"identity": 5000, "compute": 8774, "image": 9292, "network": 9696, "placement": 8778, "block_storage": 8776}
_PATHS = {"identity": "/v3", "compute": "/v2.1", "block_storage": "/v3"}
UNIT = "tigon-openstack.service"
_UNIT = """[Unit]
Description=Start OpenStack
After=mariadb.service rabbitmq-server.service openvswitch-switch.service libvirtd.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/python3 /etc/tigon-openstack/start.py
"""
# Its guests need no cgroups, namespaces or labels of their own in a container.
_QEMU = """cgroup_controllers = []
namespaces = []
security_driver = "none"
user = "root"
group = "root"
remember_owner = 0
"""
# MariaDB's newer default makes some of Nova's transactions fail.
_DATABASE = "[mariadbd]\ninnodb_snapshot_isolation = OFF\n"
# Without this, the guests answer a ping and hang on TCP.
_OFFLOAD = "[Service]\nExecStartPost=ovs-vsctl --no-wait set Open_vSwitch . other_config:userspace-tso-enable=true\n"


def wishes(cluster: Cluster) -> dict[str, Any]:
    """What the inventory needs of it. A cloud in the zone `simulated` gets a hypervisor of the size it declares."""
    clouds, simulated = [cloud for cloud in cluster.site.clouds.values() if cloud.kind == "openstack"], None
    for cloud in clouds:
        if cloud.zone == "simulated" and cloud.host:
            host = Hypervisor(cloud.host, cloud.reserve)
            simulated = {"cores": host.numa_cores, "threads": cloud.host.threads_per_core, "memory": host.memory}
    lent = (name for name, cloud in cluster.site.clouds.items() if cloud.kind == "openstack" and not cloud.host)
    return {
        "simulated": simulated,
        "volumes": any(server.volume for cloud in clouds for server in cloud.servers.values()),
        "dedicated": any(cloud.host for cloud in clouds),
        "flavours": sorted({flavour for name in lent for flavour in named_flavours(cluster, name).values()}),
    }


def files(lab: Lab, given: Mapping[str, Any]) -> dict[str, tuple[str, int]]:
    source, net = share() / "images/openstack", ipaddress.IPv4Network(lab.networks[0])
    values = {"address": lab.hosts[OPENSTACK].addresses[lab.networks[0]], "subnet": str(net)}
    pool = {"start": str(net[-66]), "end": str(net[-3])}
    return {
        **{
            f"etc/tigon-openstack/{name}": ((source / name).read_text(), 0o644) for name in ("start.py", "settings.yml")
        },
        "etc/tigon-openstack/lab.json": (json.dumps({**given, **values, "pool": pool}), 0o600),
        "usr/lib/python3/dist-packages/nova/virt/simulated.py": ((source / "simulated.py").read_text(), 0o644),
        "etc/mysql/mariadb.conf.d/99-openstack.cnf": (_DATABASE, 0o644),
        "usr/sbin/mount.nfs": (f'#!/bin/sh\nexec mount --bind {VOLUMES} "$2"\n', 0o755),
        "etc/rabbitmq/rabbitmq.conf": ("loopback_users = none\n", 0o644),  # for the lab's other compute hosts
        "etc/libvirt/qemu.conf": (_QEMU, 0o644),
        "etc/systemd/system/ovsdb-server.service.d/lab.conf": (_OFFLOAD, 0o644),
        "etc/systemd/system/multi-user.target.d/openstack.conf": (f"[Unit]\nWants={UNIT}\n", 0o644),
        f"etc/systemd/system/{UNIT}": (_UNIT, 0o644),
    }


def credentials(lab: Lab, secrets: Mapping[str, str], inside: bool, admin: bool = False) -> dict[str, Any]:
    """An entry of clouds.yaml. From outside the lab, each service is behind a port on loopback."""
    address = lab.hosts[OPENSTACK].addresses[lab.networks[0]].partition("/")[0]
    places = {
        name: f"http://{f'{address}:{port}' if inside else f'127.0.0.1:{lab.ports[name]}'}{_PATHS.get(name, '')}"
        for name, port in PORTS.items()
    }
    auth = {"auth_url": places["identity"], "user_domain_id": "default"}
    if admin:
        auth |= {
            "username": "admin",
            "password": secrets["admin_password"],
            "project_name": "admin",
            "project_domain_id": "default",
        }
    else:
        auth |= {
            "username": "operator",
            "application_credential_name": "tigon",
            "application_credential_secret": secrets["password"],
        }
    overrides = {} if inside else {f"{name}_endpoint_override": url for name, url in places.items()}
    return {"auth_type": "password" if admin else "v3applicationcredential", "auth": auth, **overrides}


def standing_in(lab: Lab, secrets: Mapping[str, str], nova: Nova) -> Nova:
    """The site's own options for Nova and Neutron are left out, since they may name its real services."""
    address = lab.hosts[OPENSTACK].addresses[lab.networks[0]].partition("/")[0]
    return nova.model_copy(
        update={
            "auth_url": f"http://{address}:{PORTS['identity']}/v3",
            "transport_url": SecretStr(f"rabbit://guest:guest@{address}/"),
            "password": SecretStr(secrets["admin_password"]),
            **{"username": "admin", "project": "admin", "service_domain": "default", "region": "RegionOne"},
            **{"nova": {}, "neutron": {}},
        }
    )
