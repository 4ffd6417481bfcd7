"""Sizes and durations as people write them."""

import re
from datetime import datetime
from fractions import Fraction

UNLIMITED = 0xFFFFFFFF  # Slurm's own value, in minutes

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) *(?:([kmgtp])(?:i?b|i)?)?", re.IGNORECASE | re.ASCII)
_MIB: dict[str, Fraction | int] = {"k": Fraction(1, 1024), "m": 1, "g": 1024, "t": 1024**2, "p": 1024**3}

_SPAN = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) *([a-z]+) *", re.ASCII)
_SECONDS = {
    spelling: seconds
    for seconds, spellings in [
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w week weeks"),
    ]
    for spelling in spellings.split()
}
_SLURM_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)


def parse_size(value: object) -> int:
    """MiB, rounded down. Every unit is a power of 1024, and a bare number is MiB, as in Slurm."""
    match = _SIZE.fullmatch(str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a size. Write it as 256GiB, 256G or 262144 (MiB).")
    return int(Fraction(match[1]) * _MIB[(match[2] or "m").lower()])


def format_size(mib: int) -> str:
    if mib < 1024:
        return f"{mib} MiB"
    return f"{mib / 1024:.2f}".rstrip("0").rstrip(".") + " GiB"


def parse_duration(value: object) -> int:
    """Minutes, rounded up as Slurm does."""
    return UNLIMITED if _endless(value) else -(-parse_seconds(value) // 60)


def _endless(value: object) -> bool:
    return str(value).strip().lower() in ("unlimited", "infinite")


def parse_seconds(value: object) -> int:
    if isinstance(value, int | float) and not isinstance(value, bool):
        raise ValueError(
            f"{value} is a bare number, which is ambiguous: YAML reads an unquoted 48:00:00 as 172800. "
            'Write 48h, 30m or 2d, or put Slurm\'s form in quotes: "48:00:00".'
        )
    text = str(value).strip().lower()
    if _endless(value):
        raise ValueError("this time needs an end. Write 90s, 10m or 2h.")
    seconds = _slurm_seconds(text) or _spelled_seconds(text)
    if not seconds:
        raise ValueError(f'{value!r} is not a length of time. Write 30m, 48h, 2d, "2-00:00:00" or unlimited.')
    if seconds > 100 * 365 * 86400:
        raise ValueError(f"{value!r} is more than a hundred years. Write unlimited.")
    return -int(-seconds // 1)


def _slurm_seconds(text: str) -> int:
    match = _SLURM_TIME.fullmatch(text)
    if not match:
        return 0
    days, *clock = match.groups()
    # Without days, "5" and "5:30" begin with minutes; with them, they begin with hours.
    units = (3600, 60, 1) if days or clock[2] else (60, 1, 0)
    return int(days or 0) * 86400 + sum(int(part or 0) * unit for part, unit in zip(clock, units, strict=True))


def _spelled_seconds(text: str) -> Fraction:
    spans = _SPAN.findall(text)
    if _SPAN.sub("", text) or any(unit not in _SECONDS for _, unit in spans):
        return Fraction(0)
    return sum((Fraction(number) * _SECONDS[unit] for number, unit in spans), Fraction(0))


def parse_moment(value: object) -> str:
    """In ISO's form. Without a zone, it is the controller's local time."""
    try:
        return datetime.fromisoformat(str(value).strip()).isoformat(timespec="seconds")
    except ValueError:
        raise ValueError(f'{value!r:.60} is not a date and time. Write "2030-01-31 08:00".') from None


def format_duration(minutes: int) -> str:
    """Slurm's days-hours:minutes:seconds."""
    if minutes == UNLIMITED:
        return "UNLIMITED"
    days, rest = divmod(minutes, 1440)
    return f"{f'{days}-' if days else ''}{rest // 60:02}:{rest % 60:02}:00"
