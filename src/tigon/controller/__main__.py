"""The command `tigon-cluster` on a controller, which playbooks and systemd call."""

import argparse
import json
import socket
import subprocess
import sys
import time
from functools import partial

from tigon.base import web
from tigon.base.errors import Failed, Unreadable
from tigon.base.programs import say, use_system_programs
from tigon.failover import fencing
from tigon.host import cluster_settings
from tigon.kit.boots import Boots
from tigon.monitoring import findings, hosts, survey
from tigon.netboot import admission, service
from tigon.rollout import roll, rolling
from tigon.slurm import nodes, pair
from tigon.slurm.commands import SlurmError

_NOT_ACTIVE = 200  # above any status of the active one's own


def _print(changes: list[str], notes: list[str]) -> None:
    print(json.dumps({"changes": changes, "notes": notes}))


def _adopt(given: cluster_settings.Settings, boots: Boots) -> None:
    with boots.editing() as stored:
        adopted = list(roll.adopt(stored, given.pools))
    _print([each.words for each in adopted], [each.words for each in adopted if each.lacking])


def _settle(given: cluster_settings.Settings, boots: Boots, strict: bool) -> None:
    if not pair.is_active():
        return _print([], [])
    known = nodes.read().values() if given.machines else ()
    working = {node.name for node in known if node.works and "UNKNOWN" not in node.flags}
    changes, notes = service.refresh(given, boots, working)
    if strict and notes:
        raise Failed("\n".join(notes))
    enrolled, unenrolled = service.enrol_running(given, boots, working)
    changes, notes = changes + enrolled, notes + unenrolled
    stored = boots.read()
    if not stored["roll"] or stored["roll"]["state"] != "rolling":
        waiting = [name for name, pool in given.pools.items() if pool["image"] != stored["pools"][name]["image"]]
        notes += [f"{name}'s nodes keep their former image until playbooks/reimage.yml is run." for name in waiting]
    return _print(changes, notes)


def _roll(given: cluster_settings.Settings, boots: Boots, asked: argparse.Namespace) -> None:
    """Begins one, unless the same is under way, and watches it. The timer does the work."""
    with boots.editing() as stored:
        current, wanted = stored["roll"], {name: pool["image"] for name, pool in given.pools.items()}
        if current and current["state"] == "rolling" and not asked.back and current["targets"] == wanted:
            current["at_once"] = asked.at_once
        else:
            roll.begin(stored, given.pools, asked.at_once, time.time(), asked.back)
    deadline = time.monotonic() + asked.seconds
    while not (current := boots.read()["roll"]).get("tidy") or current["state"] == "rolling":
        if time.monotonic() > deadline:
            break
        time.sleep(1)
    changed = current["state"] != "done" or bool(current["moved"])
    print(json.dumps({"state": current["state"], "changed": changed, "report": findings.outcome(current)}))


def _run(asked: argparse.Namespace) -> None:
    given, boots = cluster_settings.read(), Boots()
    match asked.command:
        case "status":
            seen = survey.survey(given, boots)
            if "nodes" in seen:
                seen["hosts"] = hosts.ask({name: node["condition"] for name, node in seen["nodes"].items()})
            print(json.dumps(seen | {"alerts": survey.alerts(given)}))
        case "active":
            sys.exit(not pair.is_active())
        case "when-active":
            sys.exit(subprocess.run(asked.words).returncode if pair.is_active() else _NOT_ACTIVE)
        case "may-start":
            sys.exit(not fencing.may_start())
        case "guard":
            fencing.watch()
        case "adopt":
            _adopt(given, boots)
        case "settle":
            _settle(given, boots, asked.strict)
        case "roll":
            _roll(given, boots, asked)
        case "pass" if pair.is_active():
            rolling.one_pass(given, boots)
        case "serve-boot":
            connection = socket.socket(fileno=0)
            server = ":".join(map(str, connection.getsockname()))
            web.serve(connection, partial(service.answer, given, boots, cluster_settings.BOOT_IMAGES, server))
        case "admit":
            connection = socket.socket(fileno=0)
            say(outcome := service.admit(given, boots, connection.getpeername()[0]))
            connection.sendall(f"{outcome}\n".encode())
        case "approve":
            admission.approve(given, admission.Records(boots.folder), asked.nodes)
        case "forget":
            for node in given.machines.keys() & asked.nodes:
                admission.Records(boots.folder).forget(node)
        case "serve-metrics":
            from tigon.monitoring import metrics  # its library is installed only with monitoring

            web.serve(socket.socket(fileno=0), partial(metrics.answer, given, boots))


def main() -> None:
    use_system_programs()
    parser = argparse.ArgumentParser(prog="tigon-cluster")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("status", help="print how the cluster is, as JSON")
    commands.add_parser("active", help="succeed only on the controller that is in control")
    commands.add_parser("when-active").add_argument("words", nargs=argparse.REMAINDER)
    commands.add_parser("settle").add_argument("--strict", action="store_true")
    for name in ("approve", "forget"):
        commands.add_parser(name).add_argument("nodes", type=json.loads, help="JSON: from each node to its fingerprint")
    rolls = commands.add_parser("roll")
    rolls.add_argument("--back", action="store_true")
    rolls.add_argument("--at-once", default="10%")
    rolls.add_argument("--seconds", type=int, default=0)
    for name in ("may-start", "guard", "adopt", "pass", "serve-boot", "admit", "serve-metrics"):
        commands.add_parser(name)
    try:
        _run(parser.parse_args())
    except (Failed, Unreadable, SlurmError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
