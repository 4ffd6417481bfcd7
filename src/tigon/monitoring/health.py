"""Slurm's HealthCheckProgram. It drains this node while a check fails, and undoes its own drain.

With --show it only prints what is wrong. With --gate it fails if the node is sick and its cloud can replace it.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.files import locked
from tigon.base.programs import attempt, use_system_programs
from tigon.slurm import jobs, nodes
from tigon.slurm.commands import SlurmError
from tigon.slurm.nodes import HEALTH

# Slurm before 25.05 can also say this of a job that did end (its ticket 22864). Later ones add the job to the words.
UNKILLED = "Kill task failed"
_RELAUNCHED = "Duplicate jobid"  # after a slurmctld that was killed has sent a job a second time
SECONDS = 15  # for all the checks, which run together. Slurm allows 60.
_FOLDERS = ("/", "/var/lib/slurm", "/var/local/tmp")


def _run(command: Sequence[str]) -> tuple[bool, str]:
    return attempt(command, timeout=SECONDS)


def mount(root: Path, path: str) -> str:
    if path not in {line.split()[4] for line in (root / "proc/self/mountinfo").read_text().splitlines()}:
        return f"{path} is not mounted"
    os.statvfs(root / path.lstrip("/"))
    return ""


def memory(root: Path, promised: int) -> str:
    found = re.search(r"MemTotal: *(\d+)", (root / "proc/meminfo").read_text())
    has = int(found[1]) // 1024 if found else 0
    return f"it has {has} MiB of memory, and jobs are promised {promised}" if has < promised else ""


def disk(root: Path, least: int) -> str:
    for path in (path for path in _FOLDERS if (root / path.lstrip("/")).exists()):
        status = os.statvfs(root / path.lstrip("/"))
        if status.f_flag & os.ST_RDONLY:
            return f"{path} is read-only"
        if status.f_bavail * status.f_frsize < least * 2**20 or (status.f_files and not status.f_favail):
            return f"{path} has less than {least} MiB free, or no inode"
    return ""


def gpus(root: Path, files: Sequence[str]) -> str:
    """A GPU that has fallen off the bus keeps its device, so the driver is asked too. One in a VM counts."""
    cards = [file for file in files if re.fullmatch(r"/dev/nvidia\d+", file)]
    found = sum((root / file.lstrip("/")).exists() for file in cards)
    if shutil.which("nvidia-smi"):
        found = len(re.findall(r"^GPU \d+: .*UUID", _run(["nvidia-smi", "--list-gpus"])[1], re.MULTILINE))
        for device in root.glob("sys/bus/pci/drivers/vfio-pci/*:*"):
            found += (device / "class").read_text().startswith("0x03")
    return f"it has {found} of its {len(cards)} GPUs" if found < len(cards) else ""


def clock(root: Path, most: int) -> str:
    answered, shown = _run(["chronyc", "-c", "tracking"])
    offset = abs(float(shown.split(",")[4])) if answered else 0
    return f"its clock is more than {most} s off" if offset > most else ""


def rdma(root: Path, wanted: bool) -> str:
    states = [path.read_text() for path in root.glob("sys/class/infiniband/*/ports/*/state")]
    return "" if any("ACTIVE" in state for state in states) else "no RDMA link is up"


def own_script(root: Path, path: str) -> str:
    passed, output = _run([path])
    return "" if passed else [f"{Path(path).name} failed", *output.strip().splitlines()][-1]


def _checks(root: Path, wanted: Mapping[str, Any]) -> Iterator[tuple[str, Callable[[Path, Any], str], Any]]:
    yield from ((path, mount, path) for path in wanted.get("mounts", ()))
    for check in (memory, disk, gpus, clock, rdma):
        if check.__name__ in wanted:
            yield f"the check of its {check.__name__}", check, wanted[check.__name__]
    yield from ((path.name, own_script, str(path)) for path in sorted(root.glob("usr/local/libexec/tigon/health.d/*")))


def faults(wanted: Mapping[str, Any], root: Path = Path("/"), seconds: float = SECONDS) -> list[str]:
    """Each check has a thread, since a dead server or device hangs whatever touches it."""
    checks = list(_checks(root, wanted))
    found = {name: f"{name} does not answer" for name, _, _ in checks}
    done = threading.Barrier(len(checks) + 1)

    def one(name: str, check: Callable[[Path, Any], str], value: Any) -> None:
        try:
            found[name] = check(root, value)
        except (OSError, ValueError, IndexError) as error:
            found[name] = f"{name}: {getattr(error, 'strerror', error)}"
        with contextlib.suppress(threading.BrokenBarrierError):
            done.wait()

    for each in checks:
        threading.Thread(target=one, args=each, daemon=True).start()
    with contextlib.suppress(threading.BrokenBarrierError):
        done.wait(seconds)
    return list(filter(None, found.values()))


def nothing_left(node: str, root: Path = Path("/")) -> bool:
    """Of the jobs that have ended. Slurm cannot remove the cgroup of one that still has a process."""
    folders = (name for _, names, _ in os.walk(root / "sys/fs/cgroup") for name in names)
    present = {name.removeprefix("job_") for name in folders if re.fullmatch(r"job_\d+", name)}
    try:
        running = jobs.read(f"--nodelist={node}", "--states=running,suspended", timeout=SECONDS)
    except SlurmError:
        return False
    return present <= {job.number for job in running}


def update(node: nodes.Node, found: Sequence[str], clean: Callable[[], bool] = lambda: False) -> list[str]:
    """What to tell Slurm, from what it says of this node and what the checks have found."""
    flags, reason = node.flags, node.reason
    if not found:
        over = "DRAIN" in flags and (reason.startswith(HEALTH) or (reason in (UNKILLED, _RELAUNCHED) and clean()))
        return ["state=undrain"] if over else []
    words = HEALTH + " ".join(re.sub(r'[^ -~]|["\[\]\\]', " ", "; ".join(found)).split())[:200].strip()
    # Slurm returns a node that was only silent as soon as it registers.
    silent = "DRAIN" not in flags and reason.startswith(("Not responding", "Node unexpectedly"))
    free = not flags & {"DRAIN", "DOWN", "FAIL"} or silent or reason.startswith(HEALTH)
    return ["state=drain", f"reason={words}"] if free and reason != words else []


def _tell_slurm(given: Mapping[str, Any]) -> None:
    name, found = os.environ.get("SLURMD_NODENAME") or os.uname().nodename, faults(given["checks"])
    with contextlib.suppress(SlurmError):
        for node in nodes.read([name], timeout=SECONDS).values():
            if words := update(node, found, lambda: not given["replaceable"] and nothing_left(name)):
                _run(["scontrol", "update", f"nodename={name}", *words])


def main() -> int:
    given = json.loads(Path("/etc/tigon/health.json").read_text())
    if sys.argv[1:] == ["--gate"] and not given["replaceable"]:
        return 0
    if sys.argv[1:]:
        print(*(found := faults(given["checks"])), sep="\n", flush=True)
        return int(bool(found))
    use_system_programs()
    first = not (mark := Path("/run/tigon-health")).exists()
    try:
        with locked(mark, wait=False):
            # A cloud node has just passed its gate, and a job is waiting for it.
            if not (first and given["replaceable"]):
                _tell_slurm(given)
    except BlockingIOError:
        return 0  # the last check still hangs, and has said so
    return subprocess.run([given["then"]]).returncode if given["then"] else 0


if __name__ == "__main__":
    os._exit(main())  # without waiting for a thread that hangs
