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


def on_node(
    address: str, host_keys: str | Sequence[str] | None, command: Sequence[str], stdin: bytes = b"", most: int = 300
) -> tuple[int, str]:
    """Its exit status, and the end of its output or its complaint. With None for its keys, any is taken."""
    keys = [host_keys] if isinstance(host_keys, str) else host_keys or ()
    known = r"\n".join(f"{address} ssh-ed25519 {key}" for key in keys)
    options = ["BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=20", "LogLevel=ERROR"]
    options += ["UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"]
    options += [f"StrictHostKeyChecking={'no' if host_keys is None else 'yes'}"]
    options += [f"KnownHostsCommand=/usr/bin/echo -e {known}"] * bool(known)
    ssh = ["ssh", "-F/dev/null", "-i/etc/tigon/secrets/admin_key", *(f"-o{option}" for option in options)]
    try:
        done = subprocess.run(
            [*ssh, f"root@{address}", shlex.join(command)], input=stdin, capture_output=True, timeout=600
        )
    except subprocess.TimeoutExpired:
        return 1, "it took more than ten minutes"
    words = " ".join((done.stderr if done.returncode else done.stdout).decode(errors="replace").split())[-most:]
    return done.returncode, words or "it failed" * bool(done.returncode)


def give_kit(address: str, host_keys: str | Sequence[str], packed: bytes, *arguments: str) -> tuple[int, str]:
    return on_node(address, host_keys, ["python3", "-c", _RECEIVE, *arguments], packed)
