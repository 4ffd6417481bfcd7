"""The cluster's network and security groups. Neutron sets a description as it creates, so that is our mark."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..protocol import Cause, CloudError
from .api import Api, Row
from .changes import Job

_RULE = ("protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id")


def _path(kind: str) -> str:
    return f"/{kind.replace('_', '-')}s"


def listed(api: Api, kind: str, **query: Any) -> list[Row]:
    return api.pages("network", _path(kind), f"{kind}s", **query)


def ours(job: Job, kind: str, **query: Any) -> list[Row]:
    rows = listed(job.api, kind, description=job.owner, project_id=job.api.project, **query)
    return [row for row in rows if row["description"] == job.owner]


def create(job: Job, kind: str, **values: Any) -> Row:
    body = {kind: {**values, "description": job.owner}}
    return dict(job.api.call("network", "POST", _path(kind), body)[kind])


def delete(job: Job, kind: str, row: Row) -> None:
    name = row.get("name") or row.get("floating_ip_address") or row["id"]
    if job.change(f"- {kind.replace('_', ' ')} {name}"):
        job.api.call("network", "DELETE", f"{_path(kind)}/{row['id']}", allow=[404])


def find(api: Api, name: str) -> Row | None:
    """By name or id."""
    rows = listed(api, "network", name=name) or listed(api, "network", id=name)
    rows = [row for row in rows if row["project_id"] == api.project] or rows
    if len(rows) > 1:
        raise CloudError(Cause.REFUSED, f"{len(rows)} networks are named {name}. Give one's id.")
    return rows[0] if rows else None


def required(api: Api, name: str) -> Row:
    if row := find(api, name):
        return row
    there = ", ".join(row["name"] for row in listed(api, "network")) or "none"
    raise CloudError(
        Cause.REFUSED, f"The cloud has no network {name}. It has: {there}. To have it made, give a subnet."
    )


def filters(network: Row) -> bool:
    """Whether its ports can have security groups. Networks for SR-IOV and RDMA often cannot."""
    return bool(network.get("port_security_enabled", True))


def routes(api: Api) -> bool:
    """Whether the cloud has routers and floating addresses."""
    return bool(api.call("network", "GET", "/extensions/router", allow=[404]))


def subnets(api: Api, network: Row) -> list[str]:
    return sorted(row["cidr"] for row in listed(api, "subnet", network_id=network["id"], ip_version=4))


def external(api: Api, name: str | None) -> Row | None:
    if name:
        return required(api, name)
    rows = listed(api, "network", **{"router:external": True})
    if len(rows) > 1:
        raise CloudError(Cause.REFUSED, f"Set external_network to one of {', '.join(row['name'] for row in rows)}.")
    return rows[0] if rows else None


def ensure(job: Job, name: str, subnet: str | None, external_name: str | None, dns_servers: Sequence[str] = ()) -> None:
    """A network that is not the cluster's is used as it is."""
    network = find(job.api, name) if subnet else required(job.api, name)
    if network and not filters(network):
        job.notes.append(f"The network {name} has port security off, so no security group protects its servers.")
    if network and network["description"] != job.owner:
        job.notes += [f"The network {name} is not the cluster's, so it keeps its DNS servers."] if dns_servers else []
        return
    if not network and job.change(f"+ network {name}"):
        network = create(job, "network", name=name)
    have = ours(job, "subnet", network_id=network["id"]) if network else []
    if have and subnet and have[0]["cidr"] != subnet:
        raise CloudError(Cause.REFUSED, f"The network {name} has {have[0]['cidr']}, and cannot change to {subnet}.")
    if not have and subnet and job.change(f"+ subnet {subnet}") and network:
        have = [create(job, "subnet", name=name, network_id=network["id"], cidr=subnet, ip_version=4)]
    if dns_servers and have and have[0]["dns_nameservers"] != list(dns_servers):
        change = {"subnet": {"dns_nameservers": list(dns_servers)}}
        if job.change(f"~ subnet {have[0]['cidr']}: DNS servers {', '.join(dns_servers)}"):
            job.api.call("network", "PUT", f"/subnets/{have[0]['id']}", change)
    if not (routes(job.api) and (outside := external(job.api, external_name))):
        return
    routers = ours(job, "router")
    if not routers and job.change(f"+ router {name} to {outside['name']}"):
        routers = [create(job, "router", name=name, external_gateway_info={"network_id": outside["id"]})]
    joined = routers and have and any(p["network_id"] == have[0]["network_id"] for p in _interfaces(job, routers[0]))
    if routers and have and not joined and job.change(f"+ {name} on its router"):
        job.api.call(
            "network", "PUT", f"/routers/{routers[0]['id']}/add_router_interface", {"subnet_id": have[0]["id"]}
        )


