"""Keeps a run's lease on the controller for exactly as long as `ansible-playbook` lives."""

import contextlib
import gc
import getpass
import os
import secrets
import socket
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.utils.display import Display

from tigon.host import lease


def _machine() -> str:
    """The same only for processes that can see each other's ids."""
    with contextlib.suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + str(Path("/proc/self/ns/pid").readlink())
    return socket.gethostname()


def _alive(process: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True


def this_run() -> dict[str, Any]:
    """Called in a task's process, whose parent is `ansible-playbook`."""
    return {
        "token": secrets.token_hex(8),
        "who": f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}",
        "since": time.strftime("%Y-%m-%d %H:%M:%S %Z"),
        "machine": _machine(),
        "process": os.getppid(),
    }


def has_ended(other: Mapping[str, Any]) -> bool:
    return other["machine"] == _machine() and not _alive(other["process"])


def start(run: Mapping[str, Any], on_controller: Callable[[str], object]) -> None:
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            _beat(run, on_controller)
    finally:
        os._exit(0)


def _beat(run: Mapping[str, Any], on_controller: Callable[[str], object]) -> None:
    # It must not hold the run's output open, nor write to Ansible's queues.
    gc.disable()
    os.closerange(0, 1024)
    for _ in range(3):
        os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)
    Display()._final_q = None

    def while_ours(command: str) -> None:
        with contextlib.suppress(Exception):  # the controller may be away for a moment
            on_controller(f"sh -c 'grep -qs {run['token']} {lease.FILE} && {command} {lease.FILE}'")

    touched = time.monotonic()
    while _alive(run["process"]):
        time.sleep(0.1)
        if time.monotonic() - touched > lease.SECONDS / 4:
            while_ours("touch")
            touched = time.monotonic()
    while_ours("rm")
