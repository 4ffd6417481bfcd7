"""The servers that are hosts of the inventory. A port and a volume outlive each, for the next to take its place."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..protocol import Cause, CloudError
from . import images, network, nodes
from .api import Row, wait
from .changes import Job

VOLUME_SERIAL = "@volume@"  # in user data, it becomes the start of the volume's id
_HOST_KEY = re.compile(r"tigon-host-key: (ssh-ed25519 AAAA[\w+/]{64})")
_FAILED = "tigon-setup-failed"
_AT_ONCE = 16


def ours(job: Job, tag: str) -> list[Row]:
    return [row for row in job.api.pages("compute", "/servers/detail", "servers", tags=tag) if tag in row["tags"]]


def hosts(job: Job) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in ours(job, f"{job.owner}.host"):
        if found.setdefault(name := row["metadata"].get("tigon_host", row["name"]), row) is not row:
            raise CloudError(Cause.REFUSED, f"{name} has two servers, {found[name]['id']} and {row['id']}. Delete one.")
    return found


def volumes(job: Job) -> list[Row]:
    rows = job.api.pages("block_storage", "/volumes/detail", "volumes") if job.api.offers("block-storage") else []
    return [row for row in rows if row["metadata"].get("tigon_owner") == job.owner]


def reachable(job: Job) -> dict[str, dict[str, str]]:
    """The addresses and key of each host that has booted."""
    ports = {port["device_id"]: port for port in network.ours(job, "port")}
    floating = network.ours(job, "floatingip") if network.routes(job.api) else []
    public = {row["port_id"]: row["floating_ip_address"] for row in floating}
    return {
        name: {
            "address": next(each["ip_address"] for each in port["fixed_ips"] if "." in each["ip_address"]),
            "public": public.get(port["id"], ""),
            "host_key": key[1],
        }
        for name, row in hosts(job).items()
        if (port := ports.get(row["id"]))
        and (key := _HOST_KEY.fullmatch(f"tigon-host-key: {row['metadata'].get('tigon_host_key')}"))
    }


def ensure(job: Job, wanted: Sequence[Mapping[str, Any]], placing: Mapping[str, Any]) -> None:
    present = hosts(job)
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(lambda server: _ensure(job, server, present.get(server["name"]), placing), wanted))


def _ensure(job: Job, server: Mapping[str, Any], row: Row | None, placing: Mapping[str, Any]) -> None:
    name = server["name"]
    if not row:
        if not job.change(f"+ server {name}, of {server['flavour']}"):
            return
        row = _create(job, server, placing)
    else:
        gained = server.get("keeps_state") and row["metadata"].get("tigon_keeps_state") != "True"
        if gained and job.change(f"~ {name} now keeps state"):
            job.api.call(
                "compute", "POST", f"/servers/{row['id']}/metadata", {"metadata": {"tigon_keeps_state": "True"}}
            )
        if server.get("volume_gib") and not row["os-extended-volumes:volumes_attached"]:
            job.notes.append(f"{name} was made with no volume, so its state is on its own disk.")
        if row["status"] == "SHUTOFF" and job.change(f"~ start {name}"):
            job.api.call("compute", "POST", f"/servers/{row['id']}/action", {"os-start": None})
        if (server.get("flavour_name") or server["flavour"]) != row["flavor"]["original_name"]:
            job.notes.append(
                f"{name} keeps the flavour {row['flavor']['original_name']} until it is resized or deleted."
            )
    if not job.check:
        _await(job, name, row["id"], placing["boot_seconds"])
    _publish(job, server, placing)


def _create(job: Job, server: Mapping[str, Any], placing: Mapping[str, Any]) -> Row:
    api, name = job.api, server["name"]
    port = next(iter(network.ours(job, "port", name=name)), None)
    if not port:
        groups = [row["id"] for row in network.ours(job, "security_group") if row["name"] in server["groups"]]
        on = network.required(api, placing["network"])
        port = network.create(job, "port", name=name, network_id=on["id"], security_groups=groups * network.filters(on))
    # Nova does not always let go of a deleted server's port.
    if port["device_id"] and not api.call("compute", "GET", f"/servers/{port['device_id']}", allow=[404]):
        api.call("network", "PUT", f"/ports/{port['id']}", {"port": {"device_id": "", "device_owner": ""}})
    body = nodes.booting(api, server["flavour"], images.required(api, job.owner, placing["image"]), placing)
    volume = _volume(job, server, placing) if server.get("volume_gib") else ""
    if volume:
        attached = {"boot_index": -1, "uuid": volume, "source_type": "volume", "destination_type": "volume"}
        body["block_device_mapping_v2"].append(attached)
    body |= {
        "name": name,
        "networks": [{"port": port["id"]}],
        "tags": [job.owner, f"{job.owner}.host"],
        "metadata": {"tigon_host": name, "tigon_keeps_state": str(bool(server.get("keeps_state")))},
        "user_data": base64.b64encode(server["user_data"].replace(VOLUME_SERIAL, volume[:20]).encode()).decode(),
    }
    return dict(api.call("compute", "POST", "/servers", {"server": body})["server"])


def _volume(job: Job, server: Mapping[str, Any], placing: Mapping[str, Any]) -> str:
    api, name = job.api, server["name"]
    if not api.offers("block-storage"):
        job.notes.append(f"The cloud has no volumes, so {name} keeps its state on its own disk.")
        return ""
    row = next((row for row in volumes(job) if row["metadata"].get("tigon_host") == name), None)
    if not row and job.change(f"+ volume for {name}, of {server['volume_gib']} GiB"):
        body = {
            "name": f"{job.owner}.{name}",
            "size": server["volume_gib"],
            "metadata": {"tigon_owner": job.owner, "tigon_host": name},
        }
        zones = api.call("block_storage", "GET", "/os-availability-zone")["availabilityZoneInfo"]
        if placing["zone"] in [zone["zoneName"] for zone in zones]:
            body["availability_zone"] = placing["zone"]
        row = api.call("block_storage", "POST", "/volumes", {"volume": body})["volume"]
    assert row

    def free() -> bool:
        status = api.call("block_storage", "GET", f"/volumes/{row['id']}")["volume"]["status"]
        if status.startswith("error"):
            raise CloudError(Cause.REFUSED, f"{name}'s volume {row['id']} is in the state {status}.")
        return bool(status == "available")

    wait(f"{name}'s volume to be free", placing["boot_seconds"], free)
    return str(row["id"])


def _await(job: Job, name: str, server_id: str, seconds: float) -> Row:
    """Its host key is read from its console, so no private key is in user data and none is taken on trust."""
    api, place, log = job.api, f"/servers/{server_id}", [""]

    def ready() -> Row | None:
        row: Row = api.call("compute", "GET", place)["server"]
        known = "tigon_host_key" in row["metadata"]
        if known and row["status"] != "SHUTOFF":
            return row
        if row["status"] == "ERROR":
            api.call("compute", "DELETE", place)  # it never ran, and would count against the quota
            raise CloudError(Cause.REFUSED, f"The cloud could not create {name}: {row.get('fault', {}).get('message')}")
        log[0] = nodes.console(api, server_id) if row["status"] == "ACTIVE" else ""
        if _FAILED in log[0]:
            raise CloudError(Cause.REFUSED, f"{name} could not be set up. Delete the server to try again.")
        if key := _HOST_KEY.search(log[0]):
            api.call("compute", "PUT", f"{place}/metadata/tigon_host_key", {"meta": {"tigon_host_key": key[1]}})
        return None

    try:
        return wait(f"{name} to boot", seconds, ready)
    except CloudError:
        job.notes += ["\n".join([f"{name}'s console ends:", *log[0].splitlines()[-25:]])] if log[0] else []
        raise


def _publish(job: Job, server: Mapping[str, Any], placing: Mapping[str, Any]) -> None:
    name, port = server["name"], next(iter(network.ours(job, "port", name=server["name"])), None)
    have = network.ours(job, "floatingip", port_id=port["id"]) if port and network.routes(job.api) else []
    if not server.get("public"):
        for address in have:
            network.delete(job, "floatingip", address)
    elif not have and port and job.change(f"+ floating address for {name}"):
        if not (outside := network.external(job.api, placing["external_network"])):
            raise CloudError(Cause.REFUSED, f"{name} is to be public, and the cloud has no external network.")
        network.create(job, "floatingip", floating_network_id=outside["id"], port_id=port["id"])


def prune(job: Job, staying: Collection[str]) -> None:
    """Volumes stay, and so does a server that holds a cluster's state."""
    for name, row in hosts(job).items():
        if name in staying:
            continue
        if row["metadata"].get("tigon_keeps_state") == "True":
            job.notes.append(f"{name} has left the inventory, and holds the cluster's state. Delete it by hand.")
        else:
            delete(job, [row])
            for port in network.ours(job, "port", name=name):
                release(job, port)


def release(job: Job, port: Row) -> None:
    for address in network.ours(job, "floatingip", port_id=port["id"]) if network.routes(job.api) else ():
        network.delete(job, "floatingip", address)
    network.delete(job, "port", port)


def delete(job: Job, rows: Sequence[Row]) -> None:
    doomed = {row["id"] for row in rows if job.change(f"- server {row['name']}")}

    def gone() -> bool:
        """A delete can fail after it was accepted, and is then asked for again."""
        left = [row for row in ours(job, job.owner) if row["id"] in doomed]
        places = [f"/servers/{row['id']}" for row in left if row.get("OS-EXT-STS:task_state") != "deleting"]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(lambda place: job.api.call("compute", "DELETE", place, allow=[404, 409]), places))
        return not left

    if doomed:
        wait("the servers to go", 900, gone)
