"""Times, durations, counts and sizes as logs write them. What cannot be read becomes null."""

import contextlib
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

import polars as pl

from tigon.base.problems import BadInput

DateOrder = Literal["dmy", "mdy"]

NO_TIME = ["unknown", "none", "n/a", "na", "nan", "nat", "null", "0", "0.0", "-"]
_BYTES = {"K": 2.0**10, "M": 2.0**20, "G": 2.0**30, "T": 2.0**40, "P": 2.0**50}
_LOCAL = re.compile(
    r"(\d{1,4})([/.-])(\d{1,2})\2(\d{1,4}),?[ T]+(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m)?", re.IGNORECASE
)
_SPAN = re.compile(r"(?:(\d{1,6})(?:-| days?,? ))?(\d{1,9})(?::(\d\d?))?(?::(\d\d?))?(?:[.,]\d+)?")
_GROUPED = re.compile(r"\d{1,3}([,' \xa0\u202f]\d{3})+(\.0+)?")
_EARLIEST, _LATEST = 10**8, 2**33  # 1973 and 2242. A smaller number is a spreadsheet's day, or no time at all.


def each(texts: pl.Series, read: Callable[[str], Any], kind: Any) -> pl.Series:
    """For columns with few different values."""
    known = texts.drop_nulls().unique()
    answers = pl.Series([read(text) for text in known], dtype=kind)
    return texts.replace_strict(known, answers, default=None, return_dtype=kind) if len(known) else texts.cast(kind)


def _otherwise(found: pl.Series, texts: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    if found.null_count() == texts.null_count():
        return found
    unread = (found.is_null() & texts.is_not_null()).arg_true()
    return found.scatter(unread, read(texts.gather(unread)))


class Clock:
    """Seconds since 1970. A time with no zone is taken as it stands."""

    def __init__(self, order: DateOrder | None = None) -> None:
        self.order = order
        self.unread = ""  # an example, for the message

    def column(self, texts: pl.Series) -> pl.Series:
        def iso(form: str) -> Callable[[pl.Series], pl.Series]:
            return lambda some: some.str.to_datetime(form, time_unit="ms", strict=False, cache=False).dt.epoch("s")

        found = _otherwise(iso("%Y-%m-%dT%H:%M:%S")(texts), texts, lambda some: some.cast(pl.Int64, strict=False))
        found = _otherwise(found, texts, iso("%Y-%m-%d %H:%M:%S"))
        found = _otherwise(found, texts, lambda some: each(some, self.moment, pl.Int64))
        return found.set(~found.is_between(_EARLIEST, _LATEST).fill_null(True), None)

    def learn(self, texts: pl.Series) -> None:
        """Whether the day or the month comes first, from any date that shows it."""
        parts = texts.str.extract_groups(r"^(\d\d?)[/-](\d\d?)[/-]").struct.unnest().cast(pl.Int8).max().row(0)
        if not self.order and parts[0] and max(parts) > 12:
            self.order = "dmy" if parts[0] > 12 else "mdy"

    def moment(self, text: str) -> int | None:
        with contextlib.suppress(ValueError, OverflowError):
            if re.fullmatch(r"\d{9,10}([.,]\d*)?", text):
                return int(re.split("[.,]", text)[0])
            when = self._local(found) if (found := _LOCAL.fullmatch(text)) else datetime.fromisoformat(text)
            return int(when.replace(tzinfo=when.tzinfo or UTC).timestamp())
        if not self.unread and text.lower() not in NO_TIME:
            self.unread = text[:40]
        return None

    def _local(self, found: re.Match[str]) -> datetime:
        first, second, third, hour, minute, seconds = (int(found[group] or 0) for group in (1, 3, 4, 5, 6, 7))
        hour = hour % 12 + (12 if found[8].lower() == "pm" else 0) if found[8] else hour
        if len(found[1]) == 4:
            return datetime(first, second, third, hour, minute, seconds)
        if not (order := self.order or ("dmy" if found[2] == "." or first == second else None)):
            raise Ambiguous(f"{found[0]!r} may have the day or the month first. Give --date-order dmy or mdy.")
        day, month = (first, second) if order == "dmy" else (second, first)
        return datetime(third + 2000 if third < 100 else third, month, day, hour, minute, seconds)


class Ambiguous(Exception):
    """It must pass the handlers of ValueError, and is bad input even so."""

    def refusal(self) -> BadInput:
        return BadInput(str(self))


def span(text: str, bare: int) -> int | None:
    """Seconds, from Slurm's forms or pandas'. A bare number counts in units of `bare` seconds."""
    if not (found := _SPAN.fullmatch(_ungrouped(text))):
        return None
    days, *clock = found.groups()
    units = (3600, 60, 1) if days or clock[2] else (60, 1, 0) if clock[1] else (bare, 0, 0)
    seconds = int(days or 0) * 86400 + sum(int(part or 0) * unit for part, unit in zip(clock, units, strict=True))
    return seconds if seconds < 2**31 else None


def _ungrouped(text: str) -> str:
    return re.sub(r"[,' \xa0\u202f]", "", text) if _GROUPED.fullmatch(text) else text


def amount(texts: pl.Series, bare: float = 1) -> pl.Series:
    """`1.50K` is 1536. A bare number counts in units of `bare`."""
    if texts.null_count() == len(texts):
        return texts.cast(pl.Float64)
    number = texts.str.strip_chars_end("KMGTP").cast(pl.Float64, strict=False)
    number = _otherwise(number, texts, lambda some: each(some, _number, pl.Float64))
    units = (pl.when(ends).then(size) for unit, size in _BYTES.items() if (ends := texts.str.ends_with(unit)).any())
    found = pl.select(number * pl.coalesce(*units, float(bare))).to_series()
    return found.set(~found.is_between(0, 2.0**62).fill_null(True), None)


def _number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return float(_ungrouped(text.rstrip("KMGTP")).replace(",", "."))
    return None


def count(texts: pl.Series) -> pl.Series:
    """0 says nothing. `1.024` may be a thousand, and is not read."""
    found = _otherwise(texts.cast(pl.Int32, strict=False), texts, lambda some: each(some, _count, pl.Int32))
    return found.set((found <= 0).fill_null(False), None)


def _count(text: str) -> int | None:
    number = _number(text)
    number = number * _BYTES.get(text[-1], 1) if number else 0
    whole = text[-1] in _BYTES or (not re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text) and number % 1 == 0)
    return round(number) if whole and 0 < number < 2**31 else None


def tres(texts: pl.Series) -> dict[str, pl.Series]:
    """The nodes, CPUs and MiB in the likes of `cpu=4,mem=16G,node=1`."""
    if not len(known := texts.drop_nulls().unique()):
        return {"nodes": texts.cast(pl.Int32), "cpus": texts.cast(pl.Int32), "mib": texts.cast(pl.Float64)}

    def part(name: str) -> pl.Series:
        return known.str.extract(rf"(?:^|,){name}=([\d.]+[KMGTP]?)(?:,|$)")

    parts = {"nodes": count(part("node")), "cpus": count(part("cpu")), "mib": amount(part("mem"), 2**20) / 2**20}
    found = texts.to_frame("text").join(pl.DataFrame({"text": known, **parts}), "text", "left", maintain_order="left")
    return {name: found[name] for name in parts}
