"""A cluster keeps its name. Its keys, Slurm's state, the accounting and all that it owns in a cloud go by it."""

import contextlib

from tigon.base.errors import Failed
from tigon.base.problems import BadInput, some
from tigon.clouds.kinds import connect
from tigon.clouds.protocol import CloudError
from tigon.inventory import clouds as cloud_settings
from tigon.inventory.folders import servers_folder
from tigon.inventory.store import Store
from tigon.site.cluster import Cluster
from tigon.site.schema.hardware import Observed

from . import clouds, run


def _renamed(new: str, old: str, witness: str, other_way: str) -> Failed:
    return Failed(
        f'cluster_name is "{new}", but {witness} the cluster "{old}". A cluster cannot be renamed, and nothing was '
        f"changed. Put back `cluster_name: {old}`. {other_way}"
    )


def _is_same(cluster: Cluster, host: str, seen: Observed) -> bool:
    """Two inventories in one folder may give two controllers one name."""
    return host in cluster.controllers and cluster.inventory.addresses.get(host, seen.address) == seen.address


def check_store(cluster: Cluster, store: Store) -> None:
    """Before any host or cloud is asked: has this inventory built its controller under another name?"""
    if not store.hosts().keys().isdisjoint(cluster.controllers):
        return
    for path in sorted(store.folder.parent.glob("*/hosts.json")):
        with contextlib.suppress(BadInput):  # another cluster's file, which may be in another Vault
            if any(_is_same(cluster, host, seen) for host, seen in Store(path.parent).hosts().items()):
                other_way = f"If that cluster is gone for good, and this is a new one, move {path.parent} elsewhere."
                raise _renamed(cluster.site.name, path.parent.name, "this inventory has built", other_way)


def is_server(cluster: Cluster, host: str) -> bool:
    return any(host in cloud.servers for cloud in cluster.site.clouds.values())


def can_ask(host: str) -> bool:
    """A server that no run has found yet has no address."""
    source = run.source()
    reached = (clouds.access(name) for name, cloud in source.cluster.site.clouds.items() if host in cloud.servers)
    if not any(access and access.kind != "lab" for access in reached):
        return True
    listed = servers_folder(source.folder, in_lab=bool(run.get("run", "lab"))) / "hosts"
    return listed.exists() and host in listed.read_text().split()


def check_controller(cluster: Cluster, host: str, held: str) -> None:
    if held and held != cluster.site.name.lower():
        other_way = (
            "For a new cluster on these hosts, run playbooks/destroy.yml under the old name, and reinstall them."
        )
        raise _renamed(cluster.site.name, held, f"{host} is the controller of", other_way)


def check_namesakes(cluster: Cluster) -> None:
    """For a new controller. Its reconciler would delete the nodes of another cluster that has the same name."""
    for name, survey in clouds.surveys().items():
        if not (access := clouds.access(name)) or not cluster.pools_in(name):
            continue
        try:
            servers = connect(cloud_settings.settings(cluster, name, access, survey)).servers()
        except CloudError:
            continue  # the steps that need the cloud say so
        if nodes := sorted(server.node for server in servers):
            raise Failed(
                f'The cloud {name} runs {some(nodes)} for a cluster named "{cluster.site.name}", and this controller '
                "has never run one. Nothing was changed. If that is another cluster, choose another cluster_name. "
                "If it is this one, and its controller was lost, run playbooks/restore.yml, or delete those servers."
            )
