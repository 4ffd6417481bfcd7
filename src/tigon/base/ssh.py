"""Root on a controller reaches root on another host of the cluster."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .programs import Outcome, capture

KEY = "/etc/tigon/secrets/admin_key"
UNREACHED = 255  # ssh's own exit status


@dataclass(frozen=True)
class Remote:
    """Whatever answers at an address and has one of `host_keys`, each as `TYPE BASE64`.

    With no keys it is checked against the cluster's known hosts, and with `any_key` not at all.
    """

    address: str
    host_keys: Sequence[str] = ()
    any_key: bool = False
    connect_seconds: int = 20
    compress: bool = False

    def command(self, words: Sequence[str]) -> list[str]:
        options = ["BatchMode=yes", "LogLevel=ERROR", "UserKnownHostsFile=/dev/null", "ServerAliveInterval=20"]
        options += [f"ConnectTimeout={self.connect_seconds}", f"Compression={'yes' if self.compress else 'no'}"]
        options.append(f"StrictHostKeyChecking={'no' if self.any_key else 'yes'}")
        if self.host_keys or self.any_key:
            options.append("GlobalKnownHostsFile=/dev/null")
        if self.host_keys:
            known = r"\n".join(f"{self.address} {key}" for key in self.host_keys)
            options.append(f"KnownHostsCommand=/usr/bin/echo -e {known}")
        ssh = ["ssh", "-F/dev/null", f"-i{KEY}", *(f"-o{option}" for option in options)]
        return [*ssh, f"root@{self.address}", shlex.join(words)]

    def capture(self, words: Sequence[str], **options: Any) -> Outcome:
        return capture(self.command(words), **options)


def ed25519(*keys: str) -> list[str]:
    """Host keys, from their Base64 alone."""
    return [f"ssh-ed25519 {key}" for key in keys]


def complaint(done: Outcome) -> str:
    """Why a command failed, in one short line."""
    return " ".join((done.stderr or done.stdout).split())[-300:] or "it failed"
