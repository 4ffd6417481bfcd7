"""What the reporting verbs print."""

import json
from collections.abc import Sequence
from typing import Any

from tigon.base import tables


def _cell(value: object) -> str:
    text = ",".join(value) if isinstance(value, list) else str(value or "-")
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def report(rows: list[dict[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=2))
        return
    lines = [[name.upper() for name in columns], *([_cell(row[name]) for name in columns] for row in rows)]
    print(tables.columns(lines))
