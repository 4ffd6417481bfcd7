"""`tigon cloud`."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from tigon.elastic.spot import files
from tigon.elastic.spot.engine import Policy
from tigon.elastic.spot.replay import STEP
from tigon.elastic.spot.replay import replay as run_replay
from tigon.elastic.status import lines
from tigon.inventory import offline
from tigon.inventory.asking import ask_controller
from tigon.lab.stand_in import lab_for_run
from tigon.site.problems import BadInput
from tigon.site.units import parse_seconds

from .options import AsJson, Inventories, VaultFile, print_json, print_table

app = typer.Typer(no_args_is_help=True, help="The running cluster's cloud nodes, and what spot instances would cost.")


def _ask(inventory: list[str] | None, vault_password_file: Path | None, *arguments: str) -> str:
    lab_for_run(offline.load(inventory or [], vault_password_file))
    return ask_controller(offline.sources(inventory or []), vault_password_file, arguments)


@app.command()
def status(inventory: Inventories = None, as_json: AsJson = False, vault_password_file: VaultFile = None) -> None:
    """Show each pool's nodes, why a pool starts none, whether each cloud answers, and the latest events."""
    report = json.loads(_ask(inventory, vault_password_file, "status", "--json"))
    if as_json:
        print_json(report)
    else:
        print("\n".join(lines(report)))


@app.command()
def resume(
    pool: Annotated[str, typer.Argument()], inventory: Inventories = None, vault_password_file: VaultFile = None
) -> None:
    """Let a pool that is stopped or set aside start nodes again."""
    print(_ask(inventory, vault_password_file, "resume", "--", pool))


@app.command()
def console(
    node: Annotated[str, typer.Argument()], inventory: Inventories = None, vault_password_file: VaultFile = None
) -> None:
    """Print the console log of a node's last failed boot."""
    print(_ask(inventory, vault_password_file, "console", "--", node))


def _moment(option: str, text: str | None, otherwise: float) -> float:
    try:
        return files.moment(text) if text else otherwise
    except (ValueError, OverflowError):
        raise BadInput(f"{option}: {text!r:.40} is not a date like 2030-01-31.") from None


@app.command()
def replay(
    prices: Annotated[Path, typer.Argument(help="A history of spot prices, as CSV or AWS's JSON.")],
    types: Annotated[Path, typer.Option(metavar="TABLE", help="Each type's vCPUs and on-demand price, as CSV.")],
    vcpus: Annotated[int, typer.Option(min=1, max=10**5, metavar="N", help="The fleet's size.")] = 1000,
    job_time: Annotated[str, typer.Option(metavar="TIME", help="How long each job runs.")] = "4h",
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Earlier prices are only remembered.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="Stop as this begins.")] = None,
    max_share: Annotated[float, typer.Option(min=0.01, max=1, help="Of the fleet, in one market.")] = 0.5,
    as_json: AsJson = False,
) -> None:
    """Show what each way of buying spot instances would have cost."""
    try:
        if (seconds := parse_seconds(job_time)) < STEP or job_time.strip().isdigit():
            raise ValueError(f"write {STEP // 60}m or more, with its unit, as in 4h.")
    except ValueError as error:
        raise BadInput(f"--job-time: {error}") from None
    if math.isnan(max_share):
        raise BadInput("--max-share is a number from 0.01 to 1.")
    period = _moment("--since", since, -math.inf), _moment("--until", until, math.inf)
    kinds, (changes, skipped) = files.kinds(types), files.changes(prices)
    made = run_replay(changes, kinds, vcpus, Policy("default", seconds, max_share), *period)
    made["skipped"] = skipped
    if as_json:
        return print_json(made)
    print(f"{made['markets']} markets, from {made['from']} to {made['until']}.")
    for name, why in made["left_out"].items():
        print(f"Left out {name}: {why}.")
    if skipped:
        print("Skipped rows: " + ", ".join(f"{count:,} {cause}" for cause, count in skipped.items()) + ".")
    rows: list[list[object]] = [
        [name, f"{price * 100:.3f}" if price else "no work", f"{each['work_lost']:.1%}", f"{each.get('filled', 1):.0%}"]
        for name, each in made["policies"].items()
        for price in [each["usd_per_useful_vcpu_hour"]]
    ]
    return print_table("", ["Policy", "US cents per useful vCPU-hour", "Work lost", "Of the fleet running"], rows)
