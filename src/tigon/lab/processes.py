"""Keeps a lab's processes in cgroups of its own, so that all of them can be found and ended, and no others."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.programs import capture, run

from .layout import Lab

_ROOT = Path("/sys/fs/cgroup")
_END_SECONDS = 120


def cgroups_for(lab_id: str) -> list[str]:
    """A folder beneath our own in each hierarchy, unless systemd runs this machine and so owns them."""
    if Path("/run/systemd/system").is_dir():
        return []
    folders = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        mount = _ROOT / (controllers.removeprefix("name=") or "unified")
        if (_ROOT / "cgroup.controllers").exists():
            mount = _ROOT
        if (mount / own.lstrip("/")).is_dir():
            folders.append(str(mount / own.lstrip("/") / f"tigon-{lab_id}"))
    return folders


def start(lab: Lab, name: str, command: Sequence[str], log: Path) -> None:
    if not lab.cgroups:
        properties = ["Delegate=yes", "KillSignal=SIGKILL", "TasksMax=infinity", f"StandardOutput=append:{log}"]
        options = ["--quiet", "--collect", f"--unit=tigon-{lab.id}-{name}", f"--slice=tigon{lab.id}"]
        literal = (word.replace("$", "$$") for word in command)
        run(["systemd-run", *options, *(f"--property={each}" for each in properties), *literal])
        return
    folders = [Path(parent, name) for parent in lab.cgroups]
    for folder in folders:
        _make(folder.parent)
        _make(folder)

    def join() -> None:
        for folder in folders:
            (folder / "cgroup.procs").write_text("0")

    with log.open("ab") as output:
        # setsid leaves no child of ours, and nothing that a signal to our terminal would reach.
        subprocess.run(
            ["setsid", "--fork", *command],
            stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd="/", preexec_fn=join, check=True,
            env={"PATH": os.environ["PATH"]},
        )  # fmt: skip


def _make(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for setting in ("cpuset.cpus", "cpuset.mems"):
        if (folder / "tasks").exists() and (folder / setting).exists():
            (folder / setting).write_text((folder.parent / setting).read_text())


def running(lab: Lab, name: str) -> bool:
    if not lab.cgroups:
        return capture(["systemctl", "is-active", f"tigon-{lab.id}-{name}"]).ok
    return bool(members([Path(parent, name) for parent in lab.cgroups]))


def members(folders: Sequence[Path]) -> set[int]:
    found: set[int] = set()
    for folder in folders:
        for path, _, _ in os.walk(folder):
            with contextlib.suppress(OSError):  # it has just gone
                found |= set(map(int, Path(path, "cgroup.procs").read_text().split()))
    return found - {0}


def end(lab: Lab, name: str = "") -> None:
    """Ends one part of the lab, or all of it."""
    if not lab.cgroups:
        unit = f"tigon-{lab.id}-{name}.service" if name else f"tigon{lab.id}.slice"
        capture(["systemctl", "stop", unit])  # it may never have been started
        return
    folders, deadline = [Path(parent, name) for parent in lab.cgroups], time.monotonic() + _END_SECONDS
    while any(folder.exists() for folder in folders):
        for process in members(folders):
            with contextlib.suppress(ProcessLookupError):
                os.kill(process, signal.SIGKILL)
        for path, _, files in (entry for folder in folders for entry in os.walk(folder, topdown=False)):
            with contextlib.suppress(OSError):  # it is busy until its processes are gone
                if "freezer.state" in files:
                    Path(path, "freezer.state").write_text("THAWED")
                Path(path).rmdir()
        if time.monotonic() > deadline:
            raise Failed(f"The lab's processes {sorted(members(folders))} did not end.")
        time.sleep(0.05)
