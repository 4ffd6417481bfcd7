"""Daemons, and commands that follow a change of files.

Each remembers a digest of the files that it last took up. So a run that dies between writing a file and
restarting the daemon is made good by the next, and nothing restarts without cause.
"""

import fnmatch
import hashlib
import json
import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt, run

from .files import matching
from .work import STATE, Entry, Work

READY_SECONDS = 180
FETCH_SECONDS = 15


def watches(entry: Entry, paths: Iterable[str], keys: Sequence[str] = ("restart_on", "reload_on", "after")) -> bool:
    patterns = [pattern for key in keys for pattern in entry.get(key) or ()]
    return any(fnmatch.fnmatchcase(path, pattern) for path in paths for pattern in patterns)


class _Stamp:
    def __init__(self, entry: Entry, keys: Sequence[str]) -> None:
        self.entry, self.path = entry, STATE / "stamps" / f"{entry['name']}.json"
        self.now = {key: self._digest(entry[key]) for key in keys if entry.get(key)}
        self.before = json.loads(self.path.read_text()) if self.path.exists() else {}

    @staticmethod
    def _digest(patterns: Sequence[str]) -> str:
        paths = (path for path in matching(patterns) if not Path(path).is_dir())
        files = [(path, hashlib.sha256(Path(path).read_bytes()).hexdigest()) for path in paths]
        return hashlib.sha256(repr(files).encode()).hexdigest()

    def differs(self, key: str, work: Work) -> bool:
        # A file that is put back has its former digest, and yet the daemon may have taken up the edit meanwhile.
        changed = watches(self.entry, work.touched if work.check else work.written, [key])
        return key in self.now and (changed or self.now[key] != self.before.get(key))

    def save(self) -> None:
        write(self.path, json.dumps({"version": 1, **self.now}).encode())


def lapse(entry: Entry) -> str:
    """Why what a daemon or a command is for is not in effect, or nothing if it is."""
    fine, output = attempt(entry["in_effect"], timeout=30) if entry.get("in_effect") else (True, "")
    return "" if fine else [f"{' '.join(entry['in_effect'])} fails", *output.strip().splitlines()][-1]


def _require_effect(entry: Entry) -> None:
    if why := lapse(entry):
        raise Failed(f"{entry['name']} is still not in effect: {why}")


def ensure_commands(commands: Sequence[Entry], work: Work) -> None:
    for command in commands:
        stamp = _Stamp(command, ["after"])
        if (stamp.differs("after", work) or lapse(command)) and work.change(f"run {' '.join(command['run'])}"):
            run(command["run"])
            _require_effect(command)
            stamp.save()


def _status(name: str) -> dict[str, str]:
    shown = run(["systemctl", "show", "--property=ActiveState,UnitFileState,NeedDaemonReload,LoadState", name])
    return dict(line.split("=", 1) for line in shown.splitlines() if "=" in line)


def ensure(services: Sequence[Entry], work: Work) -> None:
    for service in services:
        name, status = service["name"], _status(service["name"])
        if service["state"] == "stopped":
            on = status["ActiveState"] not in ("inactive", "failed") or status["UnitFileState"] == "enabled"
            if on and work.change(f"stop {name}"):
                run(["systemctl", "disable", "--now", name])
            continue
        if status["UnitFileState"] in ("disabled", "") and work.change(f"enable {name}"):
            run(["systemctl", "enable", name])
        stamp = _Stamp(service, ["restart_on", "reload_on"])
        if status["ActiveState"] not in ("active", "reloading"):
            verb = "start"
        elif stamp.differs("restart_on", work) or _behind(service, work):
            verb = "restart"
        elif stamp.differs("reload_on", work):
            verb = "reload"
        elif lapse(service):
            verb = service.get("mend") or "restart"
        else:
            continue
        if work.change(f"{verb} {name}"):
            reload = service.get("reload") or ["systemctl", "reload", name]
            bring_up(service, verb, reload if verb == "reload" else ["systemctl", "restart", name])
            _require_effect(service)
            stamp.save()


def start(service: Entry, reread: bool = True) -> None:
    """Leaves its stamp alone, so that a restart or reload that was due still is."""
    bring_up(service, "start", ["systemctl", "restart", service["name"]], reread)


def start_afresh(services: Sequence[Entry]) -> None:
    """For a first boot, when systemd has just read the units."""
    for service in services:
        start(service, reread=False)
        _Stamp(service, ["restart_on", "reload_on"]).save()


def _behind(service: Entry, work: Work) -> bool:
    """Whether a daemon that is sent its configuration has missed some. What was just sent may still be on its way."""
    if not (fetched := service.get("fetches")) or not fetched["sha256"]:
        return False
    path, deadline = Path(fetched["path"]), time.monotonic() + (0 if work.check else FETCH_SECONDS)
    while not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != fetched["sha256"]:
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.2)
    return False


def bring_up(service: Entry, verb: str, command: Sequence[str], reread: bool = True) -> None:
    name, since = service["name"], time.time()
    if reread and verb != "reload":
        run(["systemctl", "daemon-reload"])
        attempt(["systemctl", "reset-failed", name])
    fine, output = attempt(command, timeout=600)
    deadline = time.monotonic() + service.get("seconds", READY_SECONDS)
    while fine:
        alive = _status(name)["ActiveState"] in ("active", "reloading")
        ready, output = attempt(service["ready"], timeout=30) if alive and service.get("ready") else (alive, "")
        if ready:
            return
        fine = alive and time.monotonic() < deadline
        time.sleep(0.25)
    attempt(["journalctl", "--sync"])
    _, log = attempt(["journalctl", "--unit", name, f"--since=@{since:.3f}", "--lines=2000", "--output=cat"])
    raise Failed(f"{name} did not {verb}. Its log says:\n{gist(log)}\n{output.strip()}".strip())


def gist(log: str) -> str:
    """The first and last lines that differ in more than numbers. A daemon may say much after the cause."""
    kinds: dict[str, str] = {}
    for line in log.strip().splitlines():
        kinds.setdefault(re.sub(r"\d+", "", line), line)
    lines = list(kinds.values())
    middle = [line for line in lines[15:-25] if "fatal" in line]
    return "\n".join(lines if len(lines) <= 40 else [*lines[:15], "...", *middle, *lines[-25:]])
