"""What every step shares: the record of its changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

Entry = Mapping[str, Any]
STATE = Path("/var/lib/tigon")


@dataclass
class Work:
    check: bool
    changes: list[str] = field(default_factory=list)
    diffs: list[dict[str, str]] = field(default_factory=list)
    touched: set[str] = field(default_factory=set)  # paths that changed in this run, or would have
    written: set[str] = field(default_factory=set)  # those of them that this call changed

    def change(self, what: str) -> bool:
        """Notes a change, and says whether to make it."""
        self.changes.append(what)
        return not self.check
