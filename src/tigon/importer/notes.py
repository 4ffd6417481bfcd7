"""What an import did not carry over, and why."""

from collections import defaultdict


class Notes:
    def __init__(self) -> None:
        self._places: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, place: str, what: str, why: str) -> None:
        self._places[what, why][place] = None

    def listed(self) -> list[dict[str, str]]:
        return [
            {
                "place": next(iter(places)) + (f" and {len(places) - 1} more" if len(places) > 1 else ""),
                "what": what,
                "why": why,
            }
            for (what, why), places in self._places.items()
        ]
