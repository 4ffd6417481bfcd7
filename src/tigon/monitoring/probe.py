"""Runs on each host for `tigon status`, and prints what is not in effect there. It changes nothing."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tigon.base.programs import use_system_programs
from tigon.host import effects, ensure

_ADMITTED = Path("/etc/tigon/firewall-hosts.nft")


def _shut_out(addresses: list[str]) -> Iterator[str]:
    """A host that was down when a node was added has missed it."""
    if _ADMITTED.exists() and (missed := set(addresses) - set(re.findall(r"[\d.]+", _ADMITTED.read_text()))):
        yield f"its firewall does not know {len(missed)} of the cluster's hosts, such as {min(missed)}"


def main() -> None:
    """It reads the addresses of the cluster's hosts, as JSON."""
    use_system_programs()
    requests = [record["request"] for record in ensure.records().values()]
    units = {service["name"]: service["state"] for request in requests for service in request["services"]}
    found = list(effects.faults(requests))
    found += _shut_out(json.load(sys.stdin)) if units.get("tigon-firewall") == "started" else ()
    print(json.dumps({"faults": found}))


if __name__ == "__main__":
    main()
