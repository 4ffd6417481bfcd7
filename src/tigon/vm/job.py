"""One VM, from its start to its end. This runs as the job's user, in the job's cgroup."""

import contextlib
import os
import pwd
import queue
import shutil
import signal
import time
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import say

from . import allocation, disks, guest_setup, launch, streams
from .control import Control
from .drafts import Draft, Record
from .guest import identity, wire
from .link import ROOT, Process
from .loans import borrow
from .machine import Machine
from .request import Request, is_private
from .saving import Save
from .settings import Settings, store
from .shape import place
from .watch import Watch

LOOK_SECONDS = 2  # at the clock, in a job that may hibernate
_WAKE = 0  # among the numbers of signals


class Job:
    def __init__(self, request: Request, settings: Settings) -> None:
        self.request, self.settings, self.node = request, settings, settings.hypervisor
        self.env = allocation.environment()
        self.given = allocation.read(self.env, self.node)
        allocation.require_whole_node(self.given, self.node)
        self.folder = self.given.folder / f".vm-{os.getpid()}"
        self.seats = allocation.own_seats(self.given, allocation.seats(os.sched_getaffinity(0)))
        self.events: queue.SimpleQueue[int] = queue.SimpleQueue()
        self.about: dict[str, Any] = {}
        self.hibernator = None
        if request.hibernate:
            from .hibernator import Hibernator

            if not request.batch:
                raise BadInput("--vm-hibernate is for sbatch: only a batch job can be requeued.")
            self.hibernator = Hibernator(settings, self.given.job, lambda: self.events.put(_WAKE))

    def run(self) -> int:
        os.sched_setaffinity(0, self.seats)
        with contextlib.ExitStack() as self.ending:
            if self.hibernator:
                self.ending.callback(self.hibernator.end)
            self.folder.mkdir(0o700)
            self.ending.callback(shutil.rmtree, self.folder, ignore_errors=True)
            record = self.hibernator.record(self.env) if self.hibernator else None
            machine, process = self._go_on(record) if record else self._begin()
            control = Control(self.folder, machine, self.given.job, self._described(machine))
            status = self._follow(machine, process)
            with control.saving:
                return self._finish(machine, status)

    def _order(self, image: disks.Image, script: bytes | None) -> launch.Order:
        node, request = self.node, self.request
        placement = place(self.seats, self.given.memory, node.emulated(), node.huge_pages)
        loan = self.ending.enter_context(borrow(self.given, placement, node, request.hibernate, image.trusted))
        if loan.devices and request.hibernate:
            raise BadInput("A VM with a GPU or an SR-IOV function cannot hibernate.")
        reasons = {
            "it is your own image": not image.trusted,
            "it is given devices": loan.devices,
            "it may hibernate": request.hibernate,
            "it has huge pages": loan.huge_page,
            "you asked for that": request.cold,
        }
        # The job's own folder stays behind on this node.
        shares = [*node.shares, *([] if request.hibernate else [str(self.given.folder)])] if image.trusted else []
        why_cold = next((reason for reason, holds in reasons.items() if holds), None)
        seeded = None if image.trusted else script
        return launch.Order(image, placement, self.folder, shares, seeded, loan.devices, loan.huge_page, why_cold)

    def _guest_setup(self, image: disks.Image) -> guest_setup.GuestSetup:
        return guest_setup.GuestSetup(f"vm-{self.given.job}-{os.urandom(2).hex()}", self.folder, image.trusted)

    def _begin(self) -> tuple[Machine, Process]:
        request = self.request
        image = request.check(self.settings, running=True)
        script = Path(request.command[0]).read_bytes() if request.batch else None
        own = self._guest_setup(image)
        machine = launch.start(self._order(image, script), self.node, lambda started: own.give(started, script))
        self.about = {"image": image.name, "trusted": image.trusted, "name": own.name, "host_key": own.host_key}
        self.about |= {"start": "clone" if machine.backing.template else "cold", "accounts": own.accounts}
        self.about |= {"stage_out": str(request.output or ""), "save": request.save}
        # What a new job would have to ask for, to go on with this VM.
        self.about["options"] = [
            f"--partition={self.env['SLURM_JOB_PARTITION']}",
            f"--constraint={self.node.pool}",
            f"--cpus-per-task={self.env['SLURM_CPUS_ON_NODE']}",
            f"--mem={self.given.memory}M",
        ]
        self._attend(machine)
        if self.hibernator:
            self.hibernator.begin(machine)
        self.how = streams.manner()
        spawn = self._command(machine)
        process = self._adopt(machine)
        machine.link.tell("spawn", number=wire.JOB, **self.how, **spawn)
        return machine, process

    def _go_on(self, record: dict[str, Any]) -> tuple[Machine, Process]:
        assert self.hibernator
        self.about = record | {"start": "resumed"}
        placement = place(self.seats, self.given.memory, self.node.emulated())
        machine = self.hibernator.restore(record, placement, self.folder)
        self._attend(machine)
        self.how = {"no_input": True, "terminal": None}
        process = self._adopt(machine)
        machine.link.tell("resume", now=time.time(), alone=True)
        return machine, process

    def _attend(self, machine: Machine) -> None:
        self.watch = None
        self.ending.callback(lambda: self.watch and self.watch.close())  # its scan begins then, so after QEMU's end
        self.ending.callback(machine.close)
        if self.node.audit and self.about["trusted"]:
            self.watch = Watch(machine, self.about, self.node.audit["interval"])

    def _adopt(self, machine: Machine) -> Process:
        self.signals = streams.Signals(self.events.put)
        return machine.link.adopt(wire.JOB, streams.SINKS, lambda: self.events.put(_WAKE))

    def _own_variables(self) -> dict[str, str]:
        given = dict(each.split("=", 1) for each in self.request.env if "=" in each)
        return {"TIGON_VM_IMAGE": self.about["image"], "TIGON_VM_START": self.about["start"], **given}

    def _command(self, machine: Machine) -> dict[str, Any]:
        return self._in_trusted(machine) if self.about["trusted"] else self._in_black_box(machine)

    def _in_trusted(self, machine: Machine) -> dict[str, Any]:
        command, env = self.request.command, self.env | self._own_variables()
        if self.request.hibernate and env.get("TMPDIR") == str(self.given.folder):
            env["TMPDIR"] = "/var/tmp"
        if machine.backing.devices:  # the guest has only its own, and numbers them from 0
            env.pop("CUDA_VISIBLE_DEVICES", None)
        return {
            "argv": [identity.SCRIPT, *command[1:]] if self.request.batch else command,
            "env": env,
            "cwd": str(Path.cwd()),
            "user": [os.getuid(), os.getgid(), os.getgroups()],
        }

    def _in_black_box(self, machine: Machine) -> dict[str, Any]:
        from . import seed, staging

        staging.stage_in(machine.link, self.request.inputs)
        command = self.request.command
        return {
            "argv": [seed.BLACK_BOX_SCRIPT, *command[1:]] if self.request.batch else command,
            "env": ROOT | guest_setup.told(self.env, self.request.env) | self._own_variables(),
            "cwd": staging.WORK,
        }

    def _described(self, machine: Machine) -> dict[str, Any]:
        shape = machine.design.shape
        return {key: self.about[key] for key in ("image", "name", "host_key", "start")} | {
            "login": pwd.getpwuid(os.getuid()).pw_name if self.about["trusted"] else "root",
            "node": self.node.node,
            "vcpus": shape.vcpus,
            "ram_mib": sum(shape.ram),
            "since": int(time.time()),
        }

    def _follow(self, machine: Machine, process: Process) -> int:
        with streams.feeding(process, self.how):
            while not process.ended.is_set():
                try:
                    number = self.events.get(timeout=LOOK_SECONDS if self.hibernator else None)
                except queue.Empty:
                    number = _WAKE
                if self.hibernator and self.hibernator.hibernated(
                    machine, process, self.about, number == signal.SIGTERM
                ):
                    self.ending.close()
                    self.hibernator.requeue()
                if number != _WAKE:
                    self.signals.pass_on(number, process)
        if process.status is None:
            raise Failed(f"the VM stopped while its job ran.\n{machine.last_words()}")
        if process.out_of_memory:
            say(
                f"tigon: the VM ran out of its {sum(machine.design.shape.ram)} MiB, and killed a process. Ask for more."
            )
        return process.status

    def _begin_save(self, machine: Machine) -> Save:
        name, job = self.about["save"], self.given.job
        draft = Draft.of(store() / "images" / f"{name}.qcow2", os.urandom(4).hex())
        save = Save(machine, draft, Record(name, False, job, self.node.node, self.about["image"]))
        with contextlib.suppress(Failed):  # the save then finds the same
            machine.link.run("sync")
        return save

    def _stage_out(self, machine: Machine) -> None:
        from . import staging

        folder = Path(self.about["stage_out"])
        if self.request.batch and is_private(folder):  # as a job may ask that was submitted from within another
            asked, folder = folder, store() / "staged" / str(self.given.job)
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            say(f"tigon: {asked} ends with the job, so its files go to {folder}.")
        staging.stage_out(machine.link, folder)

    def _finish(self, machine: Machine, status: int) -> int:
        # Begun first, so that the image is made even if the job's time ends while its files are staged out.
        save = self._begin_save(machine) if self.about["save"] and status == 0 else None
        try:
            if self.about["stage_out"]:
                self._stage_out(machine)
        finally:
            if save:
                say(f"tigon: the VM's disk is now your image {save.finish()}.")
        if self.watch:
            self.watch.check_once_more()
        if self.hibernator:
            self.hibernator.finished = True
        return status
