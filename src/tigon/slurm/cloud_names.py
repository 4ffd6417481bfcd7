"""Puts the running cloud nodes' names and keys, as Slurm has them, into /etc/hosts and SSH's files.

With a node list, it adds those nodes. Without one, it writes all.
"""

import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from tigon.base.files import locked, write

from .commands import SlurmError
from .nodes import Node, read

_BEGIN, _END = "# BEGIN cloud nodes\n", "# END cloud nodes\n"
_BLOCK = re.compile(f"^{_BEGIN}(.*?)^{_END}", re.DOTALL | re.MULTILINE)


def running(known: Iterable[Node]) -> dict[str, tuple[str, str]]:
    """Each one's address and host key. One that is off has its name for an address."""
    return {
        node.name: (node.address, node.host_key)
        for node in known
        if "CLOUD" in node.flags and re.fullmatch(r"[\d.]+", node.address)
    }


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
    with locked(etc / "hostname"):  # take-names edits the same files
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
                write(path, new, 0o644, sync=False)


if __name__ == "__main__":
    try:
        publish(running(read(sys.argv[1:2]).values()), replace=not sys.argv[1:])
    except SlurmError as error:
        sys.exit(str(error))
