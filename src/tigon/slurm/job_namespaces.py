"""Turns Slurm's private /tmp on under running jobs.

With job_container/tmpfs, each step joins a mount namespace that was made when its job began. A job that began without
the plugin has none, so its next `srun` would fail. Each such job is given one, in which nothing is private.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.programs import Outcome

from . import nodes, pair

SCRIPT = "tigon-job-namespaces"
# A second one, from a run that is tried again, does no harm.
_START = ["systemd-run", "--quiet", "--collect", "--expand-environment=no", f"--description={SCRIPT}"]
_OFF = {"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}


def begin(before: Mapping[str, str], after: Mapping[str, str]) -> bool:
    """Whether a cluster that has run without the plugin is about to get it."""
    had, gets = ("JobContainerType=job_container/tmpfs" in each.get("slurm.conf", "") for each in (before, after))
    return bool(before) and gets and not had


def provide(bundle: Mapping[str, str]) -> None:
    """On idle nodes too, since a job may start on one before the new configuration reaches it."""
    present = nodes.read().values() if pair.running() else ()
    running = [node for node in present if _OFF.isdisjoint(node.flags)]

    def start(node: nodes.Node) -> Outcome:
        remote = ssh.Remote(node.address, ssh.ed25519(node.host_key) if node.host_key else ())
        return remote.capture([*_START, "sh", "-c", bundle[SCRIPT], SCRIPT, node.name], timeout=120)

    with ThreadPoolExecutor(64) as threads:
        missed = [
            f"{node.name}: {ssh.complaint(done)}"
            for node, done in zip(running, threads.map(start, running), strict=True)
            if not done.ok and {"ALLOCATED", "MIXED"} & node.flags
        ]
    if missed:
        why = "These nodes have jobs and do not answer, so Slurm is left as it is. Mend them, or let the jobs end:"
        raise Failed("\n".join([why, *missed]))
