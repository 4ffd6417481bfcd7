"""The services of a host that others can reach, for the run that first gives it a firewall."""

import contextlib
import ipaddress
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_FIREWALL = Path("/etc/systemd/system/multi-user.target.wants/tigon-firewall.service")
_WAITING = {"tcp": "0A", "udp": "07"}  # the kernel's states for a socket that anyone may send to
_NFS_PORT = 2049


def before_firewall() -> list[dict[str, Any]]:
    return [] if _FIREWALL.is_symlink() else listening()


def listening() -> list[dict[str, Any]]:
    """Each one's protocol, port, program and unit. The last two are empty for the kernel's own."""
    low, high = map(int, Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split())
    holders, found = _holders(), set()
    for protocol, port, inode in _sockets():
        program, unit = holders.get(inode, ("", ""))
        if not program and protocol == "udp" and _has_wireguard():
            program = "WireGuard, or the kernel"
        elif low <= port <= high and (protocol == "udp" or not program):
            continue  # a client's end, or the NFS client's callback
        elif not program and port == _NFS_PORT and not _site_exports():
            continue
        found.add((protocol, port, program, unit))
    return [dict(zip(("protocol", "port", "program", "unit"), each, strict=True)) for each in sorted(found)]


def _sockets() -> Iterator[tuple[str, int, str]]:
    for table in ("tcp", "tcp6", "udp", "udp6"):
        path, protocol = Path("/proc/net", table), table[:3]
        for row in map(str.split, path.read_text().splitlines()[1:] if path.exists() else ()):
            words, port = row[1].split(":")
            address = ipaddress.ip_address(b"".join(struct.pack("=I", int(w, 16)) for w in re.findall(".{8}", words)))
            if row[3] == _WAITING[protocol] and not (getattr(address, "ipv4_mapped", None) or address).is_loopback:
                yield protocol, int(port, 16), row[9]


def _holders() -> dict[str, tuple[str, str]]:
    """By each socket's inode. systemd holds a daemon's socket too, so the daemon comes later."""
    holders = {}
    for process in sorted(Path("/proc").glob("[0-9]*"), key=lambda path: int(path.name)):
        with contextlib.suppress(OSError):  # it has ended
            units = re.findall(r"/([^/\n]+\.(?:service|scope))", (process / "cgroup").read_text(errors="replace"))
            who = (process / "comm").read_text(errors="replace").strip(), units[-1] if units else ""
            for descriptor in (process / "fd").iterdir():
                with contextlib.suppress(OSError):
                    if socket := re.fullmatch(r"socket:\[(\d+)\]", str(descriptor.readlink())):
                        holders[socket[1]] = who
    return holders


def _has_wireguard() -> bool:
    return any("DEVTYPE=wireguard" in path.read_text() for path in Path("/sys/class/net").glob("*/uevent"))


def _site_exports() -> bool:
    paths = [*Path("/etc").glob("exports"), *Path("/etc/exports.d").glob("*.exports")]
    texts = (path.read_text(errors="replace") for path in paths if path.name != "tigon.exports")
    return any(re.search(r"^\s*[^#\s]", text, re.MULTILINE) for text in texts)
