"""A history of spot prices, and a table of instance types, as clouds and spreadsheets write them."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from tigon.base.problems import BadInput
from tigon.inventory import packed
from tigon.inventory.text import decode

from ..engine import Kind, Market

MOST_BYTES = 256 * 2**20

_TYPE = {"type": "instancetype type machinetype"}
_PRICES = _TYPE | {"zone": "availabilityzone zone", "price": "spotprice price", "time": "timestamp time"}
_TYPES = _TYPE | {"on_demand": "ondemandusdperhour ondemand ondemandprice price", "vcpus": "vcpus vcpu"}
_OPTIONAL = {"system": "productdescription", "performance": "performance benchmark"}
_BLANK = {"", "na", "n/a", "nan", "null", "none", "-"}


class Change(NamedTuple):
    at: float
    market: Market
    price: float


def _text(path: Path) -> str:
    try:
        with packed.opened(path) as file:
            data = next(packed.blocks(file, MOST_BYTES + 1), b"")
        if len(data) > MOST_BYTES:
            raise ValueError(f"it is larger than {MOST_BYTES // 2**20} MiB")
        return decode(data).replace("\0", "")
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', None) or error}.") from None


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    if text.lstrip().startswith("{"):  # of `aws ec2 describe-spot-price-history`
        entries = json.loads(text)["SpotPriceHistory"]
        names = list(entries[0]) if entries else []
        yield from enumerate([names, *([str(entry[name]) for name in names] for entry in entries)])
        return
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    yield from ((reader.line_num, [cell.strip() for cell in row]) for row in reader if any(map(str.strip, row)))


def _rows(path: Path, needed: Mapping[str, str]) -> Iterator[tuple[int, dict[str, str]]]:
    text = _text(path)
    try:
        for separator in ",;\t|":
            lines = _lines(text, separator)
            for _, (_, header) in zip(range(20), lines, strict=False):
                names = [re.sub(r"[^a-z]", "", cell.lower()) for cell in header]
                spellings = (
                    (key, name) for key, each in {**needed, **_OPTIONAL}.items() for name in each.split()[::-1]
                )
                if (where := {key: names.index(name) for key, name in spellings if name in names}).keys() >= set(
                    needed
                ):
                    for number, row in (each for each in lines if each[1] != header):
                        if any(row[len(header) :]):
                            raise BadInput(f"{path}, line {number}: it has more fields than the header.")
                        yield number, {key: row[at] if at < len(row) else "" for key, at in where.items()}
                    return
    except (csv.Error, json.JSONDecodeError, KeyError, TypeError, RecursionError) as error:
        raise BadInput(f"{path} is neither a table nor AWS's price history: {error!r}") from None
    wanted = ", ".join(each.split()[0] for each in needed.values())
    raise BadInput(f"{path} has no header with these columns, in any letter case: {wanted}.")


def _number(path: Path, line: int, name: str, text: str) -> float | None:
    if text.lower() in _BLANK:
        return None
    plain = text.strip("$ ")
    # 1,250 may be a thousand, and 0,125 cannot.
    if re.fullmatch(r"\d*[.,]?\d+([eE][-+]?\d+)?", plain) and not re.fullmatch(r"[1-9]\d{0,2},\d{3}", plain):
        number = float(plain.replace(",", "."))
        if math.isfinite(number) and number < 10**6:
            return number
    raise BadInput(f"{path}, line {line}: {text[:40]!r} is not a {name}. Write it as 1.25.")


def moment(text: str) -> float:
    """In UTC, unless it names a zone."""
    when = datetime.fromisoformat(text.strip().removesuffix(" UTC"))
    return when.replace(tzinfo=when.tzinfo or UTC).timestamp()


def kinds(path: Path) -> dict[str, Kind]:
    found: dict[str, Kind] = {}
    for line, row in (each for each in _rows(path, _TYPES) if each[1]["type"]):  # a row of totals has none
        vcpus = _number(path, line, "number of vCPUs", row["vcpus"])
        if vcpus and vcpus % 1:
            raise BadInput(f"{path}, line {line}: {row['vcpus']} is not a whole number of vCPUs.")
        price = _number(path, line, "price", row["on_demand"])
        kind = Kind(
            int(vcpus) if vcpus else None, price, _number(path, line, "performance", row.get("performance", "1"))
        )
        if found.setdefault(row["type"].lower(), kind) != kind:
            raise BadInput(f"{path}, line {line}: {row['type'][:40]} is there twice. Give the table of one region.")
    return found


def changes(path: Path) -> tuple[list[Change], Counter[str]]:
    """Linux's prices in order of time, each once, and the other rows by their cause."""
    found, skipped = dict[tuple[float, Market], float](), Counter[str]()
    for line, row in _rows(path, _PRICES):
        if not row.get("system", "linux").lower().startswith("linux"):
            skipped["another operating system"] += 1
            continue
        try:
            key = moment(row["time"]), Market(row["type"].lower(), row["zone"].lower())
        except (ValueError, OverflowError):
            raise BadInput(
                f"{path}, line {line}: {row['time'][:40]!r} is not a time like 2030-01-31T08:00:00."
            ) from None
        if not (price := _number(path, line, "price", row["price"])):
            skipped["no price"] += 1
            continue
        skipped["repeated"] += key in found
        found[key] = max(price, found.get(key, 0))  # so that the rows' order does not matter
    if not found:
        raise BadInput(f"{path} has no price for Linux.")
    return sorted(Change(*key, price) for key, price in found.items()), +skipped
