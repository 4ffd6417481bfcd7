#!/usr/bin/python3
"""A node's user data. It trades its token for its kit, and runs that. The controller fills in TICKET."""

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
import urllib.request
from pathlib import Path
from typing import Any

TICKET: dict[str, Any] = {}
KEPT = Path("/run/tigon-node/ticket.json")  # with which it asks for its data's credentials


def metadata(kind: str, url: str, path: str) -> str:
    def ask(place: str, method: str, headers: dict[str, str]) -> str:
        request = urllib.request.Request(f"{url.rstrip('/')}/{place}", method=method, headers=headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=2) as answer:
            return str(answer.read().decode())

    if kind == "gce":
        return ask(f"computeMetadata/v1/{path}", "GET", {"Metadata-Flavor": "Google"})
    token = ask("latest/api/token", "PUT", {"X-aws-ec2-metadata-token-ttl-seconds": "60"})
    return ask(f"latest/meta-data/{path}", "GET", {"X-aws-ec2-metadata-token": token})


def own_ticket(ticket: dict[str, Any]) -> list[str]:
    """Servers that are made together get the same user data, and the cloud tells each which it is."""
    batch: list[list[str]] = ticket["batch"]
    if len(batch) == 1:
        return batch[0]
    if ticket["kind"] == "gce":
        return {f"tigon-{each[2]}": each for each in batch}[metadata("gce", ticket["metadata_url"], "instance/name")]
    return batch[int(metadata("aws", ticket["metadata_url"], "ami-launch-index"))]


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


def ask(ticket: dict[str, Any], **asked: str) -> tuple[bytes, str]:
    """The controller's answer, and this node's address."""
    asked["host_key"] = Path("/etc/ssh/ssh_host_ed25519_key.pub").read_text().split()[1]
    with connect(ticket) as channel, channel.makefile("rb") as answer:
        channel.sendall(json.dumps(asked).encode() + b"\n")
        verdict = answer.readline().decode().strip()
        if not verdict.isdigit():
            raise ValueError(f"the controller said: {verdict or 'nothing'}")
        return answer.read(int(verdict)), channel.getsockname()[0]


def passes() -> Any:
    kept = json.loads(KEPT.read_text())
    return json.loads(ask(kept, node=kept["node"], token=kept["secret"], wants="passes")[0])


def join() -> str:
    if seconds := TICKET["unjoined_seconds"]:  # it costs money, and nothing else would end it if this hangs
        subprocess.run(["systemd-run", "--unit=tigon-unjoined", f"--on-active={seconds}", "systemctl", "poweroff"])
    (node, token, _), secret = own_ticket(TICKET), secrets.token_urlsafe(32)
    packed, address = ask(TICKET, node=node, token=token, secret=secret)
    KEPT.parent.mkdir(0o700, exist_ok=True)
    KEPT.write_text(json.dumps(TICKET | {"batch": [], "node": node, "secret": secret}))
    os.write(kit := os.memfd_create("kit", 0), packed)
    subprocess.run([sys.executable, f"/proc/self/fd/{kit}", node, address], pass_fds=[kit], check=True)
    if seconds:
        subprocess.run(["systemctl", "stop", "tigon-unjoined.timer"], check=True)
    return node


if __name__ == "__main__":
    try:
        print("tigon: joined as", join(), flush=True)
    except (OSError, ValueError, LookupError, subprocess.CalledProcessError) as error:
        print("tigon: could not join:", error, flush=True)
        subprocess.run(["systemctl", "poweroff"])  # which the reconciler sees at once
        sys.exit(1)
