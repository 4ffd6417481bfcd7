"""What makes a guest this job's: its name, keys, clock and random state, and in a trusted one the user."""

import contextlib
import grp
import os
import pwd
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tigon.base.errors import Failed

from .guest import identity
from .machine import Machine

# What a black box is told of its job. The rest of the environment may hold secrets, and names the cluster.
_TOLD = ("SLURM_JOB_ID", "SLURM_JOB_NAME", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_RESTART_COUNT", "TERM")
_TOLD_PREFIXES = ("SLURM_ARRAY_", "SLURM_CPUS_", "SLURM_MEM_PER_")


def told(env: Mapping[str, str], named: list[str]) -> dict[str, str]:
    """`named` are NAME or NAME=VALUE."""
    wanted = {*_TOLD, *(each.partition("=")[0] for each in [*env.get("SLURM_EXPORT_ENV", "").split(","), *named])}
    return {name: value for name, value in env.items() if name in wanted or name.startswith(_TOLD_PREFIXES)}


def _uuid() -> str:
    return Path("/proc/sys/kernel/random/uuid").read_text()


class Apart(NamedTuple):
    """How a VM of a virtual cluster differs. It has the user's account even in their own image."""

    host_name: str
    hosts: str
    home: str
    shares_under: str


class GuestSetup:
    def __init__(self, name: str, folder: Path, trusted: bool, apart: Apart | None = None) -> None:
        self.name, self.trusted, self.apart, self._key = name, trusted, apart, folder / "host_key"
        self.accounts: dict[str, str] = {}
        self._keygen = subprocess.Popen(
            ["/usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", self._key],
            stdin=subprocess.DEVNULL, env={},
        )  # fmt: skip

    @property
    def host_key(self) -> str:
        return " ".join(self._key.with_suffix(".pub").read_text().split()[:2])

    def give(self, machine: Machine, script: bytes | None) -> None:
        if self._keygen.wait():
            raise Failed("ssh-keygen failed")
        hosts = f"127.0.0.1 localhost\n127.0.1.1 {self.name}\n"
        hosts += os.fsdecode(Path("/etc/hosts").read_bytes()) if self.trusted else ""
        name, hosts, home, under = self.apart or (self.name, hosts, "", "")
        has_user = self.trusted or self.apart
        files = [
            ("/etc/hostname", f"{name}\n", 0o644),
            ("/etc/hosts", hosts, 0o644),
            ("/etc/machine-id", _uuid().replace("-", ""), 0o444),
            (f"{identity.OWN}/boot_id", _uuid(), 0o444),
            (identity.HOST_KEY, self._key.read_text(), 0o600),
            (f"{identity.HOST_KEY}.pub", f"{self.host_key}\n", 0o644),
        ]
        if has_user:
            # The guest's root has no more rights outside it than the user has.
            files.append((identity.SUDOERS, f"#{os.getuid()} ALL=(ALL:ALL) NOPASSWD: ALL\n", 0o440))
            files += [(identity.SCRIPT, os.fsdecode(script), 0o755)] if script else []
        mounts = [[machine.design.sharing, f"share{n}", under + at] for n, at in enumerate(machine.backing.shares)]
        answer = machine.link.ask(
            "become", now=time.time(), seed=os.urandom(64).hex(), name=name, files=files, mounts=mounts,
            user=_user(home) if has_user else None,
        )  # fmt: skip
        self.accounts = answer.get("files", {}) if self.trusted else {}


def _user(home: str) -> dict[str, Any]:
    user, groups = pwd.getpwuid(os.getuid()), []
    for gid in dict.fromkeys([os.getgid(), *os.getgroups()]):
        with contextlib.suppress(KeyError):
            groups.append(f"{grp.getgrgid(gid).gr_name}:x:{gid}:{user.pw_name}")
    entry = f"{user.pw_name}:*:{user.pw_uid}:{user.pw_gid}::{home or user.pw_dir}:/bin/bash"
    return {"/etc/passwd": [entry], "/etc/group": groups}
