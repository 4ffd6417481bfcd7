"""Whether the machine at a node's address is that node.

At each boot a node makes an SSH host key of its own. Every proof names that key, and secrets are then sent only to
whoever holds it. So a machine that passes the questions on to the real node gets answers that it cannot use.
"""

import base64
import hashlib
import hmac
import json
import re
import secrets
import tempfile
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tigon.base import ssh
from tigon.base.errors import Failed, Unreadable
from tigon.base.files import write
from tigon.base.nodelist import fold
from tigon.base.programs import run
from tigon.host.cluster_settings import Settings

from . import agent

VERSION = 1
LEAST_FINGERPRINT = 16  # characters, which are 96 bits
_GONE_SECONDS = 300  # a machine that waits knocks far more often
_LONGEST_ANSWER = 4096
_NO_TPM = {"tools": "its image lacks tpm2-tools", "tpm": "it shows no TPM 2.0"}


class Unreached(Failed):
    pass


class Records:
    """A file for each fact about a node, so that no two writers need a lock. Both controllers see them.

    `tpm` is its enrolled TPM, `ticket` the secret that goes along with a reboot, `approved` the host keys that may
    join, and `waiting` the machine that was last refused. `uses-tpm` is about an image on which a TPM has worked.
    """

    def __init__(self, nodes_folder: Path) -> None:
        self.folder = nodes_folder / "admission"

    def get(self, kind: str, name: str) -> dict[str, Any]:
        try:
            record: dict[str, Any] = json.loads((path := self.folder / f"{name}.{kind}").read_text())
        except FileNotFoundError:
            return {}
        if record["version"] != VERSION:
            raise Unreadable(f"{path} has format {record['version']}, and this Tigon reads {VERSION}. Upgrade Tigon.")
        return record

    def put(self, kind: str, name: str, **values: object) -> None:
        self.folder.mkdir(exist_ok=True)
        mode = 0o600 if kind == "ticket" else 0o644
        write(self.folder / f"{name}.{kind}", json.dumps({"version": VERSION, **values}).encode(), mode)

    def drop(self, name: str, *kinds: str) -> None:
        for kind in kinds:
            (self.folder / f"{name}.{kind}").unlink(missing_ok=True)

    def forget(self, node: str) -> None:
        self.drop(node, "tpm", "ticket", "approved", "waiting")

    def keep_only(self, nodes: Collection[str]) -> None:
        """A machine that has left the inventory must not get in when its name is used again."""
        for name in {path.stem for path in self.folder.glob("[!.]*")} - set(nodes):
            self.forget(name)


@dataclass(frozen=True)
class Machine:
    """Whatever answers at an address and has one of these host keys. With None for them, whatever answers."""

    address: str
    keys: Sequence[str] | None

    @property
    def remote(self) -> ssh.Remote:
        return ssh.Remote(self.address, ssh.ed25519(*self.keys or ()), any_key=self.keys is None)

    def ask(self, step: str, **arguments: object) -> dict[str, Any]:
        command = ["python3", "-Ic", Path(agent.__file__).read_text()]
        request = json.dumps({"step": step, "arguments": arguments}).encode()
        done = self.remote.capture(command, stdin=request, timeout=600)
        if not done.ok:
            raise (Unreached if done.status == ssh.UNREACHED else Failed)(_printable(ssh.complaint(done)))
        try:
            answer = dict(json.loads(done.stdout[-_LONGEST_ANSWER:]))
        except (ValueError, TypeError, RecursionError):
            raise Failed("its answer is not that of a node") from None
        if "error" in answer:
            raise Failed(_printable(answer["error"]))
        return answer


def _printable(words: object) -> str:
    return re.sub(r"[^ -~]", " ", str(words))[-300:]


def _field(answer: Mapping[str, Any], name: str, pattern: str) -> str:
    """The answer may be anyone's."""
    if not isinstance(value := answer.get(name), str) or not re.fullmatch(pattern, value, re.ASCII):
        raise Failed(f"its answer has no proper {name}")
    return value


@dataclass(frozen=True)
class Hello:
    key: str
    image: str
    joined: str  # when, or nothing if it has not
    wants_reboot: bool
    ticket_signature: str

    @classmethod
    def of(cls, machine: Machine) -> "Hello":
        said = machine.ask("hello")
        return cls(
            _field(said, "key", r"AAAAC3NzaC1lZDI1NTE5AAAAI[A-Za-z0-9+/]{43}"),
            _field(said, "image", r"[\w-]{1,80}"),
            _field(said, "joined", r"(\d{1,12}\.\d{1,12})?"),
            said.get("wants_reboot") is True,
            _field(said, "ticket_signature", r"([0-9a-f]{64})?"),
        )


def fingerprint(key: str) -> str:
    """As ssh-keygen prints it, after `SHA256:`."""
    return base64.b64encode(hashlib.sha256(base64.b64decode(key)).digest()).decode().rstrip("=")


