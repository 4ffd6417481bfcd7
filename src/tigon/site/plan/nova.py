"""What `cluster_nova` needs of the other keys, and what its hosts are told."""

from collections.abc import Iterator, Mapping
from typing import Any

from tigon.base.nodelist import short_name
from tigon.base.problems import Problem, no_such

from ..cluster import Cluster
from ..schema.nova import Nova
from .plan import Plan

Sections = Mapping[str, Mapping[str, object]]

_KEY = "cluster_nova"
_OVSDB = "unix:/run/tigon-ovsdb/db.sock"
# The coupling rests on these.
_OURS = {
    "DEFAULT": ["compute_driver", "host", "state_path", "instances_path", "resume_guests_state_on_host_boot"],
    "compute": ["cpu_dedicated_set"],
    "libvirt": ["virt_type"],
    "pci": ["device_spec", "passthrough_whitelist"],
}


def pools(cluster: Cluster) -> list[str]:
    return (cluster.site.nova.pools or list(cluster.hypervisors)) if cluster.site.nova else []


def check(cluster: Cluster) -> Iterator[Problem]:
    site = cluster.site
    if not (nova := site.nova):
        return
    if not pools(cluster):
        yield Problem(_KEY, "needs a pool with hypervisor: true")
    for name in pools(cluster):
        if name not in cluster.hypervisors:
            yield Problem(f"{_KEY}.pools", no_such("pool of hypervisors", name, cluster.hypervisors))
        elif site.pools[name].netboot:
            yield Problem(f"{_KEY}.pools", f"{name} boots from the network, so it cannot keep servers' disks")
    if nova.partition and nova.partition not in site.partitions:
        yield Problem(f"{_KEY}.partition", no_such("partition", nova.partition, site.partitions))
    for project, account in nova.accounts.items():
        if account not in cluster.accounts:
            yield Problem(f"{_KEY}.accounts.{project}", no_such("account", account, cluster.accounts))
    if len(set(nova.networks.values())) < len(nova.networks):
        yield Problem(f"{_KEY}.networks", "each physical network needs an interface of its own")
    for section, options in nova.nova.items():
        for option in sorted(options.keys() & _OURS.get(_title(section), ())):
            yield Problem(f"{_KEY}.nova.{section}.{option}", "is not a site's to set where Slurm gives out the node")


def _title(section: str) -> str:
    return "DEFAULT" if section.lower() == "default" else section.lower()


def partition(plan: Plan, nova: Nova, node: str) -> str | None:
    names = [nova.partition] if nova.partition else [plan.default_partition, *plan.cluster.ordinary_partitions]
    return next((name for name in names if name and node in plan.partitions.get(name, ())), None)


def settings(plan: Plan, nova: Nova, host: str, emulated: bool) -> dict[str, Any]:
    cluster, node = plan.cluster, short_name(host)
    return nova.model_dump(include={"domain", "users", "accounts", "time", "wait_time", "shutdown_time"}) | {
        "node": node,
        "nodes": [each for pool in pools(cluster) for each in cluster.pool_nodes[pool]],
        "partition": partition(plan, nova, node),
        "whole_node": cluster.site.pools[cluster.pool_of[host]].vm.whole_node,
        "emulated": emulated,
        "zone": nova.zone or cluster.site.name,
    }


def credentials(nova: Nova) -> dict[str, str]:
    return {
        "auth_type": "password",
        "auth_url": nova.auth_url,
        "username": nova.username,
        "password": nova.password.get_secret_value(),
        "project_name": nova.project,
        "user_domain_id": nova.service_domain,
        "project_domain_id": nova.service_domain,
        "region_name": nova.region,
    }


def _literal(text: str) -> str:
    """oslo.config would read $name as another option's value."""
    return text.replace("$", "$$")


def ini(*layers: Sections) -> str:
    """A later layer wins. oslo.config takes one pair of quotes off each value."""
    merged: dict[str, dict[str, object]] = {}
    for section, options in (each for layer in layers for each in layer.items()):
        merged.setdefault(_title(section), {}).update(options)
    lines = ([f"[{title}]", *(f'{key} = "{value}"' for key, value in each.items())] for title, each in merged.items())
    return "\n\n".join(map("\n".join, lines)) + "\n"


def nova_conf(nova: Nova) -> str:
    """For every host. It has secrets."""
    login = {key: _literal(value) for key, value in credentials(nova).items()}
    ours: Sections = {
        "DEFAULT": {
            "transport_url": _literal(nova.transport_url.get_secret_value()),
            "compute_driver": "tigon_slurm.Driver",
            "state_path": "/var/lib/nova",
            "max_concurrent_builds": 0,  # a server that waits for room must not hold up one that fits
            "update_resources_interval": 20,
            "sync_power_state_interval": 60,
        },
        **dict.fromkeys(("placement", "neutron", "cinder"), login),
        "service_user": login | {"send_service_user_token": True},
        "compute": {"consecutive_build_service_disable_threshold": 0},  # no room is not the host's fault
        "vnc": {"enabled": False},  # it asks for no password, and every job could reach it
        "os_vif_ovs": {"ovsdb_connection": _OVSDB},
        "oslo_concurrency": {"lock_path": "/var/lib/nova/locks"},
        "workarounds": {"disable_rootwrap": True},  # Debian lets Nova start its privileged helper by sudo
    }
    return ini(ours, nova.nova)


def host_conf(plan: Plan, host: str, emulated: bool) -> str:
    """Read first, by both daemons."""
    libvirt = {"virt_type": "qemu", "cpu_mode": "none", "tb_cache_size": 64} if emulated else {"virt_type": "kvm"}
    return ini({"DEFAULT": {"host": short_name(host), "my_ip": plan.slurm_addresses[host]}, "libvirt": libvirt})


def bridges(nova: Nova) -> dict[str, str]:
    """The bridge of each interface."""
    return {interface: f"br-{interface[-12:]}" for interface in nova.networks.values()}


def neutron_conf(nova: Nova, in_container: bool) -> str:
    mappings = ",".join(f"{name}:{bridges(nova)[interface]}" for name, interface in nova.networks.items())
    ours: Sections = {
        "DEFAULT": {"transport_url": _literal(nova.transport_url.get_secret_value()), "state_path": "/var/lib/neutron"},
        "agent": {"root_helper": "sudo neutron-rootwrap /etc/neutron/rootwrap.conf"},
        # Any job could use OVSDB's usual TCP port, or take OpenFlow's while the agent is away.
        "ovs": {"bridge_mappings": mappings, "ovsdb_connection": _OVSDB, "of_listen_port": 633},
        "securitygroup": {"firewall_driver": "openvswitch"},
        "oslo_concurrency": {"lock_path": "/var/lib/neutron/locks"},
    }
    unprivileged: Sections = {"ovs": {"datapath_type": "netdev"}, "securitygroup": {"firewall_driver": "noop"}}
    return ini(ours, nova.neutron, unprivileged if in_container else {})
