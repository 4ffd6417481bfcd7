"""One VM of a virtual cluster. Each is a task of one step, which Slurm ends as a whole if any fails."""

import itertools
import os
import pwd
import time
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from tigon.base.errors import Failed
from tigon.base.programs import say
from tigon.slurm import own_jobs

from .. import disks, guest_setup, launch
from ..guest import identity
from ..job import Job
from ..link import ROOT
from ..machine import Machine
from ..request import Request
from ..service import Line
from ..settings import SOCKETS, Settings
from . import layout

SITE = "/site"  # where the cluster's own file systems are, since /home is the head's
_SCRIPTS = Path(__file__).parent
_LAST_WORDS = 1500
# A compute VM tells the head that it is ready only once it can be told to end.
_STAY = f'trap "exit 0" TERM USR1; cp {identity.HOST_KEY}.pub "/opt/tigon/ready/$TIGON_NAME"; sleep infinity & wait'


def variables(own: Mapping[str, str], recipe: Mapping[str, str]) -> dict[str, str]:
    known = {"PATH": ROOT["PATH"], **own}
    return known | {name: Template(value).safe_substitute(known) for name, value in recipe.items()}


def pause(failures: int, seconds: float) -> float:
    """Asking slows what is waited for, so a dear try waits longer. The first ones are dear only for loading code."""
    return min(max(5 * seconds, 0.25), 0.25 * failures**2, 5)


class Member(Job):
    def __init__(self, wish: layout.Wish, command: list[str], settings: Settings) -> None:
        super().__init__(Request(wish.image, command), settings)
        self.wish, self.recipe = wish, settings.service(wish.service)
        nodes = own_jobs.node_names(self.env["SLURM_STEP_NODELIST"])
        self.placing = layout.placing(nodes, self.env["SLURM_STEP_TASKS_PER_NODE"])
        self.index, self.user = int(self.env["SLURM_PROCID"]), pwd.getpwuid(os.getuid()).pw_name
        self.name, self.home = layout.name(self.index), f"/home/{self.user}"

    def run(self) -> int:
        try:
            status = super().run()
        except Failed as error:
            raise Failed(f"the cluster ends, for {self.name} on {self.node.node} failed: {error}") from None
        if self.request.command and not self.index and not status:
            own_jobs.signal_step(self.given.job, self.env["SLURM_STEP_ID"], "USR1")
        return status

    def _guest_setup(self, image: disks.Image) -> guest_setup.GuestSetup:
        apart = guest_setup.Apart(self.name, layout.hosts(len(self.placing)), self.home, SITE)
        return guest_setup.GuestSetup(f"vm-{self.given.job}-{self.name}", self.folder, image.trusted, apart)

    def _order(self, image: disks.Image, script: bytes | None) -> launch.Order:
        line = Line.to(SOCKETS / "network")
        self.ending.callback(line.connection.close)
        line.ask(placing=self.placing, index=self.index)
        return super()._order(image, script)._replace(tap=line.descriptors[0])

    def _described(self, machine: Machine) -> dict[str, Any]:
        return super()._described(machine) | {"login": self.user}

    def _variables(self, machine: Machine) -> dict[str, str]:
        shape, sriov = machine.design.shape, self.wish.sriov
        own = {
            "JOB": self.given.job,
            "NAME": self.name,
            "USER": self.user,
            "VMS": len(self.placing),
            "CPUS": shape.vcpus,
            "RAM_MIB": sum(shape.ram),
            "INTERFACE": "fast0" if sriov else layout.INTERFACE,
            "DEVICES": "all" if sriov else layout.INTERFACE,
            "EMULATED": int(machine.design.emulated),
            "PREFIX": self.recipe["prefix"],
        }
        return variables({f"TIGON_{name}": str(value) for name, value in own.items()}, self.recipe["env"])

    def _command(self, machine: Machine) -> dict[str, Any]:
        env, link = self._variables(machine), machine.link
        seconds = 3 * self.node.start_time  # another VM may boot twice
        deadline = time.monotonic() + seconds

        def step(what: str, script: str, *words: object, stdin: str = "", patient: bool = False) -> None:
            text = ("" if stdin else f"set -ea; . {identity.OWN}/env; set +a\n") + script
            for tries in itertools.count(1) if script else ():
                began = time.monotonic()
                if not (done := link.run(text, *map(str, words), stdin=stdin.encode(), seconds=seconds))[0]:
                    return
                if not patient or time.monotonic() > deadline:
                    raise Failed(f"it could not {what}: {done[1][-_LAST_WORDS:]}")
                time.sleep(pause(tries, time.monotonic() - began))

        def ours(name: str) -> str:
            return (_SCRIPTS / f"{name}.sh").read_text()

        card = {"driver": "virtio-net-pci", "bus": "spare", "netdev": "private", "romfile": ""}
        machine.monitor("device_add", card | {"mac": layout.mac(self.index)})
        needs = [Template(each).safe_substitute(env) for each in ("sshd", "mount.nfs", *self.recipe["needs"])]
        own = layout.mac(self.index), layout.address(self.index), layout.MTU
        fast = layout.function_address(self.given.job, self.index) if self.wish.sriov else ""
        listed = "".join(f'{name}="{value}"\n' for name, value in env.items())
        step("join the private network", ours("join"), *own, fast, *needs, stdin=listed)
        start = f"start {self.wish.service}"
        if self.index:
            step("mount the head's folders", ours("compute"), patient=True)
            step(start, self.recipe["compute"])
        else:
            step("make the user's home", ours("head"), *map(layout.name, range(len(self.placing))))
            step(start, self.recipe["head"])
            step("export /home and /opt", ours("export"))
        step(start, self.recipe["every"])
        if self.index:
            return {"argv": ["sh", "-c", _STAY], "env": ROOT | env}
        step("hear from every VM", ours("gather"), patient=True)
        step(f"get {self.wish.service} ready", self.recipe["ready"], patient=True)
        say(f"tigon: cluster {self.given.job} is ready, on {', '.join(dict.fromkeys(self.placing))}.")
        if not self.request.command:
            return {"argv": ["sh", "-c", _STAY], "env": ROOT | env}
        user = {"HOME": self.home, "USER": self.user, "LOGNAME": self.user, "TIGON_SUBMIT_DIR": SITE + str(Path.cwd())}
        ids = [os.getuid(), os.getgid(), os.getgroups()]
        return {"argv": self.request.command, "env": ROOT | env | user, "cwd": self.home, "user": ids}
