"""Jobs as the budget sees them, and keeping one off the nodes that are bought."""

import re

from tigon.elastic.jobs import NOTE
from tigon.site.slurm_settings import BAR_FEATURE
from tigon.slurm import jobs
from tigon.slurm.jobs import Job

BARRED = NOTE + "budget: "  # begins the note of a job that is kept off
CHECKING = NOTE + "the budget is being checked"  # job_submit.lua's note
_UNREADY = ("Dependency", "JobHeld", "Assoc", "QOS", "JobArrayTaskLimit", "Max")


class Demand(Job):
    @property
    def ready(self) -> bool:
        return not self.reason.startswith(_UNREADY) or self.held_by_us

    @property
    def held_by_us(self) -> bool:
        return self.note.startswith(BARRED) and self.reason == "JobHeldAdmin" and self.note.endswith("(held)")

    @property
    def barred(self) -> bool:
        return self.features != self.own_features or self.held_by_us

    @property
    def own_features(self) -> str:
        return re.sub(f"(^|&){BAR_FEATURE}$", "", self.features)


def demands() -> list[Demand]:
    """With those that have lately ended."""
    return [Demand(**vars(job)) for job in jobs.read("--states=all")]
