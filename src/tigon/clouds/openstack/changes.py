"""What one module's call has changed, or would."""

from dataclasses import dataclass, field

from .api import Api


@dataclass
class Job:
    api: Api
    owner: str  # the tag of what is this cluster's
    check: bool = False
    changes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spared: set[str] = field(default_factory=set)  # servers that would be gone, but for check mode

    def uses(self, **query: str) -> bool:
        """Whether a server of the project has this image or flavour."""
        return any(row["id"] not in self.spared for row in self.api.pages("compute", "/servers", "servers", **query))

    def change(self, what: str) -> bool:
        """Notes a change, and says whether to make it."""
        self.changes.append(what)
        return not self.check
