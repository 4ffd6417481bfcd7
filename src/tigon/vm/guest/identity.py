"""What is done once before a guest is kept as a template, and what makes each clone a machine of its own."""

import contextlib
import ctypes
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
import time
from typing import Any

OWN = "/run/tigon"
SCRIPT = OWN + "/script"
HOST_KEY = "/etc/ssh/ssh_host_ed25519_key"
SUDOERS = "/etc/sudoers.d/tigon-job"
# The files that differ from clone to clone.
CHANGED = ("/etc/hostname", "/etc/hosts", "/etc/machine-id", "/etc/passwd", "/etc/group", HOST_KEY + ".pub", HOST_KEY)

_ADD_ENTROPY, _RESEED, _BIND = 0x40085203, 0x5207, 0x1000
_OPTIONS = {"9p": "trans=virtio,version=9p2000.L,msize=512000,cache=mmap", "virtiofs": ""}
_libc = ctypes.CDLL(None, use_errno=True)


def _mount(source: str, target: str, kind: str, options: str = "", flags: int = 0) -> None:
    if _libc.mount(source.encode(), target.encode(), kind.encode(), ctypes.c_ulong(flags), options.encode()):
        raise OSError(f"it cannot mount {target} by {kind}: {os.strerror(ctypes.get_errno())}")


def _attempt(*command: str) -> None:
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.call(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=120)


def _write(path: str, text: str, mode: int = 0o644) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    os.write(descriptor, text.encode("utf-8", "surrogateescape"))
    os.close(descriptor)


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return file.read().decode("utf-8", "surrogateescape")


def prepare() -> dict[str, Any]:
    _attempt("systemctl", "is-system-running", "--wait")
    _attempt("systemctl", "stop", "*.timer")  # or all would fire when a clone's clock is set
    _attempt("modprobe", "-a", "9p", "9pnet_virtio", "virtiofs")
    for folder in (OWN, "/etc/sudoers.d", "/etc/ssh", "/usr/local/bin", "/run/sshd"):
        os.makedirs(folder, exist_ok=True)
    _mount("tigon", OWN, "tmpfs", "mode=755")  # /run may be mounted noexec
    # These two name this boot and this cluster, which a saved disk should not.
    for own, path in (("boot_id", "/proc/sys/kernel/random/boot_id"), ("hosts", "/etc/hosts")):
        _write(f"{OWN}/{own}", _read(path))
        _mount(f"{OWN}/{own}", path, "", flags=_BIND)
    _write(OWN + "/srun", f'#!/bin/sh\nexec {sys.executable} -I {sys.argv[0]} srun "$@"\n', 0o755)
    if not shutil.which("srun"):
        with contextlib.suppress(FileExistsError):
            os.symlink(OWN + "/srun", "/usr/local/bin/srun")
    return {"filesystems": [kind for kind in _OPTIONS if kind in _read("/proc/filesystems").split()]}


def become(
    now: float, seed: str, files: list[tuple[str, str, int]], name: str, user: Any, mounts: list[list[str]]
) -> dict[str, Any]:
    time.clock_settime(time.CLOCK_REALTIME, now)
    random, fresh = os.open("/dev/urandom", os.O_WRONLY), bytes.fromhex(seed)
    fcntl.ioctl(random, _ADD_ENTROPY, struct.pack("ii", 8 * len(fresh), len(fresh)) + fresh)
    if user:  # a clone must not go on if this fails. Old kernels lack it, and a black box is never cloned.
        fcntl.ioctl(random, _RESEED)
    os.close(random)
    socket.sethostname(name)
    for path, text, mode in files:
        _write(path, text, mode)
    for kind, tag, path in mounts:
        os.makedirs(path, exist_ok=True)
        _mount(tag, path, kind, _OPTIONS[kind])
    if not user:
        return {}
    return {"files": {path: _first(path, user[path]) for path in ("/etc/passwd", "/etc/group")}}


def _first(path: str, entries: list[str]) -> str:
    """Where the image has the same name or number, the job's entry is the one that is found."""
    names = {entry.partition(":")[0] for entry in entries}
    others = [line for line in _read(path).splitlines() if line.partition(":")[0] not in names]
    text = "\n".join([*entries, *others, ""])
    _write(path, text)
    return text
