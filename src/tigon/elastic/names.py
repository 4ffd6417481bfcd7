#!/usr/bin/python3
"""Puts the running cloud nodes' names and keys, as Slurm has them, into /etc/hosts and SSH's files.

With a node list, it adds those nodes. Without one, it writes all.
"""

import fcntl
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

_BEGIN, _END = "# BEGIN cloud nodes\n", "# END cloud nodes\n"
_BLOCK = re.compile(f"^{_BEGIN}(.*?)^{_END}", re.DOTALL | re.MULTILINE)


def running(shown: str) -> dict[str, tuple[str, str]]:
    """Each one's address and host key."""
    found = {}
    for name, text in re.findall(r"^NodeName=(\S+)(.*(?:\n .*)*)", shown, re.MULTILINE):
        address = re.search(r"\n   NodeAddr=([\d.]+) ", text)
        key = re.search(r'\n   Extra=\{"ssh":"([\w+/=]+)"\}', text)
        if address and re.search(r"\n   State=\S*CLOUD", text):
            found[name] = address[1], key[1] if key else ""
    return found


def publish(nodes: Mapping[str, tuple[str, str]], replace: bool, etc: Path = Path("/etc")) -> None:
    files = {
        "hosts": [f"{address} {name}" for name, (address, _) in nodes.items()],
        "ssh/ssh_known_hosts": [
            f"{n.lower()},{address} ssh-ed25519 {key}" for n, (address, key) in nodes.items() if key
        ],
        "ssh/shosts.equiv": list(nodes),
    }
    # A name gets a new address with each server, and an address goes to another name.
    taken = {word for name, (address, _) in nodes.items() for word in (name, name.lower(), address)}
    with (etc / "hostname").open() as lock:  # take-names edits the same files
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, lines in files.items():
            path = etc / name
            old = path.read_text(errors="surrogateescape") if path.exists() else ""
            block = _BLOCK.search(old)
            kept = (
                []
                if replace or not block
                else [line for line in block[1].splitlines() if taken.isdisjoint(re.split("[ ,]", line))]
            )
            ours = "".join([_BEGIN, *(f"{line}\n" for line in sorted([*kept, *lines])), _END]) if kept or lines else ""
            # First, so that a node's own name is not found at 127.0.1.1.
            new = old[: block.start()] + ours + old[block.end() :] if block else ours + old
            if new != old:
                (draft := path.with_name(f"{path.name}.cloud")).write_text(new, errors="surrogateescape")
                draft.chmod(0o644)
                draft.replace(path)


if __name__ == "__main__":
    asked = subprocess.run(
        ["scontrol", "-a", "show", "nodes", *sys.argv[1:2]], capture_output=True, text=True, errors="replace"
    )
    if asked.returncode:
        sys.exit(asked.stderr + asked.stdout)
    publish(running(asked.stdout), replace=not sys.argv[1:])
