"""Runs at each boot of the lab's OpenStack host, and ends when servers can be created."""

import json
import os
import re
import socket
import string
import subprocess
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import openstack
import yaml

HERE = Path(__file__).parent
LAB = json.loads((HERE / "lab.json").read_text())
ADDRESS = LAB["address"].partition("/")[0]
SERVICES = {
    "compute": "8774/v2.1",
    "image": "9292",
    "network": "9696",
    "placement": "8778",
    **({"block-storage": "8776/v3"} if LAB["volumes"] else {}),
}
UNITS: list[str] = []
BEGAN = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime())


def sh(script: str, **environment: str) -> None:
    subprocess.run(["sh", "-ec", script], check=True, env=os.environ | environment)


def start(unit: str, *command: str) -> None:
    UNITS.append(unit)
    subprocess.run(["systemd-run", "--quiet", f"--unit={unit}", "--property=Restart=on-failure", *command], check=True)


def daemon(unit: str, entry: str, *more_files: str) -> None:
    module, _, function = entry.partition(":")
    project = module.partition(".")[0]
    own = "glance-api" if project == "glance" else project
    files = (f"--config-file={name}" for name in (f"/etc/{project}/{own}.conf", *more_files))
    program = f"import sys; sys.argv[0] = {unit!r}; from {module} import {function or 'main'} as main; main()"
    start(unit, "python3", "-c", program, *files)


def wsgi(unit: str, port: int) -> None:
    options = [
        "--plugin=python3",
        f"--http-socket=:{port}",
        "--add-header=Connection: close",
        "--threads=4",
        "--master",
    ]
    start(
        unit,
        "uwsgi",
        *options,
        "--die-on-term",
        "--lazy-apps",
        "--buffer-size=65535",
        f"--module={unit}.wsgi.api:application",
    )


def wait(what: str, condition: Callable[[], Any]) -> None:
    deadline, why = time.monotonic() + 900, ""
    while True:
        try:
            if condition():
                return
        except Exception as error:  # a service that is starting may fail in any way
            why = str(error)
        failed = [
            unit for unit in UNITS if int(subprocess.check_output(["systemctl", "show", "-PNRestarts", unit])) > 2
        ]
        if failed or time.monotonic() > deadline:
            subprocess.run(["journalctl", "--output=cat", "--lines=40", *(f"--unit={unit}" for unit in failed)])
            raise SystemExit(f"Gave up waiting for {what}. {' '.join(failed)} {why}")
        time.sleep(1)


def configure() -> None:
    kvm = os.access("/dev/kvm", os.W_OK) and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    values = {
        "address": ADDRESS,
        "password": LAB["admin_password"],
        "cpus": ",".join(map(str, os.sched_getaffinity(0))),
    }
    values |= {"cpu_set": "cpu_dedicated_set" if LAB["dedicated"] else "cpu_shared_set"}
    values |= {"virtualisation": "kvm" if kvm else "qemu", "cpu_mode": "host-passthrough" if kvm else "none"}
    for name, sections in yaml.safe_load((HERE / "settings.yml").read_text())["files"].items():
        lines = (
            line
            for title, keys in sections.items()
            for line in (f"[{title}]", *(f"{k} = {v}" for k, v in keys.items()))
        )
        base = Path(name).with_name("glance-api.conf" if "glance" in name else f"{Path(name).parent.name}.conf")
        made = base.read_text().partition("# The lab's\n")[0]  # by prepare.sh
        base.write_text(made + "# The lab's\n" + string.Template("\n".join([*lines, ""])).substitute(values))
    Path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {socket.gethostname()}\n")


def plumb() -> None:
    """Open vSwitch runs in user space, and joins the lab's network through a bridge that has this host's address."""
    sh(f"""
        ip link del uplink 2>/dev/null || true; ip link del guests 2>/dev/null || true
        ip link add uplink type bridge; ip link add guests type veth peer guests-ovs
        ip address flush dev eth0; ip address add {LAB["address"]} dev uplink
        ip link set eth0 master uplink; ip link set guests master uplink
        for link in uplink guests guests-ovs; do ip link set $link up; done
        for name in br-lab br-tenant br-int; do
            ovs-vsctl --may-exist add-br $name -- set bridge $name datapath_type=netdev
        done
        ovs-vsctl --may-exist add-port br-lab guests-ovs
        mkdir -p /var/lib/nova/instances
    """)


