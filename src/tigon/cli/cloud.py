"""`tigon cloud`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from tigon.elastic.status import lines
from tigon.inventory import offline
from tigon.inventory.asking import ask_controller
from tigon.lab.stand_in import lab_for_run

from .options import AsJson, Inventories, VaultFile, print_json

app = typer.Typer(no_args_is_help=True, help="The running cluster's cloud nodes.")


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
