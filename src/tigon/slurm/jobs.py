"""Slurm's jobs. They are read from squeue's columns, since its JSON has some 150 fields for each."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from tigon.base.nodelist import expand

from .commands import EPOCH_TIMES, SlurmError, run

COLUMNS = (
    *("JobID", "JobArrayID", "ArrayJobID", "ArrayTaskID", "HetJobID", "State", "Reason", "Dependency", "PriorityLong"),
    *("UserName", "Account", "QOS", "Partition", "Reservation", "BatchFlag", "Requeue", "RestartCnt"),
    *("NodeList", "ReqNodes", "ExcNodes", "NumNodes", "NumCPUs", "Feature", "tres-alloc", "tres-per-node"),
    *("SubmitTime", "EligibleTime", "StartTime", "EndTime", "TimeLimit", "TimeUsed", "admin_comment", "Comment"),
)
_NOTHING = ("(null)", "N/A", "n/a", "-")
_ON_NODES = ("CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "COMPLETING")


@dataclass(frozen=True)
class Job:
    id: str  # as scontrol takes it. The last task of an array has the array's number, which would mean all its tasks.
    state: str
    batch: bool = True
    requeue: bool = True
    nodes: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    note: str = ""  # its AdminComment
    end: float = math.inf  # at its time limit, until it has ended
    start: int = 0  # when it was given its nodes, for as long as it is CONFIGURING

    number: str = ""  # of its record
    label: str = ""  # as squeue shows it, such as 7_[1-4] or 9+1
    leader: str = ""  # of a heterogeneous job
    restarts: int = 0
    reason: str = ""
    dependency: str = ""
    priority: int = 0
    comment: str = ""

    user: str = ""
    account: str = ""
    qos: str = ""
    reservation: str = ""

    size: int = 1  # in nodes
    cpus: int = 1
    has_devices: bool = False
    features: str = ""
    required: str = ""  # node lists
    excluded: str = ""

    submitted: int = 0
    eligible: int = 0
    limit: float = math.inf  # in seconds
    elapsed: int = 0

    @property
    def attempt(self) -> str:
        """As PrologSlurmctld knows this start of it."""
        return f"{self.number}.{self.restarts}"

    @property
    def on_nodes(self) -> bool:
        return self.state in _ON_NODES


def _number(text: str) -> int:
    """Slurm may write a range, or 2K for 2048."""
    found = re.match(r"(\d+(?:\.\d+)?)([KM]?)", text)
    return round(float(found[1]) * {"": 1, "K": 2**10, "M": 2**20}[found[2]]) if found else 0


def _seconds(text: str) -> int | None:
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    if not found:
        return None
    return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))


@lru_cache(4096)
def _names(nodes: str) -> tuple[str, ...]:
    return tuple(expand(nodes))


def _job(row: Mapping[str, str]) -> Job:
    limit = _seconds(row["TimeLimit"])
    return Job(
        id=f"{row['ArrayJobID']}_{row['ArrayTaskID']}" if row["ArrayTaskID"].isdigit() else row["JobID"],
        state=row["State"],
        batch=row["BatchFlag"] != "0",
        requeue=row["Requeue"] != "0",
        nodes=_names(row["NodeList"]),
        partitions=tuple(row["Partition"].split(",")),
        note=row["admin_comment"],
        end=_number(row["EndTime"]) or math.inf,
        start=_number(row["StartTime"]),
        number=row["JobID"],
        label=re.sub(r"%\d+", "", row["JobArrayID"]),
        leader=row["HetJobID"] if _number(row["HetJobID"]) else "",
        restarts=_number(row["RestartCnt"]),
        reason=row["Reason"],
        dependency=row["Dependency"],
        priority=_number(row["PriorityLong"]),
        comment=row["Comment"],
        user=row["UserName"],
        account=row["Account"],
        qos=row["QOS"],
        reservation=row["Reservation"],
        size=max(_number(row["NumNodes"]), 1),
        cpus=max(_number(row["NumCPUs"]), 1),
        has_devices="gres" in row["tres-alloc"] + row["tres-per-node"],
        features=row["Feature"],
        required=row["ReqNodes"],
        excluded=row["ExcNodes"],
        submitted=_number(row["SubmitTime"]),
        eligible=_number(row["EligibleTime"]),
        limit=math.inf if limit is None else limit,
        elapsed=_seconds(row["TimeUsed"]) or 0,
    )


def parse(shown: str, separator: str) -> Iterator[Job]:
    """The separator follows every field, and once more with a dollar sign ends a job."""
    for line in shown.split(f"{separator}{separator}$\n")[:-1]:
        values = ("" if value in _NOTHING else value for value in line.split(separator))
        yield _job(dict(zip(COLUMNS, values, strict=True)))


def read(*options: str, timeout: float = 60) -> list[Job]:
    """Those that have not ended, unless squeue's options choose others."""
    separator = f"|{os.urandom(4).hex()}"  # new each time, so that no text of a job's owner can pass for a field
    layout = ",".join(f"{column}:{separator}" for column in COLUMNS) + f"{separator}$"
    whole_arrays = {"SLURM_BITSTR_LEN": "0"}
    command = ["squeue", "--all", "--noheader", f"--Format={layout}", *options]
    return list(parse(run(command, timeout=timeout, env=EPOCH_TIMES | whole_arrays), separator))


def one(number: int | str) -> Job | None:
    """It may lately have ended."""
    try:
        return next(iter(read("--states=all", f"--jobs={number}")), None)
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return None
        raise


def with_step(name: str, timeout: float = 60) -> set[str]:
    """The ids of the jobs that run such a step. Its name is cut so short that it cannot pass for another line."""
    command = ["squeue", "--all", "--noheader", "--steps", f"--Format=StepID:|,StepName:{len(name)}"]
    return set(re.findall(rf"^([\d_]+)\.\d+\|{re.escape(name)}$", run(command, timeout=timeout), re.MULTILINE))
