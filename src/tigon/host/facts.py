"""What a host says of itself."""

import json
import os
import platform
import pwd
import re
from pathlib import Path
from typing import Any

from . import kvm, listeners, logins, nvidia
from .cpus import Cpus

LAB_MARK = Path("/etc/tigon-lab")


def gather() -> dict[str, Any]:
    release, cpus = platform.freedesktop_os_release(), Cpus.read(Path("/sys/devices/system"))
    memory = re.search(r"MemTotal: *(\d+) kB", Path("/proc/meminfo").read_text())
    addresses = local_addresses(Path("/proc/net/fib_trie").read_text())
    caller, callers_port, reached, port = _ssh_connection()
    admin = pwd.getpwnam(os.environ.get("SUDO_USER") or "root")
    gpus, gpu_error = nvidia.gpus(cpus)
    return {
        "system": release["ID"] + release.get("VERSION_ID", ""),
        "system_name": release["PRETTY_NAME"],
        "lab": lab(),
        "admin": admin.pw_name,
        "admin_home": admin.pw_dir,
        "caller": caller,
        "ssh_port": port,
        "login": logins.login(caller, callers_port),
        "password_admins": logins.password_admins(),
        "listeners": listeners.before_firewall(),
        "gpu_error": gpu_error,
        "no_kvm": kvm.obstacle(),
        "iommu": any(Path("/sys/kernel/iommu_groups").glob("*")),
        "has_nova": Path("/etc/tigon/nova").exists(),
        "observed": {
            "address": reached if reached in addresses else _routed(addresses),
            "addresses": addresses,
            "host_key": _host_key(),
            "cgroup": 2 if Path("/sys/fs/cgroup/cgroup.controllers").exists() else 1,
            "hardware": {**cpus.layout(), "memory_kib": int(memory[1]) if memory else 0},
            "gpus": gpus,
        },
    }


def lab() -> str | None:
    return LAB_MARK.read_text().strip() if LAB_MARK.exists() else None


def local_addresses(fib_trie: str) -> list[str]:
    found = re.findall(r"-- ([\d.]+)\n(?: +/\d+ .*\n)*? +/32 host LOCAL", fib_trie)
    return [address for address in dict.fromkeys(found) if not address.startswith("127.")]


def _ssh_connection() -> tuple[str | None, int, str | None, int]:
    """Where SSH came from and to. sudo clears the environment, so it is sought among the ancestors."""
    process = os.getpid()
    while process > 1:
        try:
            environment = Path(f"/proc/{process}/environ").read_bytes()
            process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
        except OSError:
            break
        if found := re.search(rb"(?:^|\0)SSH_CONNECTION=(\S+) (\d+) (\S+) (\d+)", environment):
            return found[1].decode(), int(found[2]), found[3].decode(), int(found[4])
    return None, 0, None, 22


def _routed(addresses: list[str]) -> str | None:
    """The address on the same link as the default gateway, or else the first."""
    routes = [line.split() for line in Path("/proc/net/route").read_text().splitlines()[1:]]
    links = {route[0] for route in routes if route[7] == "00000000"}
    for address in addresses:
        number = int.from_bytes(bytes(map(int, address.split("."))), "little")
        if any(r[0] in links and int(r[7], 16) and number & int(r[7], 16) == int(r[1], 16) for r in routes):
            return address
    return next(iter(addresses), None)


def _host_key() -> str | None:
    for kind in ("ed25519", "ecdsa", "rsa"):
        if (path := Path(f"/etc/ssh/ssh_host_{kind}_key.pub")).exists():
            return " ".join(path.read_text().split()[:2])
    return None


def slurm_key_ids() -> list[str]:
    try:
        return [key["kid"] for key in json.loads(Path("/etc/slurm/slurm.jwks").read_text())["keys"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []
