"""Waits until the cloud knows this host, and puts it into the cluster's availability zone."""

import json
import time
from pathlib import Path
from typing import Any

import openstack
from keystoneauth1.exceptions import ClientException, Unauthorized

from tigon.programs import Failed

from .settings import Settings

CREDENTIALS = Path("/etc/tigon/nova/credentials.json")
_SECONDS = 400


def join(settings: Settings) -> None:
    cloud = openstack.connect(load_yaml_config=False, load_envvars=False, **json.loads(CREDENTIALS.read_text()))
    deadline = time.monotonic() + _SECONDS
    while True:
        try:
            if not (obstacle := _try(cloud.compute, settings)):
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
