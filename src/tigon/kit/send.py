"""Gives a kit to a node that runs."""

from tigon.base import ssh
from tigon.base.programs import Outcome

# In memory, since a kit holds the cluster's keys.
_RECEIVE = """import os, sys
os.write(kit := os.memfd_create("kit", 0), sys.stdin.buffer.read())
os.execv(sys.executable, ["python3", f"/proc/self/fd/{kit}", *sys.argv[1:]])
"""


def give_kit(node: ssh.Remote, packed: bytes, *arguments: str) -> Outcome:
    return node.capture(["python3", "-c", _RECEIVE, *arguments], stdin=packed, timeout=600)
