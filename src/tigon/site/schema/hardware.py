"""A machine's cores, memory and GPUs: as declared, as observed, and as Slurm is told them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import BaseModel, TypeAdapter, model_validator

from tigon.base.units import parse_size

from .fields import AbsolutePath, Count, Name, Positive, Section, Several, Size, SshKey, Word

UNTYPED = "gpu"  # the model of a GPU that Slurm is told no type for


class Hardware(Section):
    sockets: Positive = 1
    """Processor sockets."""
    cores_per_socket: Positive
    """Physical cores in each socket. `cpus`, the number of threads in the whole machine, may stand in its place."""
    threads_per_core: Positive = 1
    """2 with hyper-threading."""
    cpu_is: Literal["thread", "core", "socket"] = "thread"
    """What Slurm counts as one CPU."""
    memory: Size
    """Memory as fitted. Slurm is told less, to leave room for the system. `real_memory` may stand in its place."""
    real_memory: Size | None = None
    """Exactly what Slurm is told that jobs may use."""
    numa_nodes: Positive | None = None
    """NUMA nodes in the machine. One for each socket unless given."""
    gpus: dict[Name, Positive] = {}
    """How many of each model, in the order of their devices. A number alone gives GPUs with no type."""
    gpu_files: Several[AbsolutePath] = []
    """Each GPU's device, where nvidia-smi cannot tell."""
    gpu_sockets: Several[Count] = []
    """The socket that each GPU is next to, from 0, where nvidia-smi cannot tell."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if isinstance(count := value.get("gpus"), int):
            value = value | {"gpus": {UNTYPED: count} if count else {}}
        if value.get("real_memory") is not None and value.get("memory") is None:
            value = value | {"memory": max(parse_size(value["real_memory"]), 512)}
        return value

    @model_validator(mode="before")
    @classmethod
    def _cores_from_cpus(cls, value: Any) -> Any:
        if not isinstance(value, dict) or "cpus" not in value:
            return value
        rest = dict(value)
        try:
            cpus, sockets, threads = TypeAdapter(list[Positive]).validate_python(
                [rest.pop("cpus"), rest.get("sockets") or 1, rest.get("threads_per_core") or 1]
            )
        except ValueError:
            raise ValueError("cpus, sockets and threads_per_core must be whole numbers, from 1 up") from None
        cores, left = divmod(cpus, sockets * threads)
        if left or rest.setdefault("cores_per_socket", cores) != cores:
            per_socket = value.get("cores_per_socket", "whole")
            raise ValueError(f"{cpus} CPUs are not {sockets} sockets x {per_socket} cores x {threads} threads")
        return rest

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.cores * self.threads_per_core > 65_533:
            raise ValueError(f"{self.cores * self.threads_per_core:,} CPUs are more than Slurm counts on one node")
        if self.cores % self.numa:
            raise ValueError(f"{self.cores} cores do not divide into {self.numa} NUMA nodes")
        if sum(self.gpus.values()) > 1024:
            raise ValueError("more than 1,024 GPUs in one machine")
        for key, each in (("gpu_files", self.gpu_files), ("gpu_sockets", self.gpu_sockets)):
            if each and len(each) != sum(self.gpus.values()):
                raise ValueError(f"{key} has {len(each)} entries for {sum(self.gpus.values())} GPUs")
        if max(self.gpu_sockets, default=0) >= self.sockets:
            raise ValueError(f"gpu_sockets counts from 0 to {self.sockets - 1}")
        if self.real_memory is not None and not 0 < self.real_memory <= self.memory:
            raise ValueError(f"real_memory must be from 1 MiB to the {self.memory} MiB that are fitted")
        if self.memory < 512:
            raise ValueError(f"{self.memory} MiB is too little memory. A bare number is MiB: write {self.memory}GiB.")
        return self

    @property
    def cores(self) -> int:
        return self.sockets * self.cores_per_socket

    @property
    def numa(self) -> int:
        return self.numa_nodes or self.sockets


class SeenGpu(BaseModel):
    type: Name
    model: str
    files: list[AbsolutePath]
    cores: list[int]  # the cores next to it, numbered socket by socket


class SeenHardware(BaseModel):
    sockets: Positive
    cores_per_socket: Positive
    threads_per_core: Positive
    numa_nodes: Positive
    memory_kib: int


class Observed(BaseModel):
    """What a host answered when it was asked."""

    address: Word | None = None  # the one that Ansible reached it on
    addresses: list[Word] = []
    host_key: SshKey | None = None
    cgroup: int = 2
    hardware: SeenHardware | None = None
    gpus: list[SeenGpu] = []


class Member(Observed):
    """A host as the controller remembers it, so that any operator's run knows the whole cluster."""

    pool: str | None = None
    built: str | None = None  # a digest of what it was last given, once Slurm had accepted it
    gone: bool = False  # it has left, and could not be reached to take its keys


