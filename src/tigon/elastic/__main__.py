"""The command `tigon-cloud` on the controller, which `tigon cloud` calls."""

import argparse
import json
import sys
import time

from tigon.base.errors import Failed, Unreadable
from tigon.base.problems import BadInput, no_such
from tigon.slurm import pair
from tigon.slurm.commands import SlurmError
from tigon.spot import cost_ledger

from . import consoles, places, settings, status, trial
from .ledger import Ledger
from .refresh import fresh_status, settle


def _run(asked: argparse.Namespace) -> None:
    if asked.command == "watch":
        from .watch import watch

        watch()
    elif not pair.is_active():
        if asked.command != "settle":
            print("This controller is not in control.", file=sys.stderr)
            sys.exit(3)
        print(json.dumps({"changes": [], "notes": []}))
    elif asked.command == "settle":
        print(json.dumps(settle(settings.read(places.SETTINGS), Ledger(places.STATE), asked.strict)))
    elif asked.command == "console":
        if not (path := consoles.latest(places.STATE / "consoles", asked.node)):
            raise BadInput(f"No failed boot of {asked.node} is on record.")
        print(path.read_text(), end="")
    elif asked.command == "costs":
        if not (places.STATE / cost_ledger.BEGUN).exists():
            raise BadInput("This cluster has bought no nodes: it has no pool with a market.")
        with cost_ledger.opened(places.STATE) as kept:
            days = kept.days(asked.since, asked.until)
        print(json.dumps({"days": days, "own_core_hour": settings.read(places.SETTINGS).budget.own_core_hour}))
    elif asked.command == "probe":
        print(json.dumps(trial.probe(settings.read(places.SETTINGS), asked.cloud, asked.subnets)))
    elif asked.command == "trial":
        if asked.pool not in (given := settings.read(places.SETTINGS)).pools:
            raise BadInput(f"The controller has no pool {asked.pool} yet. Run site.yml.")
        print(json.dumps(trial.launch(given, asked.pool)))
    elif asked.command == "resume":
        if asked.pool not in (pools := settings.read(places.SETTINGS).pools):
            raise BadInput(f"The cluster has {no_such('cloud pool', asked.pool, pools)}")
        Ledger(places.STATE).set_standing(asked.pool, None)
        print(fresh_status()["pools"][asked.pool]["reason"] or f"The pool {asked.pool} starts nodes again.")
    else:
        saved = status.load(places.RUN, time.time())
        print(json.dumps(saved, indent=2) if asked.json else "\n".join(status.lines(saved)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="tigon-cloud")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("status", help="show the pools, clouds and latest events").add_argument(
        "--json", action="store_true"
    )
    commands.add_parser("resume", help="let a stopped or set-aside pool start nodes").add_argument("pool")
    commands.add_parser("console", help="print the console of a node's last failed boot").add_argument("node")
    costs = commands.add_parser("costs", help="print the cost ledger's days as JSON, which tigon cloud costs shows")
    costs.add_argument("--since", default="", metavar="YYYY-MM-DD")
    costs.add_argument("--until", default="9", metavar="YYYY-MM-DD")
    probing = commands.add_parser("probe", help="say what of a cloud is within reach (tigon cloud check runs this)")
    probing.add_argument("cloud")
    probing.add_argument("subnets", nargs="*")
    commands.add_parser("trial", help="run a job on a new node (tigon cloud check runs this)").add_argument("pool")
    commands.add_parser("watch", help="make passes (the timer runs this)")
    settling = commands.add_parser("settle", help="update running nodes and wait for static ones (site.yml runs this)")
    settling.add_argument("--strict", action="store_true")
    try:
        _run(parser.parse_args())
    except (BadInput, Failed, Unreadable, SlurmError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)


main()
