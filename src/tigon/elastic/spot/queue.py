"""Jobs as the budget sees them, and keeping one off the nodes that are bought."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from tigon.site.nodelist import expand
from tigon.site.settings import BAR_FEATURE
from tigon.slurm.commands import run

from ..jobs import NOTE

BARRED = NOTE + "budget: "  # begins the note of a job that is kept off
CHECKING = NOTE + "the budget is being checked"  # job_submit.lua's note
_FIELDS = (
    *("JobID", "HetJobID", "State", "BatchFlag", "Requeue", "RestartCnt", "NodeList", "Partition", "Account"),
    *("NumCPUs", "NumNodes", "TimeLimit", "StartTime", "EndTime", "PriorityLong", "Reason", "Feature"),
    *("ArrayJobID", "ArrayTaskID", "admin_comment"),
)
_UNREADY = ("Dependency", "JobHeld", "Assoc", "QOS", "JobArrayTaskLimit", "Max")
_ON_NODES = ("CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "COMPLETING")


@dataclass(frozen=True)
class Demand:
    id: str  # as scontrol takes it
    attempt: str  # as PrologSlurmctld knows this start of it
    state: str
    account: str
    limit: float  # in seconds
    cpus: int = 1
    size: int = 1
    nodes: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    start: float = 0
    end: float = math.inf  # at its limit, until it has ended
    batch: bool = True
    requeue: bool = True
    priority: int = 0
    reason: str = ""
    features: str = ""
    note: str = ""
    leader: str = ""  # of a heterogeneous job

    @property
    def on_nodes(self) -> bool:
        return self.state in _ON_NODES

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


def _limit(text: str) -> float:
    if not (found := re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)):
        return math.inf
    return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))


def _number(text: str) -> int:
    """Slurm may write a range, or 2K for 2048."""
    found = re.match(r"([\d.]+)([KM]?)", text)
    return round(float(found[1]) * {"": 1, "K": 2**10, "M": 2**20}[found[2]]) if found else 0


def read(lines: Iterable[str]) -> list[Demand]:
    split = (line.split("\t", len(_FIELDS) - 1) for line in lines)
    rows = (dict(zip(_FIELDS, values, strict=True)) for values in split if len(values) == len(_FIELDS))
    return [
        Demand(
            # The last task of an array has the array's own id, which would stand for all its tasks.
            f"{row['ArrayJobID']}_{row['ArrayTaskID']}" if row["ArrayTaskID"].isdigit() else row["JobID"],
            f"{row['JobID']}.{row['RestartCnt']}",
            row["State"],
            row["Account"],
            _limit(row["TimeLimit"]),
            max(_number(row["NumCPUs"]), 1),
            max(_number(row["NumNodes"]), 1),
            tuple(expand(row["NodeList"])) if row["NodeList"] not in ("", "n/a") else (),
            tuple(row["Partition"].split(",")),
            _number(row["StartTime"]),
            _number(row["EndTime"]) or math.inf,
            row["BatchFlag"] != "0",
            row["Requeue"] != "0",
            _number(row["PriorityLong"]),
            row["Reason"],
            "" if row["Feature"] == "(null)" else row["Feature"],
            "" if row["admin_comment"] in ("(null)", "-") else row["admin_comment"],
            row["HetJobID"] if _number(row["HetJobID"]) else "",
        )
        for row in rows
        if row["JobID"].isdigit()
    ]


def demands() -> list[Demand]:
    """With those that have lately ended. A constraint may hold a bar, so tabs part the fields."""
    fields = ":\t,".join(_FIELDS)
    command = ["env", "SLURM_TIME_FORMAT=%s", "squeue", "--all", "--states=all", "--noheader", f"--Format={fields}:"]
    return read(run(command, timeout=60).split("\n"))
