#!/usr/bin/python3
"""A node's user data. It trades its token for its kit, and runs that. The controller fills in TICKET."""

import contextlib
import hashlib
import itertools
import json
import os
import secrets
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

TICKET: dict[str, Any] = {}
KEPT = Path("/run/tigon-node/ticket.json")  # with which it asks for its data's credentials
_HOST_KEY = Path("/etc/ssh/ssh_host_ed25519_key.pub")


def connect(ticket: dict[str, Any]) -> ssl.SSLSocket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the one certificate is known, below
    deadline = time.monotonic() + 300
    addresses = itertools.cycle([ticket["address"], *ticket["backups"]])  # either controller can serve it
    while True:
        try:
            connection = socket.create_connection((address := next(addresses), ticket["port"]), timeout=3)
            connection.settimeout(60)
            channel = context.wrap_socket(connection)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
            continue
        if hashlib.sha256(channel.getpeercert(binary_form=True) or b"").hexdigest() != ticket["certificate"]:
            channel.close()
            raise ValueError(f"{address} is not the cluster's controller")
        return channel


def ask(ticket: dict[str, Any], **asked: str) -> tuple[bytes, str, str]:
    """The controller's answer, the node that it says this is, and this node's address."""
    asked["host_key"] = _HOST_KEY.read_text().split()[1]
    while True:  # the token expires
        with connect(ticket) as channel, channel.makefile("rb") as answer:
            channel.sendall(json.dumps(asked).encode() + b"\n")
            verdict = answer.readline().decode().strip()
            if verdict.isdigit():
                return answer.read(int(verdict)), answer.readline().decode().strip(), channel.getsockname()[0]
            refusal = json.loads(verdict) if verdict else {"refused": "nothing", "ask_again": False}
            if not refusal["ask_again"]:
                raise ValueError(f"the controller said: {refusal['refused']}")


def passes() -> Any:
    kept = json.loads(KEPT.read_text())
    return json.loads(ask(kept, token=kept["secret"], wants="passes")[0])


def join(secret: str) -> str:
    packed, node, address = ask(TICKET, token=TICKET["token"], secret=secret)
    KEPT.parent.mkdir(0o700, exist_ok=True)
    KEPT.write_text(json.dumps(TICKET | {"token": "", "secret": secret}))
    os.write(kit := os.memfd_create("kit", 0), packed)
    command = [sys.executable, f"/proc/self/fd/{kit}", node, address]
    done = subprocess.run(command, pass_fds=[kit], stdout=subprocess.PIPE)
    if done.returncode:
        why = json.loads(done.stdout)["error"] if done.stdout else "its kit has crashed"
        raise ValueError(why.partition("\n")[0].removesuffix(" Its log says:"))
    return node


def main() -> None:
    secret = secrets.token_urlsafe(32)
    if seconds := TICKET["unjoined_seconds"]:  # it costs money, and nothing else would end it if this hangs
        timer = ["systemd-run", "--unit=tigon-unjoined", f"--on-active={seconds}", "systemctl", "poweroff"]
        if not subprocess.run(timer).returncode:  # the image's own is for a server that never gets this far
            subprocess.run(["systemctl", "stop", "tigon-deadline.timer"], capture_output=True)
    try:
        print("tigon: joined as", join(secret), flush=True)
    except (OSError, ValueError) as error:
        print("tigon: could not join:", error, flush=True)
        with contextlib.suppress(OSError, ValueError):
            if KEPT.exists():
                ask(TICKET, token=secret, wants="failed", why=str(error)[:240])
        # The reconciler sees that at once. But AWS and Google keep the console only of a server that runs.
        if not seconds:
            subprocess.run(["systemctl", "poweroff"])
        sys.exit(1)
    if seconds:
        subprocess.run(["systemctl", "stop", "tigon-unjoined.timer"], check=True)


if __name__ == "__main__":
    main()
