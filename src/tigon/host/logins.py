"""How Ansible has logged in, so that a run never takes away its own way in."""

import re
from pathlib import Path

from tigon.base.programs import attempt

PASSWORD_ADMINS = Path("/etc/ssh/tigon/password-admins")


def accepted(log: str, caller: str, port: int) -> dict[str, object] | None:
    """The user of that connection, and whether it took a password at any step."""
    steps = re.findall(rf"^(Accepted|Partial) (\S+) for (\S+) from {re.escape(caller)} port {port} ", log, re.MULTILINE)
    if not steps:
        return None
    return {"user": steps[-1][2], "password": any(how.startswith(("password", "keyboard")) for _, how, _ in steps)}


def login(caller: str | None, port: int) -> dict[str, object] | None:
    """None where sshd's log does not tell."""
    if not caller:
        return None
    # By root's lines alone, since any user may write to the journal.
    matches = ["_UID=0", "_COMM=sshd", "_COMM=sshd-session"]
    log = attempt(["journalctl", "--boot", "--output=cat", "--lines=5000", *matches], timeout=20)[1]
    return accepted(log, caller, port)


def password_admins() -> list[str]:
    return PASSWORD_ADMINS.read_text().split() if PASSWORD_ADMINS.exists() else []
