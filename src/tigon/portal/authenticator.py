"""The portal's root part: it checks one password with PAM, starts that user's agent, and passes requests to it.

It ends once the account could no longer log in. systemd then ends the agent and its terminals.
"""

import contextlib
import os
import pwd
import re
import select
import socket
import subprocess
import time
from collections.abc import Callable

from tigon.base.programs import say
from tigon.vm.service import accepted

from .account import LOGIN_SERVICE, Account, Pam, password_hash
from .settings import CHANGES

_LOOK_SECONDS = 10
_FIRST_UID, _NOBODY = 1000, 65534
_REFUSAL_SECONDS = 3  # whatever the cause, so that it tells no names
# A login shell, so that it has the user's settings. The connection is on a descriptor out of their profile's way.
_AGENT = "exec /usr/local/lib/tigon/run tigon.portal.agent"


def admitted(name: str, password: str, check: Callable[[str, str], bool]) -> pwd.struct_passwd | None:
    """PAM is not asked about root or any system account, so nobody can guess at their passwords here."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name, re.ASCII) or not password or "\0" in password:
        return None
    try:
        user = pwd.getpwnam(name)
    except KeyError:
        return None
    return user if user.pw_uid >= _FIRST_UID and user.pw_uid != _NOBODY and check(user.pw_name, password) else None


def _pam() -> Pam:
    import pam

    library = pam.pam()
    return lambda name, password, service: bool(library.authenticate(name, password, service=service, resetcreds=False))


def _start_agent(user: pwd.struct_passwd) -> socket.socket:
    ours, theirs = socket.socketpair()
    ids = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--init-groups", "--reset-env"]
    with theirs:
        subprocess.Popen(
            ["/usr/bin/setpriv", *ids, "/bin/bash", "--login", "-c", f"cd; {_AGENT} {theirs.fileno()}"],
            stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()],
        )  # fmt: skip
    return ours


def relay(server: socket.socket, agent: socket.socket, objection: Callable[[bool], str | None]) -> str | None:
    """Hands on each request's connection, unread, and returns the objection if one ends the login."""
    agent.setblocking(False)  # the user may have stopped it
    with contextlib.suppress(OSError):
        while agent not in (ready := select.select([server, agent], [], [], _LOOK_SECONDS)[0]):
            kind, descriptors = socket.recv_fds(server, 1, 1)[:2] if ready else (None, [])
            if kind == b"":
                break
            if why := objection(kind == CHANGES):
                server.shutdown(socket.SHUT_RDWR)  # first, so that the server knows why its request has no answer
            elif kind:
                socket.send_fds(agent, [kind], descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
            if why:
                return why
    return None


def main() -> None:
    line, began, pam = accepted(), time.monotonic(), _pam()
    line.connection.settimeout(60)
    request = line.receive() or {}
    address = re.sub(r"[^\w.:]", "?", str(request.get("address"))[:45])
    name, password = str(request.get("user", "")), str(request.get("password", ""))
    hashed = password_hash(name)
    if not (user := admitted(name, password, lambda who, word: pam(who, word, LOGIN_SERVICE))):
        say(f"A login from {address} was refused.")  # people type their password in place of their name
        time.sleep(max(began + _REFUSAL_SECONDS - time.monotonic(), 0))
        line.send(user=None)
        return
    account = Account(user, password, hashed, pam)
    say(f"{user.pw_name} logged in from {address}.")
    line.send(user=user.pw_name)
    line.connection.settimeout(None)
    if why := relay(line.connection, _start_agent(user), account.objection):
        say(f"The login of {user.pw_name} from {address} has ended, since {why}.")


if __name__ == "__main__":
    main()
