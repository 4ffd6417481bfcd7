"""An image is booted once for each size, and kept with its memory. The service does that, and jobs only ask."""

import contextlib
import fcntl
import hashlib
import json
import os
import pwd
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput

from . import aide, cache, disks, qemu, settings
from .machine import Machine
from .service import Line
from .shape import Shape

_CODE = ("qemu.py", "seed.py", "aide.py", "templates.py", "guest/*.py", "aide.sh", "start-agent.sh")

# sshd has the template's key in memory. And what nearly every job reads first need not come from the disk.
_LAST_STEPS = "for unit in ssh sshd; do systemctl stop $unit; done; bash -c id; ls /etc/ssh /etc/sudoers.d; sync"


def image_entry(image_id: str) -> Path:
    return cache.FOLDER / image_id


def entry(image_id: str, design: qemu.Design, node: settings.Hypervisor) -> Path:
    """Its name stands for all that a clone must share with it. With KVM that is this boot's processor too."""
    files = [Path(qemu.PROGRAM), image_entry(image_id) / "image"]
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    watched = node.audit and node.audit["paths"]
    digest = hashlib.sha256(json.dumps([design, stamps, node.disk, watched]).encode())
    if not design.emulated:
        digest.update(Path("/proc/sys/kernel/random/boot_id").read_bytes())
    for path in (path for pattern in _CODE for path in sorted(Path(__file__).parent.glob(pattern))):
        digest.update(path.read_bytes())
    return cache.FOLDER / f"{image_id}-{design.shape.vcpus}x{sum(design.shape.ram)}-{digest.hexdigest()[:12]}"


def obtain(image: disks.Image, design: qemu.Design | None, node: settings.Hypervisor) -> Path:
    """The template of that design, or with none the image itself."""
    assert image.id

    def held() -> Path | None:
        if not cache.hold(image_entry(image.id or "")):
            return None
        wanted = entry(image.id or "", design, node) if design else image_entry(image.id or "")
        return wanted if cache.hold(wanted) else None

    if found := held():
        return found
    line = Line.to(settings.SOCKETS / "templates")
    with line.connection:  # the service holds both until this closes
        line.ask(image=image.name, shape=design and design.shape)
        if found := held():
            return found
    raise Failed(f"the image {image.name} changed meanwhile")


def design_for(shape: Shape, node: settings.Hypervisor) -> qemu.Design:
    """The last share is the job's own folder. A guest's firmware is noted in its template."""
    return qemu.Design(shape, node.emulated(), "9p", len(node.shares) + 1)


def serve(line: Line, request: dict[str, Any]) -> None:
    known = settings.load()
    node, image = known.hypervisor, known.images[request["image"]]
    peer = line.peer()
    if peer.job is None and peer.uid != pwd.getpwnam("tigon-audit").pw_uid:
        raise BadInput("Templates are booted only for jobs.")
    # The job waits meanwhile, so the work is done on its cores, and ends with it.
    os.sched_setaffinity(0, os.sched_getaffinity(peer.pid))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    watcher = threading.Thread(target=_end_with, args=(line,), daemon=True)
    watcher.start()
    needed = {stored := image_entry(image["id"])}

    def make_room(size: int) -> None:
        if size > node.cache * 2**20:
            raise Failed(f"the image has {size // 2**20} MiB, and the pool's vm.cache is {node.cache} MiB")
        cache.trim(cache.FOLDER, node.cache * 2**20 - size, needed)

    def fetch(draft: Path) -> None:
        from . import depot

        line.send(say=f"fetching the image {request['image']} to {node.node}")
        depot.fetch_from_any([node.controller, *node.backups], image["id"], draft / "image", make_room)

    def boot(draft: Path) -> None:
        line.send(say=f"booting {request['image']} once for this size. Later jobs on {node.node} start at once.")
        _boot(draft, qemu.Layer(str(stored / "image"), image["format"]), design, node)

    cache.ensure(stored, fetch)
    if request["shape"]:
        design = design_for(_checked(request["shape"], node), node)
        needed.add(template := entry(image["id"], design, node))
        with os.fdopen(os.open(cache.FOLDER / ".jobs", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as jobs:
            fcntl.lockf(jobs, fcntl.LOCK_EX, 1, peer.job or 0)  # one boot at a time for each
            cache.ensure(template, boot)
    make_room(0)
    line.send(done=True)
    watcher.join()


def _end_with(line: Line) -> None:
    with contextlib.suppress(OSError):
        line.connection.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)


def _checked(values: Any, node: settings.Hypervisor) -> Shape:
    shape = Shape(list(map(int, values[0])), int(values[1]), list(map(int, values[2])))
    if len(shape.cores) != len(shape.ram) or min(*shape.cores, *shape.ram, shape.threads) < 1:
        raise BadInput("That is no size.")
    if shape.vcpus > node.cpus * node.threads_per_cpu or sum(shape.ram) > node.memory:
        raise BadInput(f"That size is larger than {node.node}.")
    return shape


def _await_rest(pid: int) -> None:
    """Whatever a guest is still busy with, each of its clones would have to finish."""

    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))

    for _ in range(30):
        before = ticks()
        time.sleep(1)
        if ticks() - before < os.sysconf("SC_CLK_TCK") // 20:
            return


def _boot(draft: Path, image: qemu.Layer, design: qemu.Design, node: settings.Hypervisor) -> None:
    from . import seed

    length = max(disks.size(image), node.disk * 2**20)
    for name in ("disk", "blank"):
        disks.blank(draft / name, length)
    seed.write(draft / "seed")
    (empty := draft / "empty").mkdir()
    design = design._replace(uefi=disks.needs_uefi(image, draft))
    layers, shares = [qemu.Layer(str(draft / "disk")), image], [str(empty)] * design.shares
    machine = Machine(design, qemu.Backing(layers, str(draft / "seed"), shares, "closed", str(draft), True))
    try:
        clonable = "9p" in machine.boot([], node.start_time)["filesystems"]
        if clonable:
            if node.audit:
                aide.begin(machine.link, node.audit["paths"])
            machine.link.run(_LAST_STEPS)
            _await_rest(machine.pid)
            machine.save(draft / "state")
    except Failed as error:
        raise Failed(f"{error}.\n{machine.last_words()}") from None
    finally:
        machine.close()
    empty.rmdir()
    for unwanted in () if clonable else list(draft.iterdir()):
        unwanted.unlink()
    (draft / "about").write_text(json.dumps({"clonable": clonable, "uefi": design.uefi}))
