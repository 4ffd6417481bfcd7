"""Submits the proof jobs as an ordinary user, and reads how they ended from Slurm's accounting."""

import contextlib
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from tigon.base import tables

from .commands import SlurmError, rows, run

FOLDER = "proof"  # in the user's home
_UNFINISHED = {"", "PENDING", "RUNNING", "CONFIGURING", "COMPLETING", "SUSPENDED", "REQUEUED"}


@dataclass
class Outcome:
    name: str
    partition: str
    job: str = ""
    state: str = ""
    nodes: str = ""
    result: str = ""
    passed: bool = False


def prove(jobs: Sequence[Mapping[str, Any]], scripts: Mapping[str, str], user: str, seconds: float) -> list[Outcome]:
    run(["sh", "-c", f"rm -rf {FOLDER} && mkdir {FOLDER}"], user)
    outcomes = [_submit(job, scripts[job["script"]], user) for job in jobs]
    submitted = {outcome.job: outcome for outcome in outcomes if outcome.job}
    deadline, fields = time.monotonic() + seconds, ["jobid", "state", "nodelist"]
    while unfinished := [job for job, outcome in submitted.items() if outcome.state in _UNFINISHED]:
        if time.monotonic() > deadline:
            _give_up([submitted[job] for job in unfinished], user, seconds)
            break
        time.sleep(1)
        options = ["--allocations", "--noheader", "--parsable2", f"--format={','.join(fields)}"]
        for row in rows(run(["sacct", *options, f"--jobs={','.join(unfinished)}"], user), fields):
            submitted[row["jobid"]].state, submitted[row["jobid"]].nodes = row["state"], row["nodelist"]
    for outcome in submitted.values():
        if not outcome.result:
            _read_output(outcome, user)
    return outcomes


def report(jobs: Sequence[Mapping[str, Any]], scripts: Mapping[str, str], user: str, seconds: float) -> dict[str, Any]:
    try:
        outcomes = prove(jobs, scripts, user, seconds)
    except (SlurmError, KeyError) as error:
        raise SlurmError(f"The proof jobs could not be submitted. Has site.yml been run? {error}") from None
    passed = bool(outcomes) and all(outcome.passed for outcome in outcomes)
    return {"passed": passed, "table": table(outcomes), "outcomes": list(map(asdict, outcomes))}


def _submit(job: Mapping[str, Any], script: str, user: str) -> Outcome:
    outcome = Outcome(job["name"], job["partition"])
    options = [f"--job-name=proof-{job['script']}", f"--partition={job['partition']}", f"--output={FOLDER}/%j.out"]
    try:
        answer = run(["sbatch", "--parsable", "--no-requeue", *options, *job["options"]], user, script)
        outcome.job = answer.split()[-1].partition(";")[0]
    except SlurmError as error:
        outcome.state, outcome.result = "REFUSED", " ".join(str(error).split())
    return outcome


def _give_up(outcomes: Sequence[Outcome], user: str, seconds: float) -> None:
    for outcome in outcomes:
        reason = ""
        with contextlib.suppress(SlurmError):  # it may have ended just now
            reason = run(["squeue", "--noheader", "--format=%r", f"--jobs={outcome.job}"], user).strip()
            run(["scancel", outcome.job], user)
        outcome.result = f"cancelled after {seconds:.0f} s ({reason or 'no reason given'})"


def _read_output(outcome: Outcome, user: str) -> None:
    # A client of NFS may take a minute to learn of a new file.
    path = f"{FOLDER}/{outcome.job}.out"
    wait = f"for try in $(seq 90); do ls {FOLDER} >/dev/null; grep -qs '^Result: ' {path} && break; sleep 1; done;"
    try:
        output = run(["sh", "-c", f"{wait if outcome.state == 'COMPLETED' else ''} tail -n 20 {path}"], user)
    except SlurmError:
        outcome.result = f"~{user}/{path} cannot be read here. Is the home folder shared?"
        return
    result = re.search(r"^Result: (.*)", output, re.MULTILINE)
    outcome.passed = outcome.state == "COMPLETED" and result is not None
    outcome.result = result[1] if result else " ".join(output.split())[-200:] + f" (~{user}/{path})"


def table(outcomes: Sequence[Outcome]) -> str:
    lines = [("Check", "Proof", "Partition", "Job", "Nodes", "State", "Result")]
    lines += [
        ("ok" if o.passed else "FAILED", o.name, o.partition, o.job, o.nodes, o.state, o.result) for o in outcomes
    ]
    return tables.columns(lines)