def _interfaces(job: Job, router: Row) -> list[Row]:
    ports = listed(job.api, "port", device_id=router["id"])
    return [
        port
        for port in ports
        if "interface" in port["device_owner"] and port["device_owner"] != "network:router_ha_interface"
    ]


def ensure_groups(job: Job, wanted: Sequence[Mapping[str, Any]], only_add: bool = False) -> None:
    """Each rule lets in `source` (a subnet, or `members`), on one TCP `port` or on all. Egress is left as it is."""
    present = {row["name"]: row for row in ours(job, "security_group")}
    for group in wanted:
        row = present.get(group["name"])
        if not row and job.change(f"+ security group {group['name']}"):
            row = create(job, "security_group", name=group["name"])
        rules = row["security_group_rules"] if row else []
        have = {tuple(rule[key] for key in _RULE): rule for rule in rules if rule["direction"] == "ingress"}
        should = {}
        for rule in group["rules"]:
            port, members = rule.get("port"), rule["source"] == "members"
            source = (None, row and row["id"]) if members else (rule["source"], None)
            should["tcp" if port else None, port, port, *source] = (
                f"{rule['source']} to {f'port {port}' if port else 'every port'}"
            )
        for values, says in should.items():
            if values not in have and job.change(f"+ {group['name']}: {says}") and row:
                given = {key: value for key, value in zip(_RULE, values, strict=True) if value}
                create(job, "security_group_rule", security_group_id=row["id"], direction="ingress", **given)
        for values in () if only_add else have.keys() - should.keys():
            if job.change(f"- {group['name']}: {' '.join(map(str, filter(None, values)))}"):
                job.api.call("network", "DELETE", f"/security-group-rules/{have[values]['id']}", allow=[404])


def remove(job: Job) -> None:
    """All that is ours, except what another's port still uses."""
    ports = listed(job.api, "port", project_id=job.api.project)
    for row in ours(job, "security_group"):
        if _in_use([port for port in ports if row["id"] in port["security_groups"]], job):
            job.notes.append(f"The security group {row['name']} stays, since a port that is not the cluster's uses it.")
        else:
            delete(job, "security_group", row)
    for row in ours(job, "network"):
        if _in_use(listed(job.api, "port", network_id=row["id"]), job):
            job.notes.append(f"The network {row['name']} stays, since a port that is not the cluster's is on it.")
            continue
        for router in ours(job, "router") if routes(job.api) else ():
            _leave(job, router, row)
        delete(job, "network", row)


def _leave(job: Job, router: Row, network: Row) -> None:
    ports = _interfaces(job, router)
    own = [port for port in ports if port["network_id"] == network["id"]]
    for port in () if job.check else own:
        job.api.call("network", "PUT", f"/routers/{router['id']}/remove_router_interface", {"port_id": port["id"]})
    if own == ports:
        delete(job, "router", router)
    else:
        job.notes.append(f"The router {router['name']} stays, since a network that is not the cluster's is on it.")


def _in_use(ports: list[Row], job: Job) -> bool:
    return any(
        port["description"] != job.owner
        and port["device_id"] not in job.spared
        and not port["device_owner"].startswith("network:")
        for port in ports
    )
