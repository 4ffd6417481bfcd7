"""The server, which systemd runs as a user with no rights."""

import os
from pathlib import Path

import uvicorn

from tigon.base.programs import run

from . import settings
from .pages import application


def _certified() -> Path:
    """The folder with the site's certificate, or else with one that this host has signed."""
    if (given := Path("/etc/tigon/portal") / "certificate.pem").exists():
        return given.parent
    if not ((own := Path(os.environ["STATE_DIRECTORY"])) / "certificate.pem").exists():
        name = os.uname().nodename
        run([
            "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
            "-days", "3650", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}",
            "-keyout", own / "key.pem", "-out", own / "certificate.pem",
        ])  # fmt: skip
    return own


def main() -> None:
    given, folder = settings.load(), _certified()
    uvicorn.run(
        application(given), host="0.0.0.0", port=given.port, ssl_ciphers="ECDHE+AESGCM:ECDHE+CHACHA20",
        ssl_certfile=folder / "certificate.pem", ssl_keyfile=folder / "key.pem",
        ws="wsproto", ws_max_size=2**20, proxy_headers=False, server_header=False, access_log=False,
        timeout_graceful_shutdown=2,
    )  # fmt: skip


if __name__ == "__main__":
    main()
