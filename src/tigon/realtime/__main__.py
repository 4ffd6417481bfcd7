"""The command `tigon-realtime` on a controller."""

import argparse
import json
import sys

from tigon.base.errors import Failed
from tigon.slurm.commands import SlurmError

from .ledger import Ledger
from .model import Rule


def main() -> None:
    parser = argparse.ArgumentParser(prog="tigon-realtime")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("serve")
    report = commands.add_parser("report", help="print what real-time jobs have cost, as JSON")
    report.add_argument("--since", type=float, default=0, help="in seconds since 1970")
    asked = parser.parse_args()
    try:
        if asked.command == "serve":
            from . import service  # which takes NumPy

            service.serve(Rule.read(), Ledger())
        else:
            print(json.dumps(Ledger().report(asked.since)))
    except (Failed, SlurmError, OSError) as error:
        sys.exit(str(error))


main()
