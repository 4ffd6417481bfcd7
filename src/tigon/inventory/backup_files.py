"""Backups on the control host: encrypting one, and opening one with an operator's private key."""

import base64
import contextlib
import hashlib
import re
import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from tigon.base.files import replacing
from tigon.base.problems import BadInput
from tigon.slurm import backup_archive

Ask = Callable[[Path], bytes]  # for a key's passphrase

_AGE = b"age-encryption.org/v1\n"
_LONGEST_KEY, _LONGEST_HEADER = 65_536, 2**20
_OPENSSH = b"-----BEGIN OPENSSH PRIVATE KEY-----"
_PUBLIC = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
_PRIVATE = serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()


class _OtherKey(Exception):
    pass


def write(path: Path, cluster: str, parts: Mapping[str, Path], recipients: Sequence[str], scratch: Path) -> None:
    """It gets its name once it has been read back, with a key that is made for that and then forgotten."""
    import pyrage

    once = pyrage.x25519.Identity.generate()
    readers = [(pyrage.x25519 if key.startswith("age1") else pyrage.ssh).Recipient.from_str(key) for key in recipients]
    try:
        with contextlib.ExitStack() as stack:
            clear = stack.enter_context(tempfile.TemporaryFile(dir=scratch))
            backup_archive.pack(
                clear, cluster, {name: stack.enter_context(part.open("rb")) for name, part in parts.items()}
            )
            clear.seek(0)
            with replacing(path) as draft:
                pyrage.encrypt_io(clear, draft, [*readers, once.to_public()])
                draft.flush()
                with _decrypted(Path(draft.name), once, scratch) as again:
                    backup_archive.unpack(again, path, cluster)
    except pyrage.EncryptError as error:
        raise OSError(f"{path} could not be written: {error}") from None


def read(path: Path, cluster: str, folder: Path, key_files: Iterable[Path], ask: Ask) -> dict[str, Any]:
    """Its manifest, once its parts lie in the folder. One that is not encrypted needs no key."""
    if not path.is_file():
        raise BadInput(f"There is no backup {path}.")
    with path.open("rb") as file:
        header = file.read(_LONGEST_HEADER).partition(b"\n---")[0]
        if not header.startswith(_AGE):
            file.seek(0)
            return backup_archive.unpack(file, path, cluster, folder)
    for identity in _identities(header, key_files, ask):
        with contextlib.suppress(_OtherKey), _decrypted(path, identity, folder) as clear:
            return backup_archive.unpack(clear, path, cluster, folder)
    raise BadInput(
        f"No private key that was found opens {path}, and nothing was changed. "
        "Name one with -e tigon_backup_key=FILE. An SSH agent cannot decrypt."
    )


@contextlib.contextmanager
def _decrypted(path: Path, identity: Any, scratch: Path) -> Iterator[IO[bytes]]:
    import pyrage

    with path.open("rb") as file, tempfile.TemporaryFile(dir=scratch) as clear:
        try:
            pyrage.decrypt_io(file, clear, [identity])
        except (pyrage.DecryptError, OSError) as error:
            if "no matching keys" in str(error).lower():
                raise _OtherKey from None
            if "os error" in str(error) or getattr(error, "errno", None):
                raise OSError(f"{path} could not be decrypted into {scratch}: {error}") from None
            raise backup_archive.damaged(path, f"age cannot decrypt it ({error})") from None
        clear.seek(0)
        yield clear


def _identities(header: bytes, key_files: Iterable[Path], ask: Ask) -> Iterator[Any]:
    """Those with a passphrase come last, and only if the header names them."""
    import pyrage

    locked = {}
    for path in key_files:
        data = _content(path)
        for secret in re.findall(rb"^AGE-SECRET-KEY-1\w+", data, re.MULTILINE):
            with contextlib.suppress(pyrage.IdentityError):
                yield pyrage.x25519.Identity.from_str(secret.decode())
        if (public := public_key(path)) and _tag(public) in header.split():
            if key := _load(data, None):
                yield pyrage.ssh.Identity.from_buffer(key.private_bytes(*_PRIVATE))
            else:
                locked[public] = path
    for path in locked.values():
        if key := _load(_content(path), ask(path)):
            yield pyrage.ssh.Identity.from_buffer(key.private_bytes(*_PRIVATE))
    if locked:
        raise BadInput(f"That is not the passphrase of {' or '.join(map(str, locked.values()))}. Nothing was changed.")


def _tag(public: str) -> bytes:
    """How age's header names an SSH key."""
    return base64.b64encode(hashlib.sha256(base64.b64decode(public.split()[1])).digest()[:4]).rstrip(b"=")


def _content(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LONGEST_KEY:
            return path.read_bytes().strip()
    return b""


def _load(data: bytes, passphrase: bytes | None) -> Any:
    load = serialization.load_ssh_private_key if data.startswith(_OPENSSH) else serialization.load_pem_private_key
    try:
        return load(data, passphrase)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None


def public_key(path: Path) -> str | None:
    """Of a private SSH key in a file, without its passphrase. OpenSSH's format has it in the clear."""
    data = _content(path)
    with contextlib.suppress(ValueError, struct.error):
        if data.startswith(_OPENSSH):
            rest = base64.b64decode(b"".join(data.splitlines()[1:-1])).removeprefix(b"openssh-key-v1\0")
            for _ in ("cipher", "key derivation", "its options"):
                rest = _split(rest)[1]
            blob = _split(rest[4:])[0]  # after the number of keys
            return f"{_split(blob)[0].decode()} {base64.b64encode(blob).decode()}"
        if re.match(rb"-----BEGIN (\w+ )?PRIVATE KEY", data):
            key = _load(data, None)
            line = key.public_key().public_bytes(*_PUBLIC) if key else _content(path.with_name(f"{path.name}.pub"))
            kind, text = line.decode().split()[:2]
            return f"{kind} {base64.b64encode(base64.b64decode(text)).decode()}"
    return None


def _split(data: bytes) -> tuple[bytes, bytes]:
    end = 4 + struct.unpack_from(">I", data)[0]
    return data[4:end], data[end:]
