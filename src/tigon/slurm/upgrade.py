"""Slurm's packages on one host, and the daemons that still run a former one."""

import os
import re
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tigon.base.files import write
from tigon.base.programs import attempt, run
from tigon.host import packages, services
from tigon.host.work import Work

_SOURCE = "slurm-wlm"
_CONVERSION_SECONDS = 86_400  # a new release converts the database's tables before it answers
# On port 6819. Its host may have no slurm.conf, which sacctmgr needs.
_LISTENS = ["grep", "--quiet", ":1AA3 00000000:0000 0A", "/proc/net/tcp"]
_RELOAD = ["/usr/local/libexec/tigon/reload-daemon"]


def installed() -> dict[str, str]:
    """Each package's version."""
    form = "${db:Status-Status} ${source:Package} ${Package} ${Version}\n"
    rows = (line.split() for line in run(["dpkg-query", "--show", f"--showformat={form}"]).splitlines())
    return {row[2]: row[3] for row in rows if row[0] != "config-files" and row[1:2] == [_SOURCE] and row[3:]}


def release(version: str) -> str:
    """24.11 for 1:24.11.5-4."""
    return found[1] if (found := re.match(r"(?:\d+[:_]3a|\d+:)?(\d+\.\d+)", version)) else version


def _offered(archive: str | None) -> str | None:
    """The version of slurmd that would be installed."""
    if archive:
        with tarfile.open(archive) as tar:
            return next((name.split("_", 1)[1] for name in tar.getnames() if name.startswith("slurmd_")), None)
    run(["apt-get", "--quiet", "update"])
    return found[1] if (found := re.search(r"Candidate: (\d\S+)", run(["apt-cache", "policy", "slurmd"]))) else None


def install(archive: str | None, sources: Iterable[Sequence[str]], work: Work) -> str:
    """From an archive that the control host sent, or for None from the host's own sources. Says why it did not."""
    if archive == "":
        return ""
    for path, content in sources:
        write(Path(path), bytes.fromhex(content), 0o644)
    before, offered = installed(), _offered(archive)
    has_jobs = attempt(["pgrep", "--full", r"^slurmstepd: \[[0-9]"])[0]
    if has_jobs and offered and release(offered) != release(before["slurmd"]):
        return f"stays on Slurm {release(before['slurmd'])} while it has jobs. Drain it, and run this again."
    packages.install(list(before), (), archive)
    work.changes += [f"install {name} {new}" for name, new in installed().items() if before.get(name) != new]
    return ""


def restart(units: Iterable[str], work: Work) -> None:
    """A node's daemon starts its new program on its own sockets, so that no job or command is turned away."""
    for unit in units:
        process = run(["systemctl", "show", "--value", "--property=MainPID", unit]).strip()
        if process == "0" or not str(Path(f"/proc/{process}/exe").readlink()).endswith(" (deleted)"):
            continue
        work.change(f"restart {unit}")
        if unit == "slurmdbd":
            ready = {"name": unit, "ready": _LISTENS, "seconds": _CONVERSION_SECONDS}
            services.bring_up(ready, "restart", ["systemctl", "restart", unit])
        else:
            command = ["systemctl", "restart", unit] if unit == "slurmctld" else [*_RELOAD, unit]
            services.bring_up({"name": unit, "ready": ["scontrol", "show", "partitions"]}, "restart", command)


def look() -> dict[str, Any]:
    """What the control host needs, to fetch this host's packages."""
    status = packages.DPKG_STATUS.read_text()
    return {"packages": list(installed()), "dpkg_status": status, "machine": os.uname().machine}


def take_up(archive: str | None, sources: Sequence[Sequence[str]], daemons: Sequence[str]) -> dict[str, Any]:
    work = Work(check=False)
    waits = install(archive, sources, work)
    restart(daemons, work)
    return {"changes": work.changes, "waits": waits}
