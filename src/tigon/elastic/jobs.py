"""What the loss of nodes means for jobs. Values in, values out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tigon.slurm.jobs import Job
from tigon.slurm.nodes import Node

from .model import World

NOTE = "cloud: "  # begins each AdminComment that is ours to replace


@dataclass(frozen=True)
class Fallout:
    jobs: list[tuple[Job, str]]  # each with why it loses its nodes
    freed: list[str]  # nodes that were started only for those jobs


def fallout(lost: Mapping[str, str], jobs: Iterable[Job], elastic: Mapping[str, Node]) -> Fallout:
    """A job that has not begun gets all its nodes or none."""
    hit, theirs, others = [], set[str](), set[str]()
    for job in jobs:
        if node := next((node for node in job.nodes if node in lost), None):
            hit.append((job, f"{node}: {lost[node]}"))
        (theirs if node and job.state == "CONFIGURING" else others).update(job.nodes)
    freed = (name for name in theirs - others - lost.keys() if name in elastic and not elastic[name].held)
    return Fallout(hit, sorted(freed))


def may_have_begun(nodes: Iterable[str], allocated: float, world: World, started: float) -> bool:
    """For a job that Slurm calls CONFIGURING. A slurmctld that was killed may have launched it without saving that.

    `started` is when the present slurmctld started. A job is launched only once all its nodes have joined.
    """
    joined = (world.launches[name].joined if name in world.launches else 0 for name in nodes if name in world.nodes)
    return allocated <= started and all(0 < at <= started for at in joined)


def waiting_notes(jobs: Iterable[Job], closed: Mapping[str, str]) -> dict[str, list[str]]:
    """For each note, the waiting jobs that lack it. `closed` has the reason for each partition with a closed pool."""
    notes: dict[str, list[str]] = {}
    for job in jobs:
        why = next((closed[name] for name in job.partitions if name in closed), "")
        if why and job.state == "PENDING" and may_note(job.note) and job.note != NOTE + why:
            notes.setdefault(NOTE + why, []).append(job.id)
    return notes


def may_note(note: str) -> bool:
    """A comment of the site's own is left alone, and so is one that the real-time service still needs."""
    return not note or note.startswith((NOTE, "realtime: requeued", "realtime: was"))
