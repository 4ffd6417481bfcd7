"""All of the portal that runs as root: it checks one password with PAM, and becomes that user's agent."""

import os
import pwd
import re
import time
from collections.abc import Callable

from tigon.programs import say
from tigon.vm.service import accepted

_FIRST_UID, _NOBODY = 1000, 65534
_REFUSAL_SECONDS = 3  # whatever the cause, so that it tells no names
# A login shell, so that it has the user's settings. The connection is on descriptor 3, out of their profile's way.
_AGENT = "PYTHONPATH=/usr/local/lib/tigon exec /usr/bin/python3 -BPsm tigon.portal.agent"


def admitted(name: str, password: str, check: Callable[[str, str], bool]) -> pwd.struct_passwd | None:
    """PAM is not asked about root or any system account, so nobody can guess at their passwords here."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII) or not password or "\0" in password:
        return None
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        return None
    return user if user.pw_uid >= _FIRST_UID and user.pw_uid != _NOBODY and check(user.pw_name, password) else None


def _by_pam(name: str, password: str) -> bool:
    import pam

    return bool(pam.pam().authenticate(name, password, service="tigon-portal", resetcreds=False))


def main() -> None:
    line, began = accepted(), time.monotonic()
    line.connection.settimeout(60)
    request = line.receive() or {}
    address = re.sub(r"[^\w.:]", "?", str(request.get("address"))[:45])
    if not (user := admitted(str(request.get("user", "")), str(request.get("password", "")), _by_pam)):
        say(f"A login from {address} was refused.")  # people type their password in place of their name
        time.sleep(max(began + _REFUSAL_SECONDS - time.monotonic(), 0))
        line.send(user=None)
        return
    say(f"{user.pw_name} logged in from {address}.")
    line.send(user=user.pw_name)
    line.connection.settimeout(None)
    os.dup2(0, 3)
    os.set_inheritable(3, True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups", "--reset-env"]
    os.execv("/usr/bin/setpriv", ["setpriv", *ids, "/bin/bash", "--login", "-c", f"cd; {_AGENT}"])


if __name__ == "__main__":
    main()
