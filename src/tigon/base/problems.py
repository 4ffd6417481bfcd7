"""What is wrong with an inventory, said so that an operator can mend it."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple


class Problem(NamedTuple):
    path: str
    message: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class BadInput(ValueError):
    """A mistake of the user's. Commands print it with no traceback and exit with 2."""


class InvalidInventory(BadInput):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(dict.fromkeys(problems))
        count = len(self.problems)
        heading = f"The inventory has {count} problem{'s' if count > 1 else ''}:"
        super().__init__("\n  ".join([heading, *map(str, self.problems)]))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else a few of them."""
    by_lower = {candidate.lower(): candidate for candidate in known}
    if near := difflib.get_close_matches(name.lower()[:100], by_lower, n=1):
        return f' Did you mean "{by_lower[near[0]]}"?'
    return f" Known: {some(by_lower.values(), 20)}." if by_lower else ""


def no_such(kind: str, name: str, known: Iterable[str]) -> str:
    return f'no {kind} "{name}".{suggestion(name, known)}'


def some(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest
