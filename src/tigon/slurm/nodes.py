"""What the controller thinks of its nodes."""

import time
from collections.abc import Collection

from .commands import rows, run


def faults(names: Collection[str], seconds: float) -> dict[str, str]:
    """Waits for these nodes to register, and says why any has not. A node that a person drained is no fault."""
    deadline, wanted = time.monotonic() + seconds, set(names)
    while True:
        shown = run(["sinfo", "--all", "--Node", "--noheader", "--Format=NodeList:|,StateComplete:|,Reason:"])
        found, waiting = {}, False
        for row in rows(shown, ["name", "state", "reason"]):
            flags = set(row["state"].lower().split("+"))
            if row["name"] in wanted and flags & {"unknown", "not_responding", "invalid_reg"}:
                found[row["name"]] = f"{row['state']}: {row['reason'].strip()}"
                waiting |= "invalid_reg" not in flags
        if not waiting or time.monotonic() > deadline:
            return found
        time.sleep(0.5)
