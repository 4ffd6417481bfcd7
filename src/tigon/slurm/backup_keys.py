"""The public keys by which operators log in to the controller, which backups are encrypted to by default."""

import contextlib
import grp
import os
import pwd
import re
from collections.abc import Iterator
from pathlib import Path

from tigon.base.programs import attempt

_USUAL_FILES = ".ssh/authorized_keys .ssh/authorized_keys2"
_FROM_THE_INVENTORY = "/etc/ssh/tigon/keys"  # researchers' keys, and the cluster's own
_LINE = re.compile(r'(?P<options>(?:[^\s"]|"(?:\\.|[^"\\])*")+\s+)??(?P<key>(?:ssh|ecdsa|sk)-\S+\s+AAAA\S+)')
_LIMITED = {"command", "cert-authority", "expiry-time"}


def logins(authorized_keys: str) -> Iterator[str]:
    """A key that may run only one command, that signs others or that expires is no operator's own."""
    for line in map(str.strip, authorized_keys.splitlines()):
        if not line.startswith("#") and (found := _LINE.match(line)):
            options = re.sub(r'="(?:\\.|[^"\\])*"', "", found["options"] or "").strip().lower().split(",")
            if _LIMITED.isdisjoint(options):
                yield " ".join(found["key"].split())


def _files(user: pwd.struct_passwd) -> Iterator[Path]:
    _, settings = attempt(["sshd", "-T", "-C", f"user={user.pw_name}"], timeout=60)
    found = re.search(r"^authorizedkeysfile (.*)", settings, re.MULTILINE)
    tokens = {"%h": user.pw_dir, "%u": user.pw_name, "%U": str(user.pw_uid), "%%": "%"}
    for pattern in (found[1] if found else _USUAL_FILES).split():
        path = Path(user.pw_dir, re.sub("%[huU%]", lambda token: tokens[token[0]], pattern))
        if not path.is_relative_to(_FROM_THE_INVENTORY):
            yield path


def of_operators() -> list[str]:
    """Of the account that Ansible connects as, and of every other that has run it here."""
    names, keys = {os.environ.get("SUDO_USER") or "root"}, list[str]()
    with contextlib.suppress(KeyError):
        names.update(grp.getgrnam("tigon-admins").gr_mem)
    for name in sorted(names):
        with contextlib.suppress(KeyError):
            for path in _files(pwd.getpwnam(name)):
                # As that user, since a shared home may not trust root.
                readable, text = attempt(["runuser", "-u", name, "--", "head", "-c", "1M", str(path)], timeout=60)
                keys += logins(text) if readable else ()
    return keys
