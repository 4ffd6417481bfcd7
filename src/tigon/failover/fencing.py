"""Keeps a controller out of the way while it could do harm, and starts it again afterwards.

Slurm's primary never steps down. Cut off for long enough that the backup took over, it would come back with the
jobs that it had in memory, and end all that were submitted since. So it is killed before the backup takes over,
and reads the state afresh when it returns.
"""

import contextlib
import socket
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tigon.base import ssh
from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt, say
from tigon.host import cluster_settings
from tigon.slurm import pair

HELD_BACK = Path("/run/tigon-held-back")  # holds the reason
MISSED = "it has missed a change of the configuration"
_CLOSED_PORT, _ROUND_SECONDS = 9, 2


def obstacle() -> str:
    """Why slurmctld may not run here, as far as the shared folder tells. This hangs while its server is away."""
    try:
        write(pair.kept(f"alive-{socket.gethostname()}"), b"%d" % time.time())
        return MISSED if pair.missed_a_change() else ""
    except (Failed, OSError) as error:
        return f"it cannot write the shared state: {error}"


def _relieve_backup() -> str:
    """Restarts a backup that is in control, which saves its state and leaves it on standby. Says why it could not.

    Asked by the primary's daemon, it would take 29 s to step down, and submissions would time out meanwhile.
    """
    given, (at, index) = cluster_settings.read(), pair.heartbeat()
    if not (given.failover and given.controllers[1:] and pair.place()[0] == 0 and index == 1):
        return ""
    if time.time() - at > given.failover["seconds"]:
        return ""
    backup = ssh.Remote(pair.hosts(pair.CONF.read_text(errors="replace"))[1], connect_seconds=10)
    done = backup.capture(["systemctl", "try-restart", "slurmctld"], timeout=60)
    return "" if done.ok else f"the backup is in control, and cannot be told to step down: {ssh.complaint(done)}"


def may_start() -> bool:
    if why := obstacle() or _relieve_backup():
        HELD_BACK.write_text(why)
        say(f"slurmctld is held back, since {why}.")
    else:
        HELD_BACK.unlink(missing_ok=True)
    return not why


def _answers(address: str) -> bool:
    try:
        socket.create_connection((address, _CLOSED_PORT), timeout=_ROUND_SECONDS).close()
    except OSError as error:
        return isinstance(error, ConnectionRefusedError)
    return True


def hears_any(addresses: Sequence[str]) -> bool:
    with ThreadPoolExecutor(16) as threads:
        return any(threads.map(_answers, addresses))


class Watch:
    """Asks again and again on a thread of its own, so that a question which hangs counts as a bad answer."""

    def __init__(self, ask: Callable[[], str], silence: str) -> None:
        self.ask, self.silence = ask, silence
        self.well_at, self.answer = time.monotonic(), "it has not yet looked"
        threading.Thread(target=self._repeat, daemon=True).start()

    def _repeat(self) -> None:
        while True:
            began = time.monotonic()
            with contextlib.suppress(ValueError):  # a record that is being replaced
                self.answer = self.ask()
                self.well_at = self.well_at if self.answer else began
            time.sleep(_ROUND_SECONDS)

    def trouble(self, lasting: float) -> str:
        return (self.answer or self.silence) if time.monotonic() - self.well_at > lasting else ""


def watch() -> None:
    heard = False

    def network() -> str:
        """Silence means nothing until a host has once answered: a site's own firewall may drop the question."""
        nonlocal heard
        hears = hears_any(cluster_settings.read().witnesses)
        heard |= hears
        return "it can reach no other host of the cluster" if heard and not hears else ""

    watches = [Watch(obstacle, "the shared state does not answer"), Watch(network, "its network does not answer")]
    while failover := cluster_settings.read().failover:
        # The backup waits for the whole time, counted from a heartbeat that may be a quarter of it old.
        troubles = [why for watch in watches if (why := watch.trouble(failover["seconds"] / 2))]
        if MISSED in troubles and pair.caught_up_within(3 * _ROUND_SECONDS):
            pass  # that answer may be from before
        elif troubles and pair.running() and (len(cluster_settings.read().controllers) > 1 or MISSED in troubles):
            say(f"slurmctld is stopped, since {troubles[0]}.")
            HELD_BACK.write_text(troubles[0])
            attempt(["systemctl", "kill", "--signal=KILL", "slurmctld"])  # or it would save its state
            attempt(["systemctl", "stop", "slurmctld"])  # or systemd would start it again
        elif HELD_BACK.exists() and not troubles and not any(watch.answer for watch in watches):
            say("slurmctld is started again.")
            attempt(["systemctl", "start", "slurmctld"], timeout=120)
            HELD_BACK.unlink(missing_ok=True) if pair.running() else time.sleep(_ROUND_SECONDS)
        time.sleep(0.5)
