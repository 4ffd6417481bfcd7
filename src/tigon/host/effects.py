"""What past requests put into effect on this host, and is in effect no longer. It changes nothing.

Files are not compared: the controller sends some of them anew between runs.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from tigon.base.programs import attempt

from . import folders, mounts, services
from .ensure import records
from .work import Entry


def faults(requests: Iterable[Entry]) -> Iterator[str]:
    """The requests come oldest first, and a later one has the last word on a daemon or a folder."""
    units: dict[str, Entry] = {}
    commands: dict[str, Entry] = {}
    owned: dict[str, Entry] = {}
    mounted: list[Entry] = []
    for request in requests:
        units |= {service["name"]: service for service in request["services"]}
        commands |= {command["name"]: command for command in request["commands"]}
        owned |= {entry["path"]: entry for entry in request["files"] if entry.get("owned")}
        mounted = mounted if request["mounts"] is None else request["mounts"]
    started = [service for service in units.values() if service["state"] == "started"]
    for service in started:
        if not attempt(["systemctl", "is-active", service["name"]], timeout=10)[0]:
            yield f"{service['name']} does not run"
        elif why := services.lapse(service):
            yield f"{service['name']} is not in effect: {why}"
    for command in commands.values():
        if why := services.lapse(command):
            yield f"{command['name']} is not in effect: {why}"
    unmounted = list(filter(None, (mounts.fault(mount["path"]) for mount in mounted)))
    yield from unmounted
    for entry in () if unmounted else owned.values():  # a dead server would hang whatever touches them
        owner = int(entry["owner"]), int(entry["group"])
        if why := folders.fault(Path(entry["path"]), owner, int(entry["mode"], 8)):
            yield why


def main() -> None:
    print(json.dumps({"version": 1, "faults": list(faults(record["request"] for record in records().values()))}))
