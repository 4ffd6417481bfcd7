"""Whether someone who has logged in could still do so. This runs as root."""

import contextlib
import fcntl
import hashlib
import os
import pwd
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

LOGIN_SERVICE, ACCOUNT_SERVICE = "tigon-portal", "tigon-portal-account"
SHADOW = Path("/etc/shadow")
REFUSED = Path("/run/tigon-portal/refused")
_PASSWORD_SECONDS = 60

Pam = Callable[[str, str, str], bool]  # a name, a password, and the service


def password_hash(name: str) -> str | None:
    """None for a user whom this host's files do not have."""
    rows = (line.split(":") for line in SHADOW.read_text(errors="replace").splitlines())
    return next((row[1] for row in rows if row[0] == name and len(row) > 1), None)


class Account:
    """A local password is watched by its hash. Only a directory can say whether one of its own still holds."""

    def __init__(self, user: pwd.struct_passwd, password: str, hashed: str | None, pam: Pam) -> None:
        """`hashed` is from before PAM took the password."""
        self.user, self._hash, self._pam = user, hashed, pam
        self._groups = set(os.getgrouplist(user.pw_name, user.pw_gid))
        self._password = None if hashed and hashed.startswith("$") else password
        self._confirmed = time.monotonic()
        if self._password:
            self._mark = hashlib.scrypt(password.encode(), salt=user.pw_name.encode(), n=2**14, r=8, p=1)
            with self._last_refused() as refused:
                if refused.read() == self._mark:
                    refused.truncate(0)

    def objection(self, to_change: bool = False) -> str | None:
        """Why the login must end. A directory is asked for the password before any change, and each minute."""
        name = self.user.pw_name
        try:
            now = pwd.getpwnam(name)
        except KeyError:
            return "the account is gone"
        if now.pw_uid != self.user.pw_uid:
            return "the name is another account's"
        if password_hash(name) != self._hash:
            return "the password was changed or locked"
        if not self._pam(name, "", ACCOUNT_SERVICE):
            return "the account has expired, or may no longer log in"
        if not self._groups <= set(os.getgrouplist(name, now.pw_gid)):
            return "the account has left a group"
        due = to_change or time.monotonic() > self._confirmed + _PASSWORD_SECONDS
        if self._password and due and not self._holds(self._password):
            return "the directory no longer takes the password"
        return None

    def _holds(self, password: str) -> bool:
        """Of a user's logins only one tries a password that has gone, or the directory might lock the account."""
        with self._last_refused() as refused:
            if refused.read() == self._mark:
                return False
            if not self._pam(self.user.pw_name, password, LOGIN_SERVICE):
                refused.truncate(0)
                refused.write(self._mark)
                return False
        self._confirmed = time.monotonic()
        return True

    @contextlib.contextmanager
    def _last_refused(self) -> Iterator[BinaryIO]:
        REFUSED.mkdir(mode=0o700, exist_ok=True)
        with (REFUSED / str(self.user.pw_uid)).open("a+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            yield file
