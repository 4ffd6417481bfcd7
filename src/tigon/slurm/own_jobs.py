"""What a job, or its owner, asks Slurm about it."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import jobs
from .commands import SlurmError, run

UNFINISHED = ("PENDING", "CONFIGURING", "RUNNING", "SUSPENDED", "STOPPED", "COMPLETING")
WAITING = "_waiting"  # after an array's number, for those of its tasks that Slurm still holds as one record
_TASKS_AT_ONCE = 5000  # so that a list of them fits in one argument


class Allocation(NamedTuple):
    """What one job has on each of its nodes."""

    name: str  # as scontrol takes it. An array's own number would mean all its tasks.
    uid: int
    states: list[str]
    preempted: bool
    exclusive: bool
    start: int
    end: int | None
    resources: list[str]  # on each node
    memory: dict[str, int]  # MiB on each
    note: str = ""  # its AdminComment


def show(job: int, timeout: float = 60) -> Allocation:
    """From JSON, since in the plain form a job's own name could pass for any field."""
    answer = json.loads(
        run(["/usr/bin/scontrol", "--json=v0.0.42", "--details", "show", "job", str(job)], None, "", timeout)
    )
    for record in answer["jobs"]:
        if record["job_id"] == job:
            task, limited = record["array_task_id"], not record["time_limit"]["infinite"]
            placed = (record["job_resources"] or {}).get("nodes", {}).get("allocation", [])
            return Allocation(
                f"{record['array_job_id']['number']}_{task['number']}" if task["set"] else str(job),
                record["user_id"],
                record["job_state"],
                record["preempt_time"]["number"] >= record["start_time"]["number"] > 0,
                "none" in record["shared"],
                record["start_time"]["number"],
                record["end_time"]["number"] if limited else None,
                record["gres_detail"],
                {node["name"]: node["memory"]["allocated"] for node in placed},
                record["admin_comment"],
            )
    raise SlurmError(f"Slurm has no job {job}")


def resources_on(job: Allocation, node: str) -> str | None:
    """Such as `gpu:p100:2(IDX:0-1),vf(CNT:1)`, or None if the job is not on the node."""
    return dict(zip(job.memory, [*job.resources, *[""] * len(job.memory)], strict=False)).get(node)


def indexes(resources: str, name: str) -> str:
    return ",".join(re.findall(rf"(?:^|,){name}[^,(]*\(IDX:([\d,-]+)\)", resources))


def count(resources: str, name: str) -> int:
    return sum(map(int, re.findall(rf"(?:^|,){name}(?::|\(CNT:)(\d+)", resources)))


def requeue(job: Allocation) -> None:
    run(["/usr/bin/scontrol", "requeue", job.name])


def forbid_requeue(job: Allocation) -> None:
    run(["/usr/bin/scontrol", "update", f"job={job.name}", "requeue=0"])


def mine() -> list[dict[str, str]]:
    listed = jobs.read("--me", "--array")
    return [{"id": job.number, "name": job.label, "state": job.state, "nodes": ",".join(job.nodes)} for job in listed]


def detailed(job: str = "") -> list[dict[str, Any]]:
    """One's unfinished jobs, or the one with that `key`, which may lately have ended.

    From JSON, since a name or a comment holds anything.
    """
    which = ["--states=all", f"--jobs={re.split(r'[_+]', job)[0]}"] if job else []
    whole = ["/usr/bin/env", "SLURM_BITSTR_LEN=0"]  # or a long list of tasks is cut short
    try:
        listed = json.loads(run([*whole, "/usr/bin/squeue", "--me", "--all", "--json=v0.0.42", *which]))["jobs"]
    except SlurmError as error:
        if "Invalid job id" in str(error):
            return []
        raise
    found = [_details(record) for record in listed if record["user_id"] == os.getuid()]
    if job.endswith(WAITING):  # once one task is left in that record, Slurm names the record for it
        for each in found:
            last = each["tasks"] is None and each["key"].startswith(f"{each['id']}_")
            if last and each["state"] == "PENDING" and not each["restarts"]:
                each |= {"key": job, "tasks": each["key"].partition("_")[2]}
    return [each for each in found if (each["key"] == job if job else each["state"] in UNFINISHED)]


