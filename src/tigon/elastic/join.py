"""The controller's end of a node's joining. systemd starts this for each connection."""

import hashlib
import json
import re
import socket
import ssl
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tigon.base import programs
from tigon.base.files import write
from tigon.kit import pack
from tigon.slurm.commands import SlurmError, run

from . import places
from .ledger import Ledger
from .model import Launch
from .scheduler import plain

_LONGEST_REQUEST = 2048
_ADDRESS_SECONDS = 20


def user_data(
    state: Path,
    address: str,
    port: int = places.JOIN_PORT,
    backups: Sequence[str] = (),
    clouds: Mapping[str, Mapping[str, Any]] | None = None,
) -> Callable[[str, str], str]:
    """What makes user data from a cloud and a token. The controller's certificate is made at first use."""
    pem = state / "join.pem"
    if not pem.exists():
        options = ["-x509", "-newkey", "ed25519", "-noenc", "-days", "36500", "-subj", "/CN=tigon", "-keyout", "-"]
        write(pem, programs.run(["openssl", "req", *options]))
    certificate = ssl.PEM_cert_to_DER_cert(pem.read_text()[pem.read_text().index(ssl.PEM_HEADER) :])
    ticket: dict[str, object] = {
        "address": address,
        "port": port,
        "certificate": hashlib.sha256(certificate).hexdigest(),
    }
    ticket["backups"] = list(backups)
    script = Path(__file__).with_name("bootstrap.py").read_text()

    def made(cloud: str, token: str) -> str:
        own = {"token": token, "unjoined_seconds": (clouds or {}).get(cloud, {}).get("unjoined_seconds")}
        return script.replace("Any] = {}", f"Any] = {ticket | own!r}", 1)

    return made


class Request(NamedTuple):
    wants: str  # kit, passes, or failed
    token: str  # after it has joined, its own secret
    host_key: str
    secret: str
    why: str

    @classmethod
    def of(cls, line: bytes) -> "Request":
        given = {"wants": "kit", "secret": "", "why": ""} | json.loads(line)
        request = cls(*(given[name] for name in cls._fields))
        words = request.wants, request.token, request.host_key, request.secret or "-"
        if not all(re.fullmatch(r"[\w+/=-]{1,128}", word, re.ASCII) for word in words):
            raise ValueError
        return request._replace(why=plain(request.why))


def _await_address(ledger: Ledger, token: str, address: str, wake: Path) -> list[Launch]:
    """The token's launches, once the cloud has said where each one's server is, or that one is here."""
    deadline = time.monotonic() + _ADDRESS_SECONDS
    while True:
        holders = ledger.holders(token, time.time())
        known = {launch.address for launch in holders}
        if address in known or "" not in known or time.monotonic() > deadline:
            return holders
        wake.touch()
        time.sleep(0.5)


class Refusal(NamedTuple):
    refused: str
    ask_again: bool = False

    def line(self) -> bytes:
        return json.dumps(self._asdict()).encode() + b"\n"


def _refusal(ledger: Ledger, holders: Sequence[Launch], address: str) -> Refusal:
    if not holders:
        return Refusal("the token is unknown, used or expired")
    if not all(launch.address for launch in holders):
        return Refusal("the cloud has not yet reported an address for the server", ask_again=True)
    why = f"its token came from {address}, which is not its server's address. Is there NAT between?"
    ledger.record(time.time(), holders[0].node, why)
    return Refusal(why)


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
    with context.wrap_socket(connection, server_side=True) as channel, channel.makefile("rb") as lines:
        try:
            asked = Request.of(lines.readline(_LONGEST_REQUEST))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            channel.sendall(Refusal("that is not a request to join").line())
            return f"{address} sent something that is not a request to join"
        ledger = Ledger(state)
        if asked.wants == "passes" and (launch := ledger.joined(asked.token, address)):
            packed = (passing / "passes" / f"{launch.pool}.json").read_bytes()
            channel.sendall(b"%d\n" % len(packed) + packed)
            return f"{launch.node} was given credentials for its data"
        if asked.wants == "failed" and (launch := ledger.joined(asked.token, address)):
            ledger.update(launch, cause="", error=asked.why or "it gave no reason")
            (passing / "wake").touch()
            channel.sendall(b"0\n")
            return f"{launch.node} could not carry out its kit: {asked.why}"
        holders = _await_address(ledger, asked.token, address, passing / "wake") if asked.wants == "kit" else []
        now = time.time()
        if not (holders and (launch := ledger.redeem(asked.token, address, asked.host_key, now, asked.secret))):
            refusal = _refusal(ledger, holders, address)
            channel.sendall(refusal.line())
            return f"{address} was refused: {refusal.refused}"
        packed, digest = pack.pack(settings, launch.pool)
        channel.sendall(b"%d\n%b%b\n" % (len(packed), packed, launch.node.encode()))
    announce(launch.node, asked.host_key)
    with ledger.together():
        ledger.update(launch, kit=digest)
        ledger.record(now, launch.node, f"joined from {address}, {now - launch.created:.1f} s after it was asked for")
    return f"{address} joined as {launch.node}"


def _announce(node: str, key: str) -> None:
    (places.RUN / "joined" / node).touch()
    run(["scontrol", "update", f"nodename={node}", f'extra={{"ssh":"{key}"}}'], timeout=20)


if __name__ == "__main__":
    try:
        print(serve(socket.socket(fileno=0), places.STATE, places.SETTINGS, _announce), file=sys.stderr)
    except (OSError, SlurmError) as error:
        print(error, file=sys.stderr)
