"""The console logs of servers that failed to boot."""

import re
from pathlib import Path

_KEPT = 200
_CONTROL = re.compile(r"\x1b[\[\]P][^a-zA-Z\x07\x1b\n]*[a-zA-Z\x07]?|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def keep(folder: Path, node: str, now: float, text: str) -> None:
    """Without control characters, since an operator will print it."""
    folder.mkdir(exist_ok=True)
    (folder / f"{now:.0f}.{node}.log").write_text(_CONTROL.sub("", text[-500_000:]), errors="replace")
    for path in sorted(folder.glob("*.log"))[:-_KEPT]:
        path.unlink()


def latest(folder: Path, node: str) -> Path | None:
    return max((path for path in folder.glob("*.log") if path.stem.partition(".")[2] == node), default=None)
