"""Root on the controller reaches root on a node that gets no Ansible run."""

import shlex
import subprocess
from collections.abc import Sequence

UNREACHED = 255
# In memory, since a kit holds the cluster's keys.
_RECEIVE = """import os, sys
os.write(kit := os.memfd_create("kit", 0), sys.stdin.buffer.read())
os.execv(sys.executable, ["python3", f"/proc/self/fd/{kit}", *sys.argv[1:]])
"""


def on_node(address: str, host_key: str | None, command: Sequence[str], stdin: bytes = b"") -> tuple[int, str]:
    """Its exit status, and its output or the end of its complaint. With None for its key, any is taken."""
    options = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=20", "LogLevel=ERROR"]
    options += ["UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"]
    options += [f"StrictHostKeyChecking={'no' if host_key is None else 'yes'}"]
    options += [f"KnownHostsCommand=/usr/bin/echo {address} ssh-ed25519 {host_key}"] * bool(host_key)
    ssh = ["ssh", "-F/dev/null", "-i/etc/tigon/secrets/admin_key", *(f"-o{option}" for option in options)]
    try:
        done = subprocess.run(
            [*ssh, f"root@{address}", shlex.join(command)], input=stdin, capture_output=True, timeout=600
        )
    except subprocess.TimeoutExpired:
        return 1, "it took more than ten minutes"
    words = " ".join((done.stderr if done.returncode else done.stdout).decode(errors="replace").split())[-300:]
    return done.returncode, words or "it failed" * bool(done.returncode)


def give_kit(address: str, host_key: str, packed: bytes, *arguments: str) -> tuple[int, str]:
    return on_node(address, host_key, ["python3", "-c", _RECEIVE, *arguments], packed)
