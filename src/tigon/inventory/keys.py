"""The cluster's secrets: from Vault, from the store, or made now."""

import base64
import hashlib
import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tigon.site.problems import InvalidInventory, Problem
from tigon.site.schema import Site

_PUBLIC = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
_PRIVATE = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()


def new_ssh_key() -> str:
    return Ed25519PrivateKey.generate().private_bytes(*_PRIVATE).decode()


def public_ssh_key(private: str) -> str:
    return serialization.load_ssh_private_key(private.encode(), None).public_key().public_bytes(*_PUBLIC).decode()


@dataclass(frozen=True)
class Keys:
    files: dict[str, str] = field(repr=False)  # the content of each secret file, by the name that roles use
    generated: dict[str, str] = field(repr=False)  # new, and so to be stored
    admin_public: str
    slurm_key_id: str


def cluster_keys(site: Site, stored: Mapping[str, str]) -> Keys:
    given = {name: value.get_secret_value().strip() for name, value in site.secrets if value is not None}
    makers = {"slurm_key": lambda: secrets.token_urlsafe(96), "admin_key": new_ssh_key}
    generated = {name: make() for name, make in makers.items() if name not in given and name not in stored}
    values = {**generated, **stored, **given}
    admin = values["admin_key"].strip().replace("\r\n", "\n") + "\n"
    try:
        public = public_ssh_key(admin)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        problem = Problem("cluster_secrets.admin_key", "is not an OpenSSH private key without a passphrase")
        raise InvalidInventory([problem]) from None
    key = values["slurm_key"].encode()
    key_id = hashlib.sha256(b"tigon key id " + key).hexdigest()[:16]
    jwk = {"alg": "HS256", "kty": "oct", "use": "default", "kid": key_id, "k": base64.b64encode(key).decode()}
    files = {"slurm_jwks": json.dumps({"keys": [jwk]}) + "\n", "admin_key": admin}
    files |= {
        f"filesystem_{n}": fs.secret.get_secret_value().strip() for n, fs in site.filesystems.items() if fs.secret
    }
    if site.directory and site.directory.bind_password:
        password = site.directory.bind_password.get_secret_value().strip("\r\n")
        if "\n" in password or "\r" in password:
            raise InvalidInventory([Problem("cluster_directory.bind_password", "holds a line break")])
        files["directory"] = f"[domain/tigon]\nldap_default_authtok = {password}\n"
    return Keys(files, generated, public, key_id)
