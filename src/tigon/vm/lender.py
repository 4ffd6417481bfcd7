"""Root's part: lending a job its GPUs, SR-IOV functions and huge pages, and taking them back.

A loan is written down before anything is changed, so that the job's epilog can undo it from any point.
"""

import contextlib
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import working_in, write
from tigon.base.problems import BadInput
from tigon.base.programs import run
from tigon.host.cpus import numbers
from tigon.slurm import own_jobs
from tigon.slurm.commands import SlurmError

from . import settings
from .devices import Hardware
from .service import Line

LOANS = settings.SOCKETS / "loans"


class Lender:
    def __init__(
        self, node: settings.Hypervisor, hardware: Hardware, folder: Path, command: Callable[..., str]
    ) -> None:
        self.node, self.hardware, self.folder, self.command = node, hardware, folder, command

    def _loans(self, pattern: str = "*") -> dict[Path, dict[str, Any]]:
        return {path: json.loads(path.read_text()) for path in sorted(self.folder.glob(f"{pattern}.json"))}

    def _note(self, path: Path, loan: Mapping[str, Any]) -> None:
        write(path, json.dumps(loan), 0o644, sync=False)

    def lend(
        self, job: int, uid: int, gpus: Sequence[int], functions: int, ram: Mapping[int, int], memory: int = 2**31
    ) -> dict[str, Any]:
        """`ram` is in MiB, for each of the host's NUMA nodes, and `memory` is all that the job has."""
        with working_in(self.folder):
            if min(ram.values(), default=0) < 0 or sum(ram.values()) + self._lent_memory(job) > memory:
                raise BadInput("That is more memory than the job has.")
            path = self.folder / f"{job}-{os.urandom(4).hex()}.json"
            cards = self._gpus(gpus)
            chosen = self._functions(
                functions - sum(len(loan["functions"]) for loan in self._loans(f"{job}-*").values())
            )
            devices = [self.hardware.together(address, True) for address in cards.values()]
            devices += [self.hardware.together(address, False) for address, _, _ in chosen]
            drivers = {address: self.hardware.driver(address) for device in devices for address in device}
            loan = {"version": 1, "gpus": cards, "functions": chosen, "drivers": drivers, "pages": {}}
            self._note(path, loan)
            try:
                self._let_go_of(cards)
                for _, interface, index in chosen:
                    self._address(interface, index, "02:" + os.urandom(5).hex(":"))
                for address in drivers:
                    self.hardware.lend(address, uid)
                huge = self._pages(path, loan, ram)
            except (Failed, OSError):
                self._undo(path, loan)
                raise
        return {"loan": path.stem, "devices": devices, "huge_page": self.node.huge_pages if huge else None}

    def _lent_memory(self, job: int) -> int:
        return sum(sum(loan["pages"].values()) * loan.get("page", 0) for loan in self._loans(f"{job}-*").values())

    def _gpus(self, indexes: Sequence[int]) -> dict[str, str]:
        if not indexes:
            return {}
        # The driver gives a returning GPU the lowest free number. With two borrowers, numbers could change places.
        if any(loan["gpus"] for loan in self._loans().values()):
            raise Failed("Another VM on this node has GPUs, and only one at a time may. Ask for --gres=vfio:1 as well.")
        present, files = self.hardware.gpus(), [self.node.gpus[index] for index in indexes]
        if any(len(each) > 1 for each in files):
            raise BadInput("A MIG slice cannot be given to a VM.")
        if lacking := [each[0] for each in files if each[0] not in present]:
            raise Failed(f"NVIDIA's driver does not have {', '.join(lacking)}.")
        return {file: present[file] for file in sorted((each[0] for each in files), key=lambda file: (len(file), file))}

    def _let_go_of(self, cards: Mapping[str, str]) -> None:
        """The driver would wait for ever to let go of a GPU that anything has open."""
        for file, address in cards.items():
            self._persist(address, 0)
            if users := [f"{name} ({pid})" for pid, name in self.hardware.users_of(file)]:
                raise Failed(f"{file} cannot go to a VM while {', '.join(users)} has it open.")

    def _persist(self, address: str, mode: int) -> None:
        with contextlib.suppress(Failed, OSError):  # a node need not run the persistence daemon
            self.command(["nvidia-smi", f"--id={address}", f"--persistence-mode={mode}"])

    def _functions(self, count: int) -> list[tuple[str, str, int]]:
        taken = {address for loan in self._loans().values() for address in loan["drivers"]}
        free = [
            (address, interface, index)
            for interface in self.node.sriov
            for index, address in enumerate(self.hardware.functions(interface))
            if address not in taken
        ]
        if count > len(free):
            raise Failed(f"The job has {count} SR-IOV functions, and only {len(free)} are free.")
        return free[: max(count, 0)]

    def _address(self, interface: str, index: int, mac: str) -> None:
        """With a MAC address and a VLAN from its host, a function cannot take others."""
        if (self.hardware.root / "sys/class/net" / interface / "type").read_text().strip() == "1":  # Ethernet
            vlan = str(self.node.sriov.get(interface, {}).get("vlan", 0))
            held = ["mac", mac, "vlan", vlan, "spoofchk", "on"]
            self.command(["ip", "link", "set", "dev", interface, "vf", str(index), *held])

    def _pages(self, path: Path, loan: dict[str, Any], ram: Mapping[int, int]) -> bool:
        """Each loan notes the pages that the node had before any, so that undoing one twice does no harm."""
        if not (size := self.node.huge_pages) or not ram:
            return False
        base = {str(node): self.hardware.pages(str(node), size) for node in ram}
        for other in self._loans().values():
            base |= {node: other["base"][node] for node in base if node in other["pages"] and other["page"] == size}
        loan |= {"page": size, "base": base, "pages": {str(node): mib // size for node, mib in ram.items()}}
        self._note(path, loan)
        with contextlib.suppress(Failed):  # a container may not
            if self._set_pages(loan):
                return True
            self._set_pages(loan, without=path)
        loan["pages"] = {}
        self._note(path, loan)
        return False

    def _set_pages(self, loan: Mapping[str, Any], without: Path | None = None) -> bool:
        alike = [each for path, each in self._loans().items() if path != without and each.get("page") == loan["page"]]
        counts = {node: base + sum(each["pages"].get(node, 0) for each in alike) for node, base in loan["base"].items()}
        return self.hardware.set_pages(loan["page"], counts)

    def take_back(self, pattern: str) -> None:
        with working_in(self.folder):
            for path, loan in self._loans(pattern).items():
                self._undo(path, loan)

    def _undo(self, path: Path, loan: dict[str, Any]) -> None:
        for address, driver in loan["drivers"].items():
            if self.hardware.driver(address) != driver:
                self.hardware.take_back(address, driver)
        for _, interface, index in loan["functions"]:
            self._address(interface, index, "02:" + os.urandom(5).hex(":"))
        for file, address in loan["gpus"].items():
            if self.hardware.gpus().get(file) != address:
                raise Failed(f"{address} did not come back as {file}. Reboot the node.")
            self._persist(address, 1)
        if loan["pages"]:
            self._set_pages(loan, without=path)
        path.unlink()


def _lender() -> Lender:
    LOANS.mkdir(0o700, exist_ok=True)  # whoever can open it can hold its lock
    return Lender(settings.load().hypervisor, Hardware(), LOANS, run)


def serve(line: Line, request: dict[str, Any]) -> None:
    """A job only says which of its GPUs it wants. What it has is Slurm's word, and who it is the kernel's."""
    lender, peer = _lender(), line.peer()
    node = lender.node
    try:
        job = own_jobs.show(peer.job) if peer.job else None
    except SlurmError as error:
        raise Failed(f"Slurm did not say what the job has: {error}") from None
    resources = own_jobs.resources_on(job, node.node) if job and "RUNNING" in job.states else None
    if not peer.job or not job or job.uid != peer.uid or resources is None:
        raise BadInput("Devices go only to a running job of one's own.")
    gpus = sorted(set(map(int, request["gpus"])))
    if gpus and not (node.passthrough and set(gpus) <= set(numbers(own_jobs.indexes(resources, "gpu")))):
        raise BadInput("Those GPUs are not the job's to give to a VM.")
    ram = {int(number): int(mib) for number, mib in request["ram"]}
    functions = own_jobs.count(resources, "vf") if request["functions"] else 0
    loan = lender.lend(peer.job, peer.uid, gpus, functions, ram, job.memory[node.node])
    try:
        line.send(**loan)
        line.receive()
    finally:
        lender.take_back(loan["loan"])


def after_job(job: int) -> None:
    """For the epilog. If this fails, Slurm drains the node."""
    _lender().take_back(f"{job}-*")


def prepare_host() -> None:
    node, hardware = settings.load().hypervisor, Hardware()
    for interface, functions in node.sriov.items():
        hardware.make_functions(interface, functions["count"])
