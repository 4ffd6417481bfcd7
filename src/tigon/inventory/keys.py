"""The cluster's secrets: from Vault, from the store, or made now."""

import base64
import hashlib
import hmac
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tigon.base.problems import InvalidInventory, Problem
from tigon.site.schema.operations import STATE
from tigon.site.schema.site import Site

_PUBLIC = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
_PRIVATE = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()


def new_ssh_key() -> str:
    return Ed25519PrivateKey.generate().private_bytes(*_PRIVATE).decode()


def public_ssh_key(private: str) -> str:
    return serialization.load_ssh_private_key(private.encode(), None).public_key().public_bytes(*_PUBLIC).decode()


def _new_word() -> str:
    return secrets.token_urlsafe(96)


ROTATED: dict[str, Callable[[], str]] = {"slurm_key": _new_word, "admin_key": new_ssh_key, "host_seed": _new_word}


@dataclass(frozen=True)
class Held:
    """What the controller has. None of it is a secret."""

    slurm_key_ids: Sequence[str] = ()  # the one that it signs with first
    admin_public: str = ""
    host_keys: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of one netboot node, the one in use first


@dataclass(frozen=True)
class Keys:
    files: dict[str, str] = field(repr=False)  # the content of each secret file, by the name that roles use
    generated: dict[str, str] = field(repr=False)  # new, and so to be stored
    admin_public: str  # of the one that the controller uses
    admin_accepted: list[str]
    slurm_key_ids: list[str]
    host_seeds: list[str] = field(repr=False)  # of the keys that hosts accept, the one in use first

    @property
    def slurm_key_id(self) -> str:
        """Of the one that hosts sign with."""
        return self.slurm_key_ids[0]

    def host_key(self, node: str) -> tuple[str, str]:
        """Private and public, and the same at every boot."""
        return _host_key(self.host_seeds[0], node)

    def host_keys_accepted(self, node: str) -> list[str]:
        return [_host_key(seed, node)[1].split()[1] for seed in self.host_seeds]


def _host_key(seed: str, node: str) -> tuple[str, str]:
    """OpenSSH's own format would differ each time it is written."""
    key = Ed25519PrivateKey.from_private_bytes(hmac.digest(seed.encode(), node.encode(), "sha256"))
    private = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, _PRIVATE[2])
    return private.decode(), key.public_key().public_bytes(*_PUBLIC).decode()


def given(site: Site) -> dict[str, str]:
    return {name: value.get_secret_value().strip() for name, value in site.secrets if value is not None}


def in_use(site: Site) -> list[str]:
    return [name for name in ROTATED if name != "host_seed" or any(pool.netboot for pool in site.pools.values())]


def cluster_keys(site: Site, stored: Mapping[str, str], held: Held | None = None, step: str = "add") -> Keys:
    """A rotation has three steps: all hosts `add` the new keys, `switch` to them, and `drop` the former ones.

    The controller's keys show how far it has come, so any run goes on from there and none goes back.
    """
    makers = {name: ROTATED[name] for name in in_use(site)}
    generated = {name: make() for name, make in makers.items() if name not in given(site) and name not in stored}
    values, held = {**generated, **stored, **given(site)}, held or Held()

    ring = [_jwk(values["slurm_key"])]
    former = _jwk(values.get("former_slurm_key", values["slurm_key"]))
    if former not in ring and former["kid"] in held.slurm_key_ids and step != "drop":
        ring.insert(step == "switch" or held.slurm_key_ids[0] == ring[0]["kid"], former)
    jwks = {"keys": [ring[0], *({k: v for k, v in key.items() if k != "use"} for key in ring[1:])]}

    admins = [_admin(values, "admin_key")]
    if "former_admin_key" in values and (old := _admin(values, "former_admin_key")) not in admins:
        admins = [old, *admins] if old[1] == held.admin_public and step == "add" else admins
    files = {"slurm_jwks": json.dumps(jwks) + "\n", "admin_key": admins[0][0], **_for_services(site)}
    publics, ids = [public for _, public in admins], [key["kid"] for key in ring]
    return Keys(files, generated, publics[0], publics, ids, _host_seeds(values, held, step))


def _host_seeds(values: Mapping[str, str], held: Held, step: str) -> list[str]:
    new = values.get("host_seed", "")
    former = values.get("former_host_seed", new)
    for node, accepted in held.host_keys.items() if former != new and step != "drop" else ():
        new_key, former_key = (_host_key(seed, node)[1].split()[1] for seed in (new, former))
        if former_key in accepted:
            return [new, former] if step == "switch" or accepted[0] == new_key else [former, new]
    return [new]


def _jwk(secret: str) -> dict[str, str]:
    key_id = hashlib.sha256(b"tigon key id " + secret.encode()).hexdigest()[:16]
    return {
        "alg": "HS256",
        "kty": "oct",
        "use": "default",
        "kid": key_id,
        "k": base64.b64encode(secret.encode()).decode(),
    }


def _admin(values: Mapping[str, str], name: str) -> tuple[str, str]:
    private = values[name].strip().replace("\r\n", "\n") + "\n"
    try:
        return private, public_ssh_key(private)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        problem = Problem(f"cluster_secrets.{name}", "is not an OpenSSH private key without a passphrase")
        raise InvalidInventory([problem]) from None


def _for_services(site: Site) -> dict[str, str]:
    shares = {name: fs.secret for name, fs in site.filesystems.items()} | {
        STATE: site.failover and site.failover.secret
    }
    files = {f"filesystem_{name}": secret.get_secret_value().strip() for name, secret in shares.items() if secret}
    if site.directory and site.directory.bind_password:
        password = site.directory.bind_password.get_secret_value().strip("\r\n")
        if "\n" in password or "\r" in password:
            raise InvalidInventory([Problem("cluster_directory.bind_password", "holds a line break")])
        files["directory"] = f"[domain/tigon]\nldap_default_authtok = {password}\n"
    return files
