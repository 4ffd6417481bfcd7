"""The reconciler's side of Slurm."""

import math
from collections.abc import Iterable

from tigon.base.nodelist import fold
from tigon.slurm import jobs, live, nodes
from tigon.slurm.commands import SlurmError, run
from tigon.slurm.jobs import Job
from tigon.spot import queue

from .jobs import NOTE

_SECONDS = 60


def plain(text: str) -> str:
    """A cloud's words, made safe for one of Slurm's fields."""
    return " ".join("".join(c if c.isascii() and c.isprintable() and c not in '"\\|[]' else " " for c in text).split())[
        :240
    ]


class Scheduler:
    def nodes(self) -> dict[str, nodes.Node]:
        return nodes.read()

    def jobs(self) -> list[Job]:
        return jobs.read()

    def started(self) -> float:
        """When slurmctld last read its saved state."""
        return float(live.config().get("BOOT_TIME", math.inf))

    def demands(self) -> list[queue.Demand]:
        return queue.demands()

    def set_nodes(self, names: Iterable[str], state: str, reason: str = "") -> str:
        """What went wrong, if anything did. A node may have moved on since it was seen, and the next pass sees that."""
        return self._try(
            "update", f"nodename={fold(names)}", f"state={state}", *([f"reason={reason}"] if reason else ())
        )

    def set_jobs(self, ids: Iterable[str], **values: object) -> str:
        return self._try("update", f"jobid={','.join(ids)}", *(f"{key}={value}" for key, value in values.items()))

    def tell(self, job: str, why: str) -> str:
        """Prints a line on the terminal of an interactive job."""
        return self._try("notify", job, NOTE + why)

    def end(self, job: str, requeue: bool) -> str:
        # Without `incomplete`, one that has just finished would run again.
        return self._try("requeue", "incomplete", job) if requeue else self._try(job, program="scancel")

    @staticmethod
    def _try(*arguments: str, program: str = "scontrol") -> str:
        try:
            run([program, *arguments], timeout=_SECONDS)
        except SlurmError as error:
            return f"{program} {' '.join(arguments[:3])}: {error}"
        return ""
