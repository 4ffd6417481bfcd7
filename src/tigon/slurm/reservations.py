"""Reservations. Tigon's carry a digest of their declaration as their comment."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from .accounting import MARK, Step
from .commands import SlurmError, run

_RECURRING = {"HOURLY", "DAILY", "WEEKDAY", "WEEKEND", "WEEKLY"}


def observe(**options: Any) -> dict[str, dict[str, str]]:
    """It takes the options of `run`. Where a key comes twice, as Nodes does, the first is the reservation's own."""
    shown = run(["scontrol", "--oneliner", "show", "reservations"], **options).splitlines()
    found = [dict(reversed(re.findall(r"(\w+)=(\S*)", line.replace("(null)", "")))) for line in shown]
    return {values["ReservationName"]: values for values in found if "ReservationName" in values}


def steps(
    wanted: Mapping[str, Mapping[str, Any]],
    present: Mapping[str, Mapping[str, str]],
    in_use: Collection[str],
    now: datetime,
) -> Iterator[Step]:
    """`now` is the controller's local time."""
    for name, old in present.items():
        if name not in wanted and old.get("Comment", "").startswith(f"{MARK}:") and name not in in_use:
            yield Step(f"remove the reservation {name}", ["scontrol", "delete", f"reservationname={name}"])
    for name, declared in wanted.items():
        start = datetime.fromisoformat(declared["start"]).astimezone().replace(tzinfo=None)
        end, flags = start + timedelta(minutes=declared["minutes"]), set(declared["flags"])
        recurring = flags & _RECURRING
        while recurring and end <= now:
            step = timedelta(hours={"HOURLY": 1, "WEEKLY": 168}.get(min(recurring), 24))
            start, end = start + step, end + step
        comment = f"{MARK}:{hashlib.sha256(json.dumps(declared, sort_keys=True).encode()).hexdigest()[:12]}"
        who = {"Users": declared["users"], "Accounts": declared["accounts"]}
        settings = [f"nodes={declared['nodes']}", f"comment={comment}"]
        settings += [f"starttime={start.isoformat() if start > now else 'now'}", f"endtime={end.isoformat()}"]
        if not (old := present.get(name, {})):
            if end > now and declared["nodes"]:
                settings += [f"{key}={value}" for key, value in who.items() if value]
                if flags:
                    settings.append(f"flags={','.join(sorted(flags))}")
                yield Step(f"add the reservation {name}", ["scontrol", "create", f"reservationname={name}", *settings])
            continue
        if not old.get("Comment", "").startswith(f"{MARK}:"):
            raise SlurmError(
                f"A reservation named {name} exists that Tigon did not make. Delete it, or use another name."
            )
        same = all(set(old[key].split(",")) == set(value.split(",")) for key, value in who.items())
        if old["Comment"] == comment and same and (recurring or old["EndTime"] == end.isoformat()):
            continue
        if end <= now or not declared["nodes"]:
            if name not in in_use:
                yield Step(f"end the reservation {name}", ["scontrol", "delete", f"reservationname={name}"])
            continue
        update = ["scontrol", "update", f"reservationname={name}"]
        if old["State"] == "ACTIVE":  # Slurm will not move the start of one that has begun
            settings = [setting for setting in settings if not setting.startswith("starttime=")]
        had = set(old["Flags"].split(",")) - {"", "SPEC_NODES", "ALL_NODES"}
        if dropped := had - flags:
            yield Step(f"clear flags of the reservation {name}", [*update, f"flags-={','.join(sorted(dropped))}"])
        settings += [f"{key}={value}" for key, value in who.items() if value or old[key]]
        if flags - had:
            settings.append(f"flags+={','.join(sorted(flags - had))}")
        yield Step(f"change the reservation {name}", [*update, *settings])
