"""Carries out the eligible's verdicts in Slurm."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tigon.base.files import write
from tigon.elastic import jobs as notes
from tigon.elastic.ledger import Ledger
from tigon.elastic.model import World
from tigon.elastic.scheduler import Scheduler
from tigon.site.slurm_settings import BAR_FEATURE
from tigon.slurm.nodes import Node, Power

from .eligibility import Verdicts
from .queue import BARRED, CHECKING, Demand

_EXPECTED_SECONDS = 60  # for which a job that is let back keeps its part of the budget
_AT_ONCE = 500


@dataclass
class Enforcer:
    slurm: Scheduler
    ledger: Ledger
    folder: Path  # where PrologSlurmctld finds that its job may go on
    log: Callable[[str], None]
    expected: dict[str, float] = field(default_factory=dict)
    refusals: Counter[str] = field(default_factory=Counter)
    evasions: Counter[str] = field(default_factory=Counter)  # starts of jobs that were barred, as --prefer allows
    barred: set[str] = field(default_factory=set)
    tried: dict[str, Demand] = field(default_factory=dict)

    def granted(self) -> set[str]:
        return {path.name for path in self.folder.iterdir()}

    def deserted(self, nodes: Mapping[str, Node], jobs: list[Demand]) -> set[str]:
        """Nodes that start for a job that has gone, or was sent back. In Slurm they look like an operator's."""
        path = self.folder.with_name("called")
        before = set(path.read_text().split()) if path.exists() else set()
        starting = {name for name, node in nodes.items() if node.power is Power.STARTING}
        held = {name for name in starting if nodes[name].busy}
        held.update(*(job.nodes for job in jobs if job.state == "CONFIGURING"))
        if (called := held | (before & starting)) != before:
            write(path, " ".join(called), sync=False)
        return called - held

    def let_through(self, verdicts: Verdicts, granted: set[str], jobs: list[Demand]) -> None:
        for attempt in verdicts.granted - granted:
            (self.folder / attempt).touch()
        for attempt in granted - {job.attempt for job in jobs if job.state == "CONFIGURING"}:
            (self.folder / attempt).unlink()

    def _heed(self, failure: str) -> None:
        if failure:
            self.log(failure)

    def send_back(self, verdicts: Verdicts, world: World) -> None:
        """One that has not begun is requeued even if it may not be, since nothing would run twice."""
        for job, why in verdicts.refused.items():
            if "cap of" in why:
                self.refusals[job.id] += 1
                self.evasions[job.id] += job.id in self.barred
                self.tried |= {job.id: job} if self.refusals[job.id] > 1 else {}
                why = f"budget: {why}"
            self.log(f"job {job.id}: {why}")
            lent = job.batch and not job.requeue and job.state == "CONFIGURING"
            lent = lent and not notes.may_have_begun(job.nodes, job.start, world, self.slurm.started())
            values: dict[str, object] = {"admincomment": notes.NOTE + why} if notes.may_note(job.note) else {}
            values |= {"requeue": 1} if lent else {}
            if job.batch and (job.requeue or lent):
                self.ledger.add_requeued(job.id, lent, world.now + 2)
            self._heed(self.slurm.set_jobs([job.id], **values) if values else "")
            if not job.batch:
                self.slurm.tell(job.id, why)
            self._heed(self.slurm.end(job.leader or job.id, requeue=job.batch and (job.requeue or lent)))

    def mark(self, verdicts: Verdicts, jobs: list[Demand], now: float, own: bool) -> None:
        """A constraint keeps a job to the cluster's own nodes. Where it has none, the job is held."""
        changes: dict[tuple[tuple[str, object], ...], list[str]] = defaultdict(list)
        lifted = set(verdicts.lifted)
        for job in (job for job in jobs if job.state == "PENDING"):
            values: dict[str, object] = {"admincomment": "-", "starttime": "now"} if job.note == CHECKING else {}
            if why := verdicts.barred.get(job):
                if own and not job.barred:
                    values["features"] = "&".join(filter(None, [job.features, BAR_FEATURE]))
                held = job.held_by_us or (
                    (not own or self.evasions[job.id] > 1) and job.ready and notes.may_note(job.note)
                )
                values |= {"priority": 0} if held and not job.held_by_us else {}
                if job.note != (note := BARRED + why + (" (held)" if held else "")) and notes.may_note(job.note):
                    values["admincomment"] = note
            elif job in lifted:
                values |= {"priority": "INFINITE"} if job.held_by_us else {}
                values |= {"features": job.own_features} if job.features != job.own_features else {}
                values |= {"admincomment": "-"} if job.note.startswith(BARRED) else {}
                self.expected |= {job.id: now + _EXPECTED_SECONDS} if job.ready else {}
            if values:
                changes[tuple(values.items())].append(job.id)
        for change, ids in changes.items():
            self._heed(self.slurm.set_jobs(ids[:_AT_ONCE], **dict(change)))
        alive = {job.id for job in jobs if job.state == "PENDING" or job.on_nodes}
        self.refusals = Counter({job: count for job, count in self.refusals.items() if job in alive})
        self.evasions = Counter({job: count for job, count in self.evasions.items() if job in alive})
        self.barred = (self.barred | {job.id for job in verdicts.barred}) & alive - {job.id for job in lifted}
        self.tried = {name: job for name, job in self.tried.items() if name in alive}
        self.expected = {name: until for name, until in self.expected.items() if until > now and name in alive}
