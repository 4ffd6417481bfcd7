"""The audit's service: it reports what AIDE finds while a VM runs, and scans the disk once the VM has ended."""

import contextlib
import json
import pwd
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import locked
from tigon.base.problems import BadInput
from tigon.base.programs import attempt, shell_script
from tigon.host.disks import header

from . import disks, launch, qemu, settings
from .link import printable
from .service import Line
from .shape import Placement, Shape

STATE = Path("/var/lib/tigon-audit")
LOG = Path("/var/log/tigon-audit/findings.log")
ALERT = Path("/usr/local/libexec/tigon/vm-alert")
_WAITING = 64  # each holds a disk
_SCANNER = Placement(Shape([1], 1, [512]), [], [0])

_SCAN = shell_script(__package__, "scan.sh")


def serve(line: Line, request: dict[str, Any]) -> None:
    known, peer = settings.load(), line.peer()
    node = known.hypervisor
    if not node.audit or peer.job is None:
        raise BadInput("The audit is off, or this is no job.")
    about = {"node": node.node, "job": peer.job, "user": pwd.getpwuid(peer.uid).pw_name}
    about["image"] = printable(str(request["image"]))[:64]

    def report(check: str, finding: str) -> None:
        _report(about | {"check": check, "finding": printable(finding)[:8000]})

    line.send(begun=True)
    for _ in range(1000):
        if not (heard := line.receive()):
            break
        report("aide", str(heard["finding"]))
    while line.receive():
        pass
    try:
        with _turn():
            found = _scan(line.descriptors, request["formats"], disks.find(node.audit["scanner"], known), node)
    except (Failed, OSError, ValueError) as error:
        found = f"The disk was not scanned: {error}"
    if found:
        report("rootkit", found)
    else:
        print(f"job {about['job']} of {about['user']}: the scan of its disk found nothing", file=sys.stderr)


def _report(finding: dict[str, Any]) -> None:
    text = json.dumps({"version": 1, "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"), **finding})
    with LOG.open("a") as log:
        log.write(text + "\n")
    words = " ".join(finding["finding"].split())
    print(f"<4>job {finding['job']} of {finding['user']}: {words}", file=sys.stderr, flush=True)
    if ALERT.exists():
        env = {f"TIGON_{name.upper()}": str(value) for name, value in finding.items()}
        told, output = attempt([ALERT], stdin=text + "\n", env=env, inherit=False, timeout=120)
        print(output if told else f"<3>The alert command failed: {output}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _turn() -> Iterator[None]:
    """One scan at a time, since Slurm has not set anything aside for it."""
    for number in range(_WAITING):
        with contextlib.ExitStack() as held:
            try:
                held.enter_context(locked(STATE / f"waiting{number}", wait=False))
            except BlockingIOError:
                continue
            with locked(STATE / "turn"):
                yield
                return
    raise Failed(f"{_WAITING} others are waiting")


def _scan(descriptors: Sequence[int], formats: Sequence[str], scanner: disks.Image, node: settings.Hypervisor) -> str:
    """Only the throw-away VM's kernel mounts the disk. That VM has no network, and sees an empty folder."""
    size = max(header(descriptor).size for descriptor in descriptors)
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as ending:
        (empty := (folder := Path(name)) / "empty").mkdir()
        order = launch.Order(scanner, _SCANNER, folder, [str(empty)] * (len(node.shares) + 1))
        machine = launch.clone(order, node, "closed", descriptors)
        if not machine:
            raise Failed(f"{scanner.name} cannot be cloned")
        ending.callback(machine.close)
        machine.restore([], Path(machine.backing.template or "", "state"))
        # Added only now, or the VM might have booted from it. The blank layer takes the replay of its journal.
        disks.blank(folder / "scanned", size)
        layers = [qemu.Layer(str(folder / "scanned"))]
        for index, kind in zip(range(len(descriptors)), formats, strict=True):
            layers.append(qemu.Layer(f"/dev/fdset/{index}", "qcow2" if kind == "qcow2" else "raw"))
        machine.monitor("blockdev-add", qemu.disk(layers) | {"node-name": "scanned"})
        machine.monitor(
            "device_add", {"driver": "virtio-blk-pci", "bus": "spare", "drive": "scanned", "serial": "scanned"}
        )
        status, output = machine.link.run(_SCAN)
    if status:
        raise Failed(output)
    return output.replace("/mnt/", "/")
