"""Node names, and Slurm's folded lists of them."""

import math
import re
from collections.abc import Iterable

import hostlist

MAX_NODES = 65_536  # the longest range that Slurm expands
MAX_FULL_NAME = 64  # Linux's limit on a host name

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_OVERFLOW = re.compile(r"\d{19}")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_ITEM = re.compile(r"(?:[^,\s\[]|\[[^\]]*\]?)+")
_RANGE = re.compile(r"(\d{1,18})(?:-(\d{1,18}))?", re.ASCII)


def name_fault(name: str) -> str | None:
    """Why Slurm could not keep this name in a list, if it could not."""
    if len(name) > 255:
        return f"{name[:20]!r}... is longer than 255 characters"
    if not _NAME.fullmatch(name):
        return f"{name!r} is not a node name: use letters, digits, dots, hyphens and underscores"
    if _OVERFLOW.search(name):
        return f"{name!r} holds a number of more than 18 digits, which Slurm cannot count"
    return None


def short_name(host: str) -> str:
    return host.partition(".")[0]


def node_prefix(pool: str) -> str:
    """What the names of a cloud pool's nodes begin with. A hyphen keeps its own last digit out of their numbers."""
    return f"{pool}-" if pool[-1].isdigit() else pool


def fold(names: Iterable[str]) -> str:
    """["n1", "n2", "n007"] becomes "n[1-2,007]"."""
    unique = sorted(set(names))
    for name in unique:
        if fault := name_fault(name):
            raise ValueError(fault)
    return str(hostlist.collect_hostlist(unique))


def expand(expression: str) -> list[str]:
    """The names in the order that Slurm gives them, each once."""
    items = [re.sub(r"\s", "", item) for item in _ITEM.findall(expression)]
    if sum(map(_length, items)) > MAX_NODES:
        raise ValueError(f"{expression[:60]!r} names more than {MAX_NODES:,} nodes")
    try:
        names: list[str] = hostlist.expand_hostlist(",".join(items))
    except hostlist.BadHostlist as error:
        raise ValueError(f"{expression[:60]!r} is not a node list: {error}") from None
    for name in names:
        if fault := name_fault(name):
            raise ValueError(fault)
    return names


def _length(item: str) -> int:
    """Counts without expanding, so that a huge list is refused at once."""
    if item.count("[") > 16:
        raise ValueError(f"{item[:60]!r} has more than 16 pairs of brackets")
    return math.prod(sum(_range_length(part, item) for part in ranges.split(",")) for ranges in _BRACKETS.findall(item))


def _range_length(part: str, item: str) -> int:
    match = _RANGE.fullmatch(part)
    if not match:
        hint = " Slurm writes a range with a hyphen: n[1-4]." if ":" in part else ""
        raise ValueError(f"{item[:60]!r} is not a node list: {part[:20]!r} is neither a number nor a range.{hint}")
    low, high = int(match[1]), int(match[2] or match[1])
    if high < low:
        raise ValueError(f"{item[:60]!r} is not a node list: the range {part} runs backwards")
    return high - low + 1


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts n2 before n10."""
    return [(int(part), part) if part.isdigit() else (-1, part) for part in re.split(r"(\d+)", name)]
