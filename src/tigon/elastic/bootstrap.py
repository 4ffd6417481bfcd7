#!/usr/bin/python3
"""A node's user data. It trades its token for its kit, and runs that. The controller fills in TICKET."""

import hashlib
import itertools
import json
import os
import socket
import ssl
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

TICKET: dict[str, Any] = {}


def connect() -> ssl.SSLSocket:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the one certificate is known, below
    deadline = time.monotonic() + 300
    addresses = itertools.cycle([TICKET["address"], *TICKET["backups"]])  # either controller can serve it
    while True:
        try:
            connection = socket.create_connection((address := next(addresses), TICKET["port"]), timeout=3)
            connection.settimeout(60)
            channel = context.wrap_socket(connection)
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)
            continue
        if hashlib.sha256(channel.getpeercert(binary_form=True) or b"").hexdigest() != TICKET["certificate"]:
            channel.close()
            raise ValueError(f"{address} is not the cluster's controller")
        return channel


def join() -> None:
    public = Path("/etc/ssh/ssh_host_ed25519_key.pub")
    asked = {"node": TICKET["node"], "token": TICKET["token"], "host_key": public.read_text().split()[1]}
    with connect() as channel, channel.makefile("rb") as answer:
        channel.sendall(json.dumps(asked).encode() + b"\n")
        verdict = answer.readline().decode().strip()
        if not verdict.isdigit():
            raise ValueError(f"the controller said: {verdict or 'nothing'}")
        os.write(kit := os.memfd_create("kit", 0), answer.read(int(verdict)))
        address = channel.getsockname()[0]
    subprocess.run([sys.executable, f"/proc/self/fd/{kit}", TICKET["node"], address], pass_fds=[kit], check=True)


if __name__ == "__main__":
    try:
        join()
        print("tigon: joined as", TICKET["node"], flush=True)
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print("tigon: could not join:", error, flush=True)
        subprocess.run(["systemctl", "poweroff"])  # which the reconciler sees at once
        sys.exit(1)
