"""Whether an inventory's hosts are a lab's just now. A lab has secrets and facts of its own."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.inventory.clouds import Access, real_access
from tigon.inventory.folders import lab_folder
from tigon.inventory.source import Source
from tigon.inventory.store import Store
from tigon.site.plan.lab_network import PORTS
from tigon.site.schema.nova import Nova

from . import cloud, openstack
from .control import GOOGLE_KEY, cloud_secrets
from .layout import OPENSTACK, Lab, cloud_kinds, find, lab_id
from .processes import running


def context(
    source: Source,
    read_text: Callable[[Path], str] = Store.read_text,
    seal: Callable[[str, str | None], str] | None = None,
) -> tuple[Store, int | None]:
    """Where this inventory's state is kept, and in a lab the CPUs that its hosts really have."""
    name = source.cluster.site.name
    if (lab_folder(source.folder) / "ssh_config").exists():
        cpus = len(os.sched_getaffinity(0))
        return Store(lab_folder(source.folder) / name, read_text, seal), min(
            cpus, 2
        ) if source.cluster.site.lab.virtual else cpus
    return Store(source.folder / ".tigon" / name, read_text, seal), None


def cloud_access(source: Source, name: str) -> Access | None:
    """While a lab is up, its clouds take the place of the inventory's."""
    if not (lab := lab_for_run(source)):
        return real_access(source.cluster, name)
    kind = cloud_kinds(source.cluster)[name]
    if not (kind in lab.sellers or {"lab": lab.has_cloud, "openstack": OPENSTACK in lab.hosts}.get(kind)):
        raise Failed(f"The lab has no cloud for {name}. Run: tigon lab up")
    secrets = cloud_secrets(source.folder)
    if kind in lab.sellers:
        ends = f"http://127.0.0.1:{lab.ports[kind]}", f"http://{cloud.address(lab)}:{PORTS[kind]}"
        ours, controllers = (_seller_key(source, kind, secrets["token"], each) for each in ends)
        return Access(kind, cloud.NETWORK, lab.networks[0], ours, controllers)
    if kind == "lab":
        outside, inside = f"127.0.0.1:{lab.ports['cloud']}", f"{cloud.address(lab)}:{cloud.PORT}"
        return Access(
            kind,
            "lab",
            lab.networks[0],
            {"address": outside, "token": secrets["token"]},
            {"address": inside, "token": secrets["token"]},
        )
    admin = (
        openstack.credentials(lab, secrets, inside=False, admin=True)
        if source.cluster.site.clouds[name].admin
        else None
    )
    ours, controllers = (openstack.credentials(lab, secrets, inside) for inside in (False, True))
    return Access(kind, openstack.NETWORK, None, ours, controllers, admin)


def _seller_key(source: Source, kind: str, token: str, endpoint: str) -> dict[str, Any]:
    """The stand-ins check no signature. They know the lab's token by the key's name."""
    if kind == "aws":
        return {"id": token, "secret": "unchecked", "endpoint": endpoint}
    key = {"project_id": "laboratory", "client_email": f"{token}@lab.test", "token_uri": f"{endpoint}/token"}
    return {"key": key | {"private_key": (lab_folder(source.folder) / GOOGLE_KEY).read_text()}, "endpoint": endpoint}


def nova(source: Source) -> Nova | None:
    """While a lab is up, its hypervisors join its own OpenStack."""
    if not (wanted := source.cluster.site.nova) or not (lab := lab_for_run(source)):
        return wanted
    if OPENSTACK not in lab.hosts:
        raise Failed("The lab has no OpenStack for cluster_nova. Run: tigon lab up")
    return openstack.standing_in(lab, cloud_secrets(source.folder), wanted)


def lab_for_run(source: Source) -> Lab | None:
    """The lab that a run goes to, or None if it goes to real hosts."""
    lab, claimed = find(lab_id(source.folder)), (lab_folder(source.folder) / "ssh_config").exists()
    if not claimed and source.cluster.site.lab.only:
        raise Failed("This inventory's hosts exist only in a lab, and it is down. Run: tigon lab up")
    if claimed and not (lab and any(running(lab, f"host{host.number}") for host in lab.hosts.values())):
        raise Failed("This inventory's lab has stopped. Run `tigon lab up` to go on, or `tigon lab down` to end it.")
    return lab if claimed else None