@dataclass(frozen=True)
class Gpu:
    type: str
    files: tuple[str, ...]
    cores: tuple[int, ...]


@dataclass(frozen=True)
class Shape:
    """A node as Slurm is told it."""

    sockets: int
    cores_per_socket: int
    threads_per_core: int
    real_memory: int
    gpus: tuple[Gpu, ...] = ()
    cpu_is: str = "thread"

    @property
    def cores(self) -> int:
        return self.sockets * self.cores_per_socket

    @property
    def cpus(self) -> int:
        return {"thread": self.cores * self.threads_per_core, "core": self.cores, "socket": self.sockets}[self.cpu_is]

    @property
    def gpu_counts(self) -> dict[str, int]:
        return dict(Counter(gpu.type for gpu in self.gpus))


def job_memory(visible: int, system: int | None = None) -> int:
    """What jobs may use of the MiB that the kernel reports. The system keeps 1%, from 256 MiB to 4 GiB."""
    return visible - (min(max(visible // 100, 256), 4096) if system is None else system)


# Firmware and the kernel's page tables hide 2 to 3% of memory; 4% is safely more.
HIDDEN_MEMORY = 0.04
# Nitro keeps some for itself, and a c5.large has only 3,664 of its 4,096 MiB. Karpenter allows this much too.
HIDDEN_IN_AWS = 0.075


def visible_memory(fitted: int, hidden: float = HIDDEN_MEMORY) -> int:
    return fitted * (1000 - round(1000 * hidden)) // 1000


def declared_shape(
    hardware: Hardware, system_memory: int | None, seen: list[SeenGpu], hidden: float = HIDDEN_MEMORY
) -> Shape:
    """The declaration fixes the counts. What the host said of its GPUs gives their devices and sockets."""
    gpus = match_gpus(hardware.gpus, seen)
    if gpus is None or hardware.gpu_files or hardware.gpu_sockets:
        gpus = _spread_gpus(hardware)
    memory = hardware.real_memory or job_memory(visible_memory(hardware.memory, hidden), system_memory)
    return replace(_shape(hardware, memory, gpus), cpu_is=hardware.cpu_is)


def observed_shape(hardware: SeenHardware, system_memory: int | None, seen: list[SeenGpu]) -> Shape:
    return _shape(hardware, job_memory(hardware.memory_kib // 1024, system_memory), seen)


def _shape(machine: Hardware | SeenHardware, memory: int, gpus: list[SeenGpu]) -> Shape:
    # Slurm marks a node invalid unless each GPU's cores cover whole sockets.
    width = machine.cores_per_socket
    widened = []
    for gpu in gpus:
        sockets = {core // width for core in gpu.cores}
        cores = tuple(core for core in range(machine.sockets * width) if core // width in sockets)
        widened.append(Gpu(gpu.type, tuple(gpu.files), cores))
    return Shape(machine.sockets, width, machine.threads_per_core, memory, tuple(widened))


def match_gpus(declared: dict[str, int], seen: list[SeenGpu]) -> list[SeenGpu] | None:
    """The host's GPUs under the names that the inventory gives them, or None if the two disagree."""
    if not declared:
        return []
    named = [gpu.model_copy(update={"type": _declared_name(gpu, list(declared))}) for gpu in seen]
    if Counter(gpu.type for gpu in named) == declared:
        return named
    alike = len({gpu.type for gpu in seen}) == 1 or UNTYPED in declared
    if len(declared) == 1 and alike and len(seen) == sum(declared.values()):
        return [gpu.model_copy(update={"type": next(iter(declared))}) for gpu in seen]
    return None


def _declared_name(gpu: SeenGpu, names: list[str]) -> str:
    """A MIG slice may be declared by its profile alone: 3g.20gb for a100_3g.20gb."""
    return next((name for name in names if name.lower() in (gpu.type, gpu.type.rpartition("_")[2])), gpu.type)


def _spread_gpus(hardware: Hardware) -> list[SeenGpu]:
    """Until the host has said otherwise: devices in the declared order, shared evenly between the sockets."""
    types = [name for name, count in hardware.gpus.items() for _ in range(count)]
    each, uneven = divmod(len(types), hardware.sockets)
    sockets = hardware.gpu_sockets or ([] if uneven else [index // each for index in range(len(types))])
    return [
        SeenGpu(
            type=name,
            model=name,
            files=hardware.gpu_files[index : index + 1] or [f"/dev/nvidia{index}"],
            cores=[socket * hardware.cores_per_socket for socket in sockets[index : index + 1]],
        )
        for index, name in enumerate(types)
    ]
