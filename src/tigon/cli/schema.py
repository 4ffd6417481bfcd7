"""`tigon schema`."""

from typing import Annotated

import typer

from tigon.site.schema import reference

from .options import print_json


def schema(markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page.")] = False) -> None:
    """Print the JSON Schema of an inventory's variables, which gives editors completion."""
    if markdown:
        print(reference.page(), end="")
    else:
        print_json(reference.json_schema())