def identity() -> Any:
    sh(
        f"""
        for kind in fernet credential; do
            keystone-manage ${{kind}}_setup --keystone-user root --keystone-group root
        done
        keystone-manage bootstrap --bootstrap-region-id RegionOne --bootstrap-public-url http://{ADDRESS}:5000/v3
        """,
        OS_BOOTSTRAP_PASSWORD=LAB["admin_password"],
    )
    wsgi("keystone", 5000)
    admin = connect("admin", "admin", LAB["admin_password"])
    wait("Keystone", admin.authorize)
    for kind, place in SERVICES.items():
        service = next(admin.identity.services(type=kind), None) or admin.identity.create_service(type=kind, name=kind)
        if not next(admin.identity.endpoints(service_id=service.id), None):
            url = f"http://{ADDRESS}:{place}"
            admin.identity.create_endpoint(service_id=service.id, interface="public", url=url, region_id="RegionOne")
    project = admin.identity.find_project("hpc") or admin.identity.create_project(name="hpc", domain_id="default")
    user = admin.identity.find_user("operator") or admin.identity.create_user(name="operator", password=LAB["password"])
    admin.identity.assign_project_role_to_user(project, user, admin.identity.find_role("member"))
    tenant = connect("operator", "hpc", LAB["password"]).identity
    if not list(tenant.application_credentials(user.id)):
        tenant.create_application_credential(user.id, "tigon", secret=LAB["password"])
    return connect("admin", "admin", LAB["admin_password"])


def connect(user: str, project: str, password: str) -> Any:
    domains = {"user_domain_id": "default", "project_domain_id": "default"}
    login = {"auth_url": f"http://{ADDRESS}:5000/v3", "username": user, "password": password, "project_name": project}
    return openstack.connect(load_yaml_config=False, load_envvars=False, **login, **domains)


def networks(admin: Any) -> None:
    wait("Neutron", lambda: socket.create_connection((ADDRESS, 9696)))
    flat = {"provider_network_type": "flat", "provider_physical_network": "lab", "is_shared": True}
    pool = {"cidr": LAB["subnet"], "allocation_pools": [LAB["pool"]]}
    for name, kind, subnet in (
        ("lab", flat, pool),
        ("public", {"is_router_external": True}, {"cidr": "203.0.113.0/24"}),
    ):
        network = admin.network.find_network(name) or admin.network.create_network(name=name, **kind)
        if not network.subnet_ids:  # with no gateway, so that no guest gets a default route
            admin.network.create_subnet(
                network_id=network.id, ip_version=4, is_dhcp_enabled=False, gateway_ip=None, **subnet
            )


def make_zone(admin: Any, name: str, host: str) -> None:
    zone = admin.compute.find_aggregate(name) or admin.compute.create_aggregate(name=name, availability_zone=name)
    wait(f"the zone {name}", lambda: zone.hosts or admin.compute.add_host_to_aggregate(zone, host))


def is_fresh(heartbeat: str | None) -> bool:
    """OpenStack counts a service as up for a minute after its last heartbeat, even one from before this boot."""
    return (heartbeat or "").replace(" ", "T") > BEGAN


def hypervisors(admin: Any) -> None:
    wait("Nova", lambda: socket.create_connection((ADDRESS, 8774)) and socket.create_connection((ADDRESS, 8778)))
    daemon("nova-compute", "nova.cmd.compute")
    if LAB["simulated"]:
        Path("/var/lib/simulated").mkdir(exist_ok=True)
        Path("/var/lib/simulated/compute_id").write_text(str(uuid.uuid5(uuid.NAMESPACE_DNS, "simulated")))
        own = "host = simulated\nstate_path = /var/lib/simulated\ncompute_driver = simulated.Driver"
        Path("/var/lib/simulated/nova.conf").write_text(f"[DEFAULT]\n{own}\nreserved_host_memory_mb = 0\n")
        daemon("nova-simulated", "nova.cmd.compute", "/var/lib/simulated/nova.conf")
    # The real one too, since the scheduler keeps a server to its zone only where that is an aggregate.
    zones = {socket.gethostname(): "nova"} | ({"simulated": "simulated"} if LAB["simulated"] else {})

    def reporting() -> set[str]:
        fresh = {each.host for each in admin.compute.services(binary="nova-compute") if is_fresh(each.updated_at)}
        return fresh & {each.service_details["host"] for each in admin.compute.hypervisors(details=True)}

    wait("the hypervisors", lambda: zones.keys() <= reporting())
    for host, name in zones.items():
        make_zone(admin, name, host)
    agents = {"host": socket.gethostname()}
    wait("Neutron's agent", lambda: any(is_fresh(each.last_heartbeat_at) for each in admin.network.agents(**agents)))


def main() -> None:
    configure()
    plumb()
    daemon("neutron-server", "neutron.cmd.eventlet.server")
    daemon("glance-api", "glance.cmd.api")
    wsgi("placement", 8778)
    admin = identity()
    for name in ("api_os_compute", "conductor", "scheduler"):
        daemon(f"nova-{name}", f"nova.cmd.{name}")
    daemon("neutron-agent", "neutron.cmd.eventlet.plugins.ovs_neutron_agent")
    for name in ("api", "scheduler", "volume") if LAB["volumes"] else ():
        daemon(f"cinder-{name}", f"cinder.cmd.{name}")
    networks(admin)
    hypervisors(admin)
    for name in set(LAB["flavours"]) - {flavour.name for flavour in admin.compute.flavors()}:
        admin.compute.create_flavor(name=name, vcpus=1, ram=2048, disk=20)
    if LAB["volumes"]:
        wait("Cinder", lambda: list(admin.block_storage.backend_pools()))


main()
