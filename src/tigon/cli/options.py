"""Options that several commands share, and their output."""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

Inventories = Annotated[
    list[str] | None,
    typer.Option("--inventory", "-i", metavar="PATH", help="A file or folder. Unless given, the one in ansible.cfg."),
]
VaultFile = Annotated[Path | None, typer.Option("--vault-password-file", help="Opens values that are in Vault.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(title: str, columns: list[str], rows: list[list[object]]) -> None:
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    with console.capture() as capture:
        console.print(table)
    print("\n".join(line.rstrip() for line in capture.get().splitlines()))
