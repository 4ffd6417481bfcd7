"""Columns of plain text, for hosts, which lack the library that the control host prints its tables with."""

from collections.abc import Sequence


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
