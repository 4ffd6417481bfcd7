"""Nova's libvirt driver, with a Slurm job around each of its methods that starts a guest."""

import contextlib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from nova import exception, objects
from nova.compute import power_state, task_states
from nova.virt.libvirt import driver

from tigon.base.errors import Failed
from tigon.site.overhead import SLURM_TRAIT
from tigon.slurm import server_jobs

from ..service import Line
from . import offer, settings

_DOMAIN = "tigon_owner_domain"  # in a server's system metadata, which no user can set


def _described(context: Any, instance: Any) -> dict[str, Any]:
    known = instance.system_metadata
    if _DOMAIN not in known and context.user_id == instance.user_id:
        known[_DOMAIN] = context.user_domain_id
        instance.save()
    if _DOMAIN not in known:
        raise Failed("only its owner can first start it on the cluster")
    if instance.numa_topology:
        raise Failed(
            "its flavour or image asks for pinning, NUMA nodes or huge pages, but here Slurm chooses the cores"
        )
    return {
        "id": instance.uuid,
        "name": instance.display_name or "",
        "user": known["owner_user_name"],
        "domain": known[_DOMAIN],
        "project": known["owner_project_name"],
        "cpus": instance.flavor.vcpus,
        "memory": instance.flavor.memory_mb,
        "time": instance.metadata.get(settings.TIME_KEY),
    }


def _await_job(line: Line, context: Any, instance: Any) -> None:
    line.send(verb="book", **_described(context, instance))
    while (answer := line.receive()) and "waiting" in answer:
        if objects.Instance.get_by_uuid(context, instance.uuid, expected_attrs=[]).task_state == task_states.DELETING:
            raise exception.InstanceNotFound(instance_id=instance.uuid)
    if not answer or "error" in answer:
        raise Failed(answer["error"] if answer else "the service that asks Slurm ended without an answer")


@contextlib.contextmanager
def _job(context: Any, instance: Any, building: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        try:
            line = Line.to(settings.SOCKET)
            stack.enter_context(line.connection)
            _await_job(line, context, instance)
        except Failed as error:
            if building:  # on any other error, Nova would wait again on the next host, and then lose the reason
                raise exception.BuildAbortException(instance_uuid=instance.uuid, reason=str(error)) from None
            raise exception.InstancePowerOnFailure(reason=str(error)) from None
        yield


def _within_a_job(name: str) -> Any:
    plain = getattr(driver.LibvirtDriver, name)

    @functools.wraps(plain)
    def method(*arguments: Any, **named: Any) -> Any:
        given = inspect.signature(plain).bind(*arguments, **named).arguments
        # A snapshot may stop a guest for a moment. It never starts one that was off.
        idle = name == "snapshot" and given["instance"].power_state not in (power_state.RUNNING, power_state.PAUSED)
        if idle or not given.get("power_on", True):
            return plain(*arguments, **named)
        with _job(given["context"], given["instance"], building=name == "spawn"):
            return plain(*arguments, **named)

    return method


class Driver(driver.LibvirtDriver):
    spawn = _within_a_job("spawn")
    power_on = _within_a_job("power_on")
    reboot = _within_a_job("reboot")
    resume = _within_a_job("resume")
    rescue = _within_a_job("rescue")
    unrescue = _within_a_job("unrescue")
    snapshot = _within_a_job("snapshot")
    finish_migration = _within_a_job("finish_migration")
    finish_revert_migration = _within_a_job("finish_revert_migration")

    def check_can_live_migrate_destination(self, *_: Any, **__: Any) -> None:
        raise exception.MigrationPreCheckError(reason="A running server cannot move into a Slurm job.")

    def update_provider_tree(self, provider_tree: Any, nodename: str, allocations: Any = None) -> None:
        super().update_provider_tree(provider_tree, nodename, allocations)
        own, stock = settings.load(), provider_tree.data(nodename).inventory
        for kind, changes in offer.offer(own, server_jobs.rooms(own.nodes)).items():
            stock[kind] |= changes
        provider_tree.update_inventory(nodename, stock)
        provider_tree.add_traits(nodename, SLURM_TRAIT)
