"""Runs on a cloud node, from its kit: the requests that the roles would have sent to a host."""

import base64
import hashlib
import json
import socket
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.programs import attempt, run, say, use_system_programs
from tigon.host import ensure, packages, services
from tigon.host.work import Entry, Work
from tigon.slurm import cloud_names

_MARKET_NODE = Path("/usr/local/libexec/tigon/market-node")
_CHECKED = ("files", "commands", "mounts", "services")
# A job needs SSH and the directory's users at once, and must not get at the user data or others' processes.
# The clock and the firewall can follow.
_FIRST = ("ssh", "sssd", "tigon-market", "tigon-hidepid", "tigon-user-data")
_LAST = "slurmd"  # so that no job starts on a node that is half built


def main(kit: str) -> None:
    """The arguments are the node's name, and at its first boot its address. A failure is printed as JSON too."""
    use_system_programs()
    document, (node, *address) = json.loads(kit), sys.argv[1:]
    requests = [_named(request, document["placeholder"], node) for request in document["requests"]]
    work = Work(check=False)
    try:
        wanted = [name for request in requests for name in request["packages"]]
        if lacking := packages.missing(wanted):
            raise Failed(f"its image lacks {', '.join(lacking)}")
        requests = [request | {"packages": [], "sources": []} for request in requests]
        if address:
            _first_boot(requests, work, node, address[0])
        for request in () if address else requests:
            _ensure(request, work)
        # As one, since a job may be waiting. `tigon status` checks it.
        whole = {key: [each for request in requests for each in request[key] or ()] for key in _CHECKED}
        ensure.remember(whole | {"sources": []}, "kit", "")
    except (Failed, OSError) as error:
        print(json.dumps({"error": str(error)}))
        sys.exit(f"tigon: {node}: {error}")


def _named(request: dict[str, Any], placeholder: str, node: str) -> dict[str, Any]:
    for entry in request["files"]:
        if "data" in entry and "secret" not in entry and "src" not in entry:
            data = base64.b64decode(entry["data"]).replace(placeholder.encode(), node.encode())
            entry |= {"data": base64.b64encode(data).decode(), "sha256": hashlib.sha256(data).hexdigest()}
    return request


def _ensure(request: Entry, work: Work) -> None:
    if needs := ensure.ensure(request, work, {}):
        raise Failed(f"its image lacks {', '.join(bundle['spec'] for bundle in needs['bundles'])}")


def _first_boot(requests: Sequence[dict[str, Any]], work: Work, node: str, address: str) -> None:
    """A job is waiting, so systemd reads its units once and starts them together."""
    if socket.gethostname().partition(".")[0].lower() != node.lower():  # AWS and Google name it themselves
        Path("/etc/hostname").write_text(f"{node}\n")
        socket.sethostname(node)
    # The boot may still be about to start that daemon, which it does as soon as its settings are there.
    last = [request for request in requests if any(service["name"] == _LAST for service in request["services"])]
    for request in requests:
        if request["users"]:
            _add_users(request["users"])
        if request not in last:
            _ensure(request | {"services": []}, work)
    cloud_names.publish({node: (address, "")}, replace=False)
    well, faults = attempt(["/usr/local/libexec/tigon/health", "--gate"])
    if not well:
        raise Failed("; ".join(faults.splitlines()))
    if _MARKET_NODE.exists():
        staged, output = attempt([_MARKET_NODE, "stage-in"], timeout=None)
        say(output)
        if not staged:
            raise Failed("it has not got its data")
    wanted = [service for request in requests for service in request["services"] if service["state"] == "started"]
    states = attempt(["systemctl", "is-enabled", *(service["name"] for service in wanted)])[1].split()
    disabled = [service["name"] for service, state in zip(wanted, states, strict=True) if state == "disabled"]
    run(["systemctl", "enable", *disabled] if disabled else ["systemctl", "daemon-reload"])
    others = [service for service in wanted if service["name"] != _LAST]
    first = [service for service in others if service["name"] in _FIRST]
    services.start_afresh(first)
    for request in last:
        _ensure(request | {"services": []}, work)
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                services.start_afresh, ([s for s in wanted if s not in others], [s for s in others if s not in first])
            )
        )


def _add_users(users: Sequence[Entry]) -> None:
    """In one write, where useradd would take a minute for a thousand. Whoever clashes is left for it to report."""
    taken = {
        table: {value for line in Path("/etc", table).read_text().splitlines() for value in line.split(":")[0:3:2]}
        for table in ("passwd", "group")
    }
    new = [
        u
        for u in users
        if not ({u["name"], str(u["uid"])} & taken["passwd"] or {u["name"], str(u["gid"])} & taken["group"])
    ]
    forms = {
        "group": "{name}:x:{gid}:\n",
        "gshadow": "{name}:!::\n",
        "shadow": f"{{name}}:!:{int(time.time() // 86400)}:0:99999:7:::\n",
        "passwd": "{name}:x:{uid}:{gid}:{comment}:{home}:{shell}\n",
    }
    for table, form in forms.items():
        with Path("/etc", table).open("a", encoding="utf-8") as file:
            file.writelines(form.format_map(user) for user in new)
