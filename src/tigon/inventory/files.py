"""The site's own scripts and signing keys, which the inventory names by path."""

from collections.abc import Iterator
from pathlib import Path

from tigon.base.problems import Problem
from tigon.host.disks import header
from tigon.site.schema.site import Site

from .text import decode

MAX_BYTES = 1024**2
_ALERT = "cluster_vm.audit.alert"
_CERTIFICATE = "cluster_portal.certificate"


def site_files(site: Site, folder: Path, found: dict[str, bytes]) -> Iterator[Problem]:
    """Reads each file into `found`, and yields what is wrong with any."""
    named = [(f"cluster_hooks.{kind}", path) for kind, paths in site.hooks for path in paths]
    named += [(f"cluster_software.repositories.{name}.key", r.key) for name, r in site.software.repositories.items()]
    if site.directory and site.directory.ca_certificate:
        named.append(("cluster_directory.ca_certificate", site.directory.ca_certificate))
    if site.vm.audit and site.vm.audit.alert:
        named.append((_ALERT, site.vm.audit.alert))
    if site.portal and site.portal.certificate:
        named.append((_CERTIFICATE, site.portal.certificate))
    named += [("cluster_health.scripts", path) for path in site.health.scripts]
    named += [("cluster_monitoring.rules", path) for path in site.monitoring.rules]
    yield from _disks(site, folder)
    for key, path in named:
        file = folder / path
        try:
            if not file.is_file():
                raise ValueError(f"there is no file {file}")
            if file.stat().st_size > MAX_BYTES:
                raise ValueError(f"{file} is larger than 1 MiB")
            data = file.read_bytes()
            if key.startswith(("cluster_hooks", "cluster_health", _ALERT)):
                data = decode(data).lstrip().encode(errors="surrogateescape")
                if not data.startswith(b"#!") and not key.endswith("submit"):
                    raise ValueError(f"{file} does not begin with #!, so it could not be run")
            if key == _CERTIFICATE and site.portal and site.portal.key:
                _require_pair(file, decode(data), decode(site.portal.key.get_secret_value().encode()))
            found[path] = data
        except (OSError, ValueError) as error:
            yield Problem(key, str(error))


def _require_pair(file: Path, certificate: str, key: str) -> None:
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    try:
        public = x509.load_pem_x509_certificates(certificate.encode())[0].public_key()
    except ValueError:
        raise ValueError(f"{file} has no certificate in PEM form") from None
    try:
        own = load_pem_private_key(key.encode(), None).public_key()
    except (ValueError, TypeError):
        raise ValueError("cluster_portal.key is not the text of a PEM key without a passphrase") from None
    if own != public:
        raise ValueError(f"the first certificate in {file} is not that of cluster_portal.key")


def _disks(site: Site, folder: Path) -> Iterator[Problem]:
    for name, file in ((name, folder / image.file) for name, image in site.images.items() if image.file):
        try:
            if not file.is_file():
                raise ValueError("there is no such file")
            with file.open("rb") as disk:
                header(disk.fileno())
        except (OSError, ValueError) as error:
            yield Problem(f"cluster_images.{name}.file", f"{file}: {error}")
