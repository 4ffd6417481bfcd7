"""Turns Slurm's private /tmp on under running jobs.

With job_container/tmpfs, each step joins a mount namespace that was made when its job began. A job that began without
the plugin has none, so its next `srun` would fail. Each such job is given one, in which nothing is private.
"""

import shlex
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from ..host.work import Failure, attempt
from . import live, pair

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
    nodes = live.nodes() if pair.running() else {}
    nodes = {name: node for name, node in nodes.items() if _OFF.isdisjoint(node["flags"])}
    with tempfile.NamedTemporaryFile("w") as known, ThreadPoolExecutor(64) as threads:
        known.writelines(f"{n['address']} ssh-ed25519 {n['host_key']}\n" for n in nodes.values() if n["host_key"])
        known.flush()
        ssh = ["ssh", "-F/dev/null", "-i/etc/tigon/secrets/admin_key", "-oBatchMode=yes", "-oConnectTimeout=20"]
        ssh += ["-oStrictHostKeyChecking=yes", f"-oUserKnownHostsFile={known.name}"]

        def start(name: str) -> tuple[bool, str]:
            program = shlex.join([*_START, "sh", "-c", bundle[SCRIPT], SCRIPT, name])
            return attempt([*ssh, f"root@{nodes[name]['address']}", program], timeout=120)

        missed = [
            f"{name}: {' '.join(words.split())[-200:]}"
            for name, (done, words) in zip(nodes, threads.map(start, nodes), strict=True)
            if not done and {"ALLOCATED", "MIXED"} & set(nodes[name]["flags"])
        ]
    if missed:
        why = "These nodes have jobs and do not answer, so Slurm is left as it is. Mend them, or let the jobs end:"
        raise Failure("\n".join([why, *missed]))
