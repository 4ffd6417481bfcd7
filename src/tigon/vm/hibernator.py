"""When a job's VM hibernates, and how it goes on."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from tigon.base.errors import Failed
from tigon.base.programs import say
from tigon.slurm import own_jobs
from tigon.slurm.commands import SlurmError

from . import launch, qemu, saver
from .hibernation import Hibernation, folder_of
from .link import Process
from .machine import Machine
from .settings import Settings
from .shape import Placement

_ASK_SECONDS = 120  # someone may shorten the job's time limit
_MAKE_WAY = "realtime: hibernated for job "


class Hibernator:
    def __init__(self, settings: Settings, job: int, wake: Callable[[], object]) -> None:
        self.node, self.number, self._wake = settings.hypervisor, job, wake
        self.saved = Hibernation(folder_of(settings.cluster, job), self.node.save_rate)
        self._job: own_jobs.Allocation | None = None
        self._asked, self._noticed, self._over, self._may_go_on = 0.0, False, False, True
        self.finished, self._terminated, self._cancelled = False, False, False
        self._kept = f"The save is kept: once the job has gone, run `tigon vm resume {job}`"
        self._step: subprocess.Popen[bytes] | None = None
        self._start, self._end = time.time(), float(os.environ.get("SLURM_JOB_END_TIME") or "inf")
        threading.Thread(target=self._await_notice, daemon=True).start()

    def _await_notice(self) -> None:
        while not self._over:
            self._step = own_jobs.notice_step(self.number)
            self._step.wait()
            self._noticed = True
            self._wake()
            time.sleep(10)

    def record(self, env: Mapping[str, str]) -> dict[str, Any] | None:
        """A job that starts for the first time has no save, whatever an earlier job of its number left."""
        ours = int(env.get("SLURM_RESTART_COUNT", 0)) or (self.saved.folder / f"for-{self.number}").exists()
        return self.saved.record() if ours else None

    def begin(self, machine: Machine) -> None:
        self.saved.begin(machine.backing.disk[-1])

    def restore(self, record: dict[str, Any], placement: Placement, folder: Path) -> Machine:
        design, newest = qemu.Design.parse(record["design"]), self.saved.newest()
        assert newest
        self.saved.tidy()
        if sum(design.shape.ram) > sum(placement.shape.ram) or design.emulated != self.node.emulated():
            raise Failed(f"the hibernated VM does not suit this node, or the job's memory has shrunk. {self._kept}.")
        for last in (False, True):
            backing = self.saved.backing(record, folder)._replace(
                network=launch.network(record["trusted"], self.node),
                nodes=launch.host_nodes(placement, len(design.shape.ram)),
            )
            machine = Machine(design, backing)
            try:
                machine.restore(placement.cpus, newest / "state")
                break
            except Failed as error:
                words = machine.last_words()
                if last:
                    raise Failed(f"the hibernated VM did not go on: {error}. {self._kept}.\n{words}") from None
        machine.link.count = record["count"]
        say(f"tigon: the VM goes on, on {self.node.node}, from {time.ctime(record['saved'])}.")
        return machine

    def _ask(self) -> None:
        self._asked, self._noticed = time.time(), False
        with contextlib.suppress(SlurmError):  # then the last answer holds
            self._job = own_jobs.show(self.number, timeout=8)
            self._start, self._end = self._job.start, self._job.end or float("inf")

    def _reason(self, machine: Machine, terminated: bool) -> str | None:
        def late() -> bool:
            return time.time() >= self._end - self.saved.lead(machine, self._end - self._start)

        if (noticed := self._noticed) or terminated or late() or time.time() > self._asked + _ASK_SECONDS:
            self._ask()
        states = set(self._job.states if self._job else ["RUNNING"])
        if "CANCELLED" in states:
            self._may_go_on, self._cancelled = False, True
            self.saved.discard()  # now, since the job may be killed before it ends
            return None
        if self._job and self._job.preempted:
            return "it is preempted"
        # The note stays with the job, so only a notice makes it news.
        if noticed and self._job and self._job.note.startswith(_MAKE_WAY):
            return "a real-time job needs its node"
        if not states & {"RUNNING", "SUSPENDED"}:
            return "Slurm is ending it"
        return "its time is nearly up" if late() else None

    def hibernated(self, machine: Machine, process: Process, about: dict[str, Any], terminated: bool) -> bool:
        """Saves the VM if it is time. If that fails, it runs on for as long as it may."""
        self._terminated |= terminated
        if not self._may_go_on or process.ended.is_set() or not (reason := self._reason(machine, terminated)):
            return False
        self._may_go_on, began = False, time.monotonic()
        try:
            machine.link.ask("pause", seconds=60)
            if not process.ended.is_set():
                say(f"tigon: the VM hibernates, since {reason}.")
                self._save(machine, about)
                say(f"tigon: it was saved in {time.monotonic() - began:.0f} s.")
                return True
        except (Failed, OSError) as error:
            say(f"tigon: the VM could not be saved in {self.saved.folder}, and runs on: {error}")
            if self.saved.newest():
                say(
                    f"tigon: it has an earlier save. If Slurm does not requeue it, run `tigon vm resume {self.number}`."
                )
        with contextlib.suppress(Failed):
            machine.monitor("cont")
        machine.link.tell("resume", now=time.time(), alone=False)
        return False

    def _save(self, machine: Machine, about: dict[str, Any]) -> None:
        watch = saver.Watch(self.saved.folder, [], kind="hibernation", job=self.number)
        try:
            self.saved.save(machine, about)
        finally:
            watch.call_off()
            watch.close()

    def requeue(self) -> NoReturn:
        for _ in range(20):
            try:
                job = own_jobs.show(self.number)
                if "CANCELLED" in job.states:  # while it was saved
                    self.saved.discard()
                # In its grace time Slurm requeues a job that ends. Were we to, it would do so again at the real end.
                elif "PENDING" not in job.states and not (job.preempted and "RUNNING" in job.states):
                    own_jobs.requeue(job)
                os._exit(0)
            except SlurmError as error:
                refusal = error
            time.sleep(3)
        raise Failed(f"Slurm did not requeue the job: {refusal}. {self._kept}.")

    def end(self) -> None:
        """Once QEMU has gone. A job that was cut short keeps its last save, for when it is requeued."""
        self._over = True
        if self._step and self._step.stdin:
            self._step.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._step.wait(10)
        if self.finished and not self._terminated:
            # Or after a grace time that ran out, Slurm would run the finished job again from its start.
            with contextlib.suppress(SlurmError):
                own_jobs.forbid_requeue(own_jobs.show(self.number))
        if self._cancelled or (self.finished and not self._terminated) or not self.saved.newest():
            self.saved.discard()
