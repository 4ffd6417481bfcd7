"""`tigon cloud`."""

import csv
import json
import math
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from tigon.base.errors import Failed
from tigon.base.problems import BadInput, no_such
from tigon.base.units import parse_seconds
from tigon.elastic.status import lines
from tigon.inventory import offline
from tigon.inventory.asking import ask_controller
from tigon.lab.stand_in import lab_for_run
from tigon.spot import costs as ledger
from tigon.spot.budget import dollars
from tigon.spot.engine import Policy
from tigon.spot.offline import price_files
from tigon.spot.offline.replay import STEP
from tigon.spot.offline.replay import replay as run_replay

from . import cloud_account
from .options import AsJson, Inventories, VaultFile, print_json, print_table

app = typer.Typer(no_args_is_help=True, help="The running cluster's cloud nodes, and what they cost.")
app.command()(cloud_account.check)
app.command()(cloud_account.permissions)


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
        return price_files.moment(text) if text else otherwise
    except (ValueError, OverflowError):
        raise BadInput(f"{option}: {text!r:.40} is not a date like 2030-01-31.") from None


@app.command()
def explain(inventory: Inventories = None, as_json: AsJson = False, vault_password_file: VaultFile = None) -> None:
    """Show how each pool's markets rank, where its next node goes, and why."""
    report = json.loads(_ask(inventory, vault_password_file, "status", "--json"))
    if report["stale"] or not (market := report.get("market")):
        raise Failed(next(lines(report)) if report["stale"] else "This cluster has no pool with a market.")
    for name, pool in market.setdefault("pools", {}).items():
        pool["closed"] = report["pools"][name]["reason"]
        for row in pool["markets"]:
            row["reason"] = ledger.reason(pool, row)
    if as_json:
        return print_json({"version": 1, "at": report["at"], **market})
    print("\n".join(ledger.budget_lines(market)))
    for name, pool in market["pools"].items():
        score = "Merit" if pool["policy"] == "hepcloud" else "Cents per useful vCPU-hour"
        rows: list[list[object]] = [
            [
                *(row["type"], row["zone"], "spot" if row["spot"] else "on demand"),
                *("-" if row[key] is None else f"{row[key]:.4g}" for key in ("price", "performance", "running")),
                f"{row['evictions']:.1f}, {row['refusals']:.1f}",
                "-" if row["score"] is None else f"{100 * row['score']:.4g}",
                row["reason"],
            ]
            for row in pool["markets"]
        ]
        columns = ["Type", "Zone", "As", "$/hour", "Speed", "Nodes", "Evictions, refusals", score, "Why"]
        print_table(f"Pool {name}, by the {pool['policy']} policy", columns, rows)
        for line in filter(None, [pool["closed"] and f"The {pool['closed']}", pool["prices_error"]]):
            print(line)
    return None


@app.command()
def costs(
    inventory: Inventories = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Unless given, the first of this month.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day, by UTC.")] = None,
    by: Annotated[str, typer.Option(metavar="LIST", help="Any of account, pool and day.")] = "account,pool",
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    chart: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw each day, as SVG, PNG or PDF.")] = None,
    as_json: AsJson = False,
    vault_password_file: VaultFile = None,
) -> None:
    """Show what bought nodes have cost, what a useful core-hour did, and the work that evictions lost."""
    now, groups = datetime.now(UTC), by.lower().replace(",", " ").split()
    first, last = (
        f"{datetime.fromtimestamp(_moment(option, text, usual.timestamp()), UTC):%Y-%m-%d}"
        for option, text, usual in (("--since", since, now.replace(day=1)), ("--until", until, now))
    )
    if last < first:
        raise BadInput(f"The days from {first} to {last} are none. Give an earlier --since.")
    for group in (group for group in groups if group not in ledger.GROUPS):
        raise BadInput(f"--by: {no_such('group', group, ledger.GROUPS)}")
    if chart and (chart.suffix.lower() not in (".svg", ".png", ".pdf") or not chart.parent.is_dir()):
        raise BadInput(f"--chart: {chart} must end in .svg, .png or .pdf, in a folder that exists.")
    kept = json.loads(_ask(inventory, vault_password_file, "costs", f"--since={first}", f"--until={last}"))
    made: dict[str, Any] = ledger.report(kept["days"], groups, kept["own_core_hour"]) | {"since": first, "until": last}
    if chart:
        _draw(kept, "account" if "account" in groups else "pool", chart)
    if as_json:
        print_json(made)
    elif as_csv:
        writer = csv.DictWriter(sys.stdout, [*made["by"], *made["total"]], lineterminator="\n")
        writer.writeheader()
        writer.writerows(made["rows"])
    else:
        _print_costs(made)


def _draw(kept: dict[str, Any], by: str, path: Path) -> None:
    if not kept["days"]:
        raise Failed("Nothing was spent on those days, so there is nothing to draw.")
    try:
        from tigon.spot.offline.chart import draw
    except ImportError:
        raise Failed("A chart needs Matplotlib. Run: pip install 'tigon[logs]'") from None
    draw(kept["days"], by, kept["own_core_hour"], path)


def _print_costs(made: dict[str, Any]) -> None:
    def cents(price: float | None) -> str:
        return f"{100 * price:.2f}" if price else "-"

    total = dict.fromkeys(made["by"], " ") | dict.fromkeys(made["by"][:1], "All") | made["total"]
    rows: list[list[object]] = [
        [
            *(row[key] or "(no job)" for key in made["by"]),
            *(dollars(row[key]) for key in ("usd", "disk_usd", "transfer_usd")),
            *(f"{row[f'{key}_hours']:,.2f}" for key in ("instance", "idle_instance", "useful_core", "lost_core")),
            cents(row["usd_per_useful_core_hour"]),
        ]
        for row in [*(made["rows"] if made["by"] else ()), total]
    ]
    columns = ["Spent", "On disks", "On traffic", "Instance-hours", "Idle", "Useful core-hours", "Lost", "Cents each"]
    print_table(f"From {made['since']} to {made['until']}", [*map(str.capitalize, made["by"]), *columns], rows)
    if price := total["usd_per_useful_core_hour"]:
        own = made["own_usd_per_core_hour"]
        beside = (
            f": {price / own:.2f} times the site's own {cents(own)}."
            if own
            else ". To compare, set cluster_budget.own_core_hour."
        )
        print(f"A useful core-hour cost {cents(price)} US cents{beside} There were {total['evictions']:,} eviction(s).")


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
    kinds, (changes, skipped) = price_files.kinds(types), price_files.changes(prices)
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
