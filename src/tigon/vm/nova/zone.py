"""Waits until the cloud knows this host, and puts it into the cluster's availability zone."""

import json
import time
from pathlib import Path
from typing import Any

import openstack
from keystoneauth1.exceptions import ClientException, Unauthorized

from tigon.base.errors import Failed

from .settings import Settings

CREDENTIALS = Path("/etc/tigon/nova/credentials.json")
IDENTITY = Path("/var/lib/nova/compute_id")
_SECONDS = 400


def join(settings: Settings) -> None:
    cloud = openstack.connect(load_yaml_config=False, load_envvars=False, **json.loads(CREDENTIALS.read_text()))
    deadline = time.monotonic() + _SECONDS
    while True:
        try:
            if not (obstacle := _try(cloud.compute, settings) or _mirror(cloud, settings)):
                return
        except (Unauthorized, openstack.exceptions.ForbiddenException) as error:
            raise Failed(f"OpenStack refuses the user of cluster_nova, who needs the role admin: {error}") from None
        except (ClientException, openstack.exceptions.SDKException) as error:
            obstacle = str(error)
        if time.monotonic() > deadline:
            raise Failed(obstacle)
        time.sleep(2)


def _try(compute: Any, settings: Settings) -> str | None:
    if not any(each.state == "up" for each in compute.services(host=settings.node, binary="nova-compute")):
        return f"Nova has not heard from {settings.node}. See: journalctl -u tigon-nova-compute"
    zone = compute.find_aggregate(settings.zone) or compute.create_aggregate(
        name=settings.zone, availability_zone=settings.zone
    )
    if settings.node not in (zone.hosts or ()):
        try:
            compute.add_host_to_aggregate(zone, settings.node)
        except openstack.exceptions.NotFoundException:
            return f"{settings.node} is in no cell yet. In the cloud, run: nova-manage cell_v2 discover_hosts"
    return None


def _mirror(cloud: Any, settings: Settings) -> str | None:
    """The scheduler asks Placement for a zone's hosts. Nova tells it once, and only if the host is there by then."""
    zone = cloud.compute.find_aggregate(settings.zone, ignore_missing=False).uuid
    place = f"/resource_providers/{IDENTITY.read_text().strip()}/aggregates"
    if (answer := cloud.placement.get(place, microversion="1.19")).ok:
        if zone in (now := answer.json())["aggregates"]:
            return None
        answer = cloud.placement.put(place, json=now | {"aggregates": [*now["aggregates"], zone]}, microversion="1.19")
    return None if answer.ok else f"Placement answers {answer.status_code} for {settings.node}: {answer.text[:300]}"