def _challenge(machine: Machine, tpm: Mapping[str, Any], endorsement_key: str, key: str) -> None:
    """Passes only if that TPM is in the machine that has this host key."""
    secret, holder = secrets.token_bytes(32), _field(tpm, "holder", r"[0-9a-f]{68}")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ek.pub").write_bytes(bytes.fromhex(endorsement_key))
        seal = ["tpm2_makecredential", "--tcti=none", "--public=ek.pub", "--secret=-", f"--name={holder}", "-osealed"]
        run(seal, cwd=folder, stdin=secret)
        sealed = Path(folder, "sealed").read_bytes().hex()
    said = _field(machine.ask("unseal", sealed=sealed), "signature", r"[0-9a-f]{64}")
    if not hmac.compare_digest(said, agent.signature(secret, key)):
        raise Failed("the enrolled TPM did not vouch for its host key")


def _describe_tpm(machine: Machine) -> dict[str, Any]:
    if "lacks" in (tpm := machine.ask("describe_tpm")):
        raise Failed(_NO_TPM[_field(tpm, "lacks", "|".join(_NO_TPM))])
    return tpm


def proof(rule: str, records: Records, node: str, address: str, hello: Hello) -> str | None:
    """How the holder of `hello.key` has shown that it is the node. If it has not, it is noted as waiting."""
    now, why = time.time(), "it has booted"
    if rule == "network":
        return "its address"
    if hello.key in (approved := records.get("approved", node)).get("keys", ()):
        return str(approved["by"])
    if (ticket := records.get("ticket", node)) and now < ticket["until"]:
        wanted = agent.signature(bytes.fromhex(ticket["secret"]), hello.key)
        if hmac.compare_digest(hello.ticket_signature, wanted):
            return "its ticket"
    if rule == "tpm":
        try:
            if not (enrolled := records.get("tpm", node).get("endorsement_key")):
                raise Failed("no TPM is enrolled for it")
            machine = Machine(address, [hello.key])
            if (tpm := _describe_tpm(machine)).get("endorsement_key") != enrolled:
                raise Failed("its TPM is not the enrolled one")
            _challenge(machine, tpm, enrolled, hello.key)
            records.put("uses-tpm", hello.image)
            return "its TPM"
        except Failed as error:
            why = str(error)
    records.put("waiting", node, key=hello.key, why=why, at=now)
    return None


def enrol(records: Records, node: str, machine: Machine) -> None:
    """For a machine that is known to be the node. The TPM is tried now, and not first after a power cut."""
    hello, tpm = Hello.of(machine), _describe_tpm(machine)
    endorsement_key = _field(tpm, "endorsement_key", r"([0-9a-f]{2}){1,1000}")
    _challenge(machine, tpm, endorsement_key, hello.key)
    records.put("uses-tpm", hello.image)
    records.put("tpm", node, endorsement_key=endorsement_key)


def ticket_for(given: Settings, records: Records, node: str, image: str) -> str | None:
    """For a node that is about to boot this image, unless it will get in without. The same until it is used."""
    assert given.boot
    rule, seconds = given.boot["admit"], given.boot["seconds"]
    # A rollback may be to an image that has no tpm2-tools.
    has_tools = image == given.pools[given.machines[node]["pool"]]["image"] or records.get("uses-tpm", image)
    if rule == "network" or (rule == "tpm" and records.get("tpm", node) and has_tools):
        return None
    former, now = records.get("ticket", node), time.time()
    secret: str = former["secret"] if former and now < former["until"] else secrets.token_hex(32)
    records.put("ticket", node, secret=secret, until=now + seconds)
    return secret


def waiting(given: Settings, records: Records) -> dict[str, dict[str, Any]]:
    found = {node: records.get("waiting", node) for node in given.machines}
    return {node: each for node, each in found.items() if each and time.time() - each["at"] < _GONE_SECONDS}


def survey(given: Settings, records: Records, joined: Collection[str]) -> dict[str, Any]:
    waits = waiting(given, records)
    by_tpm = given.machines if given.boot and given.boot.get("admit") == "tpm" else ()
    return {
        "waiting": {node: each["why"] for node, each in waits.items()},
        "unenrolled": [n for n in by_tpm if n in joined and n not in waits and not records.get("tpm", n)],
    }


def approve(given: Settings, records: Records, fingerprints: Mapping[str, str | None]) -> None:
    """Admits the machines that wait now, all or none. With None for a fingerprint, whichever machine it is."""
    waits = waiting(given, records)
    if absent := [node for node in fingerprints if node not in waits]:
        raise Failed(f"No machine waits to be admitted as {fold(absent)}. See: tigon status")
    for node, typed in fingerprints.items():
        if typed is not None and not fingerprint(waits[node]["key"]).startswith(typed):
            raise Failed(
                f"The machine that waits as {node} has another fingerprint, so no node was admitted. "
                "If its console shows the one that you gave, another machine has its address."
            )
    for node in fingerprints:
        records.drop(node, "tpm")  # this may be another machine, whose own is enrolled when it joins
        records.put("approved", node, keys=[waits[node]["key"]], by="an operator")
