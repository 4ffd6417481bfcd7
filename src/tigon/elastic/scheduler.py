"""The reconciler's side of Slurm."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tigon.site.nodelist import expand, fold
from tigon.slurm import live
from tigon.slurm.commands import SlurmError, rows, run

from .jobs import NOTE
from .model import Job
from .spot import queue

_JOB = {
    "JobID": "id",
    "ArrayJobID": "array",
    "ArrayTaskID": "task",
    "State": "state",
    "BatchFlag": "batch",
    "Requeue": "requeue",
    "NodeList": "nodes",
    "Partition": "partitions",
    "EndTime": "end",
    "StartTime": "start",
    "admin_comment": "note",
}
_SECONDS = 60


def plain(text: str) -> str:
    """A cloud's words, made safe for one of Slurm's fields."""
    return " ".join("".join(c if c.isascii() and c.isprintable() and c not in '"\\|[]' else " " for c in text).split())[
        :240
    ]


def _job(row: Mapping[str, str]) -> Job:
    return Job(
        # The last task of an array has the array's own id, which would stand for all its tasks.
        id=f"{row['array']}_{row['task']}" if row["task"].isdigit() else row["id"],
        state=row["state"],
        batch=row["batch"] != "0",
        requeue=row["requeue"] != "0",
        nodes=tuple(expand(row["nodes"])) if row["nodes"] not in ("", "n/a") else (),
        partitions=tuple(row["partitions"].split(",")),
        note="" if row["note"] in ("(null)", "-") else row["note"],
        end=int(row["end"]) if row["end"].isdigit() else math.inf,
        start=int(row["start"]) if row["start"].isdigit() else 0,
    )


class Scheduler:
    def nodes(self) -> dict[str, dict[str, Any]]:
        return live.nodes()

    def jobs(self) -> list[Job]:
        command = ["env", "SLURM_TIME_FORMAT=%s", "squeue", "--all", "--noheader", f"--Format={':|,'.join(_JOB)}:"]
        shown = run(command, timeout=_SECONDS)
        return [_job(row) for row in rows(shown, list(_JOB.values())) if row["id"].isdigit()]

    def started(self) -> float:
        """When slurmctld last read its saved state."""
        shown = run(["env", "SLURM_TIME_FORMAT=%s", "scontrol", "show", "config"], timeout=_SECONDS)
        return int(found[1]) if (found := re.search(r"^BOOT_TIME += (\d+)$", shown, re.MULTILINE)) else math.inf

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