def _names(record: dict[str, Any]) -> dict[str, Any]:
    """`label` is what squeue shows. `key` is the same, but holds still while an array's tasks start.

    A record's own number will not do: an array's last one has the array's, which to scancel means every task.
    """
    array, task, leader = record["array_job_id"]["number"], record["array_task_id"], record["het_job_id"]["number"]
    if array and not task["set"]:
        tasks = record["array_task_string"]
        return {"key": f"{array}{WAITING}", "label": f"{array}_[{tasks}]", "tasks": tasks, "component": None}
    component = record["het_job_offset"]["number"] if leader else None
    name = f"{array}_{task['number']}" if array else f"{leader}+{component}" if leader else str(record["job_id"])
    return {"key": name, "label": name, "tasks": None, "component": component}


def task_numbers(tasks: str) -> list[int]:
    """From such as `1,4-6%2` or `1-99:7`."""
    runs = re.findall(r"(\d+)(?:-(\d+)(?::(\d+))?)?", tasks.partition("%")[0])
    return [task for first, last, step in runs for task in range(int(first), int(last or first) + 1, int(step or 1))]


def _details(record: dict[str, Any]) -> dict[str, Any]:
    state = next(
        (flag for flag in ("COMPLETING", "CONFIGURING") if flag in record["job_state"]), record["job_state"][0]
    )
    began, limited = state != "PENDING", not record["time_limit"]["infinite"]
    return {
        "id": str(record["job_id"]),
        **_names(record),
        "state": state,
        **{key: record[key] for key in ("name", "comment", "partition", "nodes", "features")},
        "why": "" if record["state_reason"] == "None" else record["state_reason"],
        "restarts": record["restart_cnt"],
        "note": record["admin_comment"],
        "cpus": record["cpus"]["number"],
        "first_node": record["batch_host"],
        "output": record["standard_output"],
        "start": record["start_time"]["number"] if began else None,
        "end": record["end_time"]["number"] if began and limited else None,
    }


def node_names(nodes: str) -> list[str]:
    return run(["/usr/bin/scontrol", "show", "hostnames", nodes]).split() if re.search(r"[\[,]", nodes) else [nodes]


def notice_step(job: int) -> "subprocess.Popen[bytes]":
    """Slurm tells a job's steps when its grace time begins, and not its script. This one ends when it is told."""
    options = ["--overlap", "--nodes=1", "--ntasks=1", "--cpu-bind=none", "--mpi=none", "--job-name=vm-notice"]
    return subprocess.Popen(
        ["/usr/bin/srun", f"--jobid={job}", *options, "--chdir=/", "/usr/bin/cat"],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
        env={"PATH": os.defpath}, start_new_session=True,
    )  # fmt: skip


def submit(options: Sequence[str], script: str = "") -> str:
    """With the caller's environment, as if they had typed it."""
    done = subprocess.run(["/usr/bin/sbatch", "--parsable", *options], input=script, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SlurmError("sbatch refused the job.")
    return done.stdout.strip().partition(";")[0]


def release(job: str) -> None:
    run(["/usr/bin/scontrol", "release", job])


def cancel(job: str) -> None:
    run(["/usr/bin/scancel", job])


def cancel_only(record: dict[str, Any]) -> None:
    """One of `detailed`, and nothing beside it. The first component of a heterogeneous job stands for them all."""
    if record["tasks"] is not None:
        array, tasks = record["key"].removesuffix(WAITING), task_numbers(record["tasks"])
        for start in reversed(range(0, len(tasks), _TASKS_AT_ONCE)):
            some = ",".join(map(str, tasks[start : start + _TASKS_AT_ONCE]))
            # The controller itself picks them, so a task that starts just now is spared.
            run(["/usr/bin/scancel", "--ctld", "--state=PENDING", f"{array}_[{some}]"])
    elif record["component"]:
        run(["/usr/bin/scancel", "--ctld", record["key"]])  # without --ctld, a site's whole_hetjob would end them all
    else:
        cancel(record["key"])


def signal_step(job: int, step: str, signal: str) -> None:
    run(["/usr/bin/scancel", f"--signal={signal}", f"{job}.{step}"])
