"""What the inventory says to the portal, and where things are."""

import json
from pathlib import Path
from typing import NamedTuple

from tigon.base.errors import Failed

VERSION = 1
FILE = Path("/etc/tigon/portal.json")
READS, CHANGES = b"+", b"!"  # what the server tells the authenticator of each request


class Settings(NamedTuple):
    cluster: str
    port: int = 443
    session_time: int = 8 * 3600
    attempts: int = 5
    attempts_time: int = 900
    authenticator: Path = Path("/run/tigon-portal/gate")
    xterm: Path = Path("/usr/share/javascript/xterm")


def load() -> Settings:
    values = json.loads(FILE.read_text())
    if (version := values.pop("version")) != VERSION:
        raise Failed(f"{FILE} has format {version}, and this Tigon reads {VERSION}. Run site.yml.")
    return Settings(**values)
