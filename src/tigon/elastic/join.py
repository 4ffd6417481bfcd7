"""The controller's end of a node's joining. systemd starts this for each connection."""

import hashlib
import json
import re
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.slurm.commands import SlurmError, run

from . import kit, places
from .ledger import Ledger

_LONGEST_REQUEST = 1024


def user_data(
    state: Path,
    address: str,
    port: int = places.JOIN_PORT,
    backups: Sequence[str] = (),
    clouds: Mapping[str, Mapping[str, Any]] | None = None,
) -> Callable[[str, Sequence[Sequence[str]]], str]:
    """What makes user data from a cloud and tickets. The controller's certificate is made at first use."""
    pem = state / "join.pem"
    if not pem.exists():
        options = ["-x509", "-newkey", "ed25519", "-noenc", "-days", "36500", "-subj", "/CN=tigon", "-keyout", "-"]
        (draft := pem.with_suffix(".new")).touch(0o600)
        draft.write_bytes(subprocess.run(["openssl", "req", *options], capture_output=True, check=True).stdout)
        draft.replace(pem)
    certificate = ssl.PEM_cert_to_DER_cert(pem.read_text()[pem.read_text().index(ssl.PEM_HEADER) :])
    ticket: dict[str, object] = {
        "address": address,
        "port": port,
        "certificate": hashlib.sha256(certificate).hexdigest(),
    }
    ticket["backups"] = list(backups)
    script = Path(__file__).with_name("bootstrap.py").read_text()

    def made(cloud: str, batch: Sequence[Sequence[str]]) -> str:
        own = {key: (clouds or {}).get(cloud, {}).get(key) for key in ("kind", "metadata_url", "unjoined_seconds")}
        return script.replace("Any] = {}", f"Any] = {ticket | own | {'batch': list(map(list, batch))}!r}", 1)

    return made


def _fields(line: bytes) -> list[str]:
    asked = json.loads(line)
    values = [asked[name] for name in ("node", "token", "host_key")]
    values += [asked.get("secret", "-"), asked.get("wants", "kit")]
    if not all(re.fullmatch(r"[\w+/=-]{1,128}", value, re.ASCII) for value in values):
        raise ValueError
    return values


def serve(
    connection: socket.socket,
    state: Path,
    settings: Path,
    announce: Callable[[str, str], None],
    passing: Path = places.RUN,
) -> str:
    """What happened, for the log."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_cert_chain(state / "join.pem")
    address = connection.getpeername()[0].removeprefix("::ffff:")
    connection.settimeout(30)
    with context.wrap_socket(connection, server_side=True) as channel, channel.makefile("rb") as request:
        try:
            node, token, key, secret, wants = _fields(request.readline(_LONGEST_REQUEST))
        except (ValueError, KeyError, TypeError, RecursionError):
            channel.sendall(b"that is not a request to join\n")
            return f"{address} sent something that is not a request to join"
        ledger, now = Ledger(state), time.time()
        if wants == "passes" and (pool := ledger.pool_for(node, token, address)):
            packed = (passing / "passes" / f"{pool}.json").read_bytes()
            channel.sendall(b"%d\n" % len(packed) + packed)
            return f"{node} was given credentials for its data"
        if wants != "kit" or not (
            launch := ledger.redeem(node, token, address, key, now, secret.strip("-") and secret)
        ):
            channel.sendall(b"the token is unknown, used, expired or another node's\n")
            return f"{address} was refused as {node}"
        packed, digest = kit.pack(settings, launch.pool)
        channel.sendall(b"%d\n" % len(packed) + packed)
    announce(node, key)
    with ledger.together():
        ledger.update(launch, kit=digest)
        ledger.record(now, node, f"joined from {address}, {now - launch.created:.1f} s after it was asked for")
    return f"{address} joined as {node}"


def _announce(node: str, key: str) -> None:
    (places.RUN / "joined" / node).touch()
    run(["scontrol", "update", f"nodename={node}", f'extra={{"ssh":"{key}"}}'], timeout=20)


if __name__ == "__main__":
    try:
        print(serve(socket.socket(fileno=0), places.STATE, places.SETTINGS, _announce), file=sys.stderr)
    except (OSError, SlurmError) as error:
        print(error, file=sys.stderr)
