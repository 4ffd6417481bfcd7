"""1:1 sizing: virtual machines that fill a host with no overcommit.

Every core carries an equal share of memory, and a VM's memory plus the hypervisor's cost for it never
exceeds its cores' share. So any mix of flavours that fits by cores also fits by memory, on each NUMA node.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tigon.base.units import format_size

from .overhead import RAM_STEP, SMALLEST_RAM, most_ram, overhead
from .schema.fields import Count, Name, Positive, Section, Size
from .schema.hardware import Hardware


class Reserve(Section):
    cores: Count = 0
    """Whole cores, taken evenly from the NUMA nodes."""
    memory: Size | None = None
    """Memory. Unless given, 4% of the host's and 512 MiB more."""


class FlavourRequest(Section):
    cores: Positive | None = None
    """Whole cores, with their threads. Unless given, the GPUs' share of the host's cores."""
    gpus: dict[Name, Positive] | Count = 0
    """Whole GPUs: a number, or a number for each model."""
    memory: Size | None = None
    """Less memory than the cores' share. More is refused."""


@dataclass(frozen=True)
class Leftover:
    cores: int
    memory_mib: int
    gpus: int


@dataclass(frozen=True)
class Flavour:
    name: str
    vcpus: int
    ram_mib: int
    per_host: int
    cores: int
    threads_per_core: int
    numa_nodes: int
    overhead_mib: int
    leftover: Leftover  # on a host filled with this flavour alone, beyond the reserve
    gpus: dict[str, int] = field(default_factory=dict)

    def hardware(self) -> Hardware:
        """The machine that its guest sees."""
        return Hardware.model_construct(
            sockets=self.numa_nodes,
            cores_per_socket=self.cores // self.numa_nodes,
            threads_per_core=self.threads_per_core,
            memory=self.ram_mib,
            gpus=self.gpus,
        )


class DoesNotFit(ValueError):
    pass


class Hypervisor:
    """What a host has for guests once its own reserve is set aside."""

    def __init__(self, host: Hardware, reserve: Reserve, page_mib: int | None = None) -> None:
        kept = host.memory // 25 + 512 if reserve.memory is None else reserve.memory
        self.host, self.step = host, page_mib or RAM_STEP
        self.cores = host.cores - reserve.cores
        self.memory = host.memory - kept
        if self.cores < 1:
            raise DoesNotFit(f"no core is left for guests: {host.cores} cores less {reserve.cores} reserved")
        if self.memory < 1:
            raise DoesNotFit(f"no memory is left for guests: {format_size(host.memory)} less {format_size(kept)}")
        each, more = divmod(self.cores, host.numa)
        self.numa_cores = [each + (node < more) for node in range(host.numa)]
        # The fullest NUMA node sets the share, so that no guest needs memory from another.
        self.memory_per_core = self.memory // host.numa // self.numa_cores[0]

    def flavour(self, name: str, request: FlavourRequest) -> Flavour:
        gpus = self._gpus(request)
        cores = request.cores or self._cores_for(gpus)
        span = self._span(cores)
        vcpus = cores * self.host.threads_per_core
        ram = self._ram(cores, span, request.memory)
        per_host = min([self._fit(cores, span), *(self.host.gpus[model] // count for model, count in gpus.items())])
        cost = overhead(vcpus, ram)
        leftover = Leftover(
            cores=self.cores - per_host * cores,
            memory_mib=self.memory - per_host * (ram + cost),
            gpus=sum(self.host.gpus.values()) - per_host * sum(gpus.values()),
        )
        return Flavour(name, vcpus, ram, per_host, cores, self.host.threads_per_core, span, cost, leftover, gpus)

    def ladder(self, prefix: str = "") -> list[Flavour]:
        """Flavours for a host that names none: each size that fills a NUMA node, the whole host, and GPU shares."""
        width = min(cores for cores in self.numa_cores if cores)
        sizes = {cores for cores in range(1, width + 1) if width % cores == 0}
        sizes.add(width * sum(map(bool, self.numa_cores)))
        requests = {f"{prefix}c{cores}": FlavourRequest(cores=cores) for cores in sorted(sizes)}
        for model, total in self.host.gpus.items():
            shares = (count for count in range(1, total + 1) if total % count == 0)
            requests |= {f"{prefix}{model}x{count}": FlavourRequest(gpus={model: count}) for count in shares}
        flavours, refusal = [], None
        for name, request in requests.items():
            try:
                flavours.append(self.flavour(name, request))
            except DoesNotFit as error:
                refusal = error
        if refusal and not flavours:
            raise refusal
        return flavours

    def _gpus(self, request: FlavourRequest) -> dict[str, int]:
        wanted, fitted = request.gpus, self.host.gpus
        if isinstance(wanted, int):
            if wanted and len(fitted) != 1:
                has = f"several models ({', '.join(fitted)}): name one" if fitted else "none"
                raise DoesNotFit(f"asks for {wanted} GPUs, and the host has {has}")
            wanted = dict.fromkeys(fitted, wanted) if wanted else {}
        for model, count in wanted.items():
            if count > fitted.get(model, 0):
                raise DoesNotFit(f"asks for {count} x {model}, and the host has {fitted.get(model, 0)}")
        return wanted

    def _cores_for(self, gpus: dict[str, int]) -> int:
        if not gpus:
            raise DoesNotFit("give its cores, its gpus or both")
        even = min(self.numa_cores) * self.host.numa or self.cores
        share = max(even * sum(gpus.values()) // sum(self.host.gpus.values()), 1)
        return next(cores for cores in range(share, 0, -1) if self._spans(cores))

    def _spans(self, cores: int) -> list[int]:
        """The numbers of NUMA nodes that can hold equal parts of a guest."""
        return [n for n, room in enumerate(self.numa_cores, 1) if cores % n == 0 and cores // n <= room]

    def _span(self, cores: int) -> int:
        if cores > self.cores:
            raise DoesNotFit(
                f"{cores} cores do not fit: {self.host.sockets} sockets x {self.host.cores_per_socket} cores, "
                f"less {self.host.cores - self.cores} reserved, leave {self.cores}"
            )
        if spans := self._spans(cores):
            return spans[0]
        smaller = next(size for size in range(cores, 0, -1) if self._spans(size))
        raise DoesNotFit(
            f"{cores} cores do not divide evenly between NUMA nodes with "
            f"{' + '.join(map(str, self.numa_cores))} free cores. {smaller} would fit."
        )

    def _ram(self, cores: int, span: int, wanted: int | None) -> int:
        vcpus, share, step = cores * self.host.threads_per_core, cores * self.memory_per_core, self.step * span
        most = most_ram(vcpus, share, step)
        sums = (
            f"{cores} cores x {self.memory_per_core} MiB = {share} MiB, "
            f"less {share - most} MiB for the hypervisor, leave {most} MiB"
        )
        if most < SMALLEST_RAM:
            raise DoesNotFit(f"a guest needs at least {SMALLEST_RAM} MiB: {sums}")
        if wanted is None:
            return most
        if wanted > most:
            raise DoesNotFit(f"{wanted} MiB would overcommit memory: {sums}")
        if wanted < (least := max(SMALLEST_RAM, step)):
            raise DoesNotFit(f"a guest needs at least {least} MiB, not {wanted} (a bare number is MiB)")
        return wanted // step * step

    def _fit(self, cores: int, span: int) -> int:
        """How many guests fit, when each takes equal parts of `span` different NUMA nodes."""
        parts = [room // (cores // span) for room in self.numa_cores]
        return next(n for n in range(sum(parts) // span, 0, -1) if sum(min(p, n) for p in parts) >= n * span)


def flavours(
    host: Hardware, reserve: Reserve, requests: Mapping[str, FlavourRequest], page_mib: int | None = None
) -> list[Flavour]:
    hypervisor = Hypervisor(host, reserve, page_mib)
    return [hypervisor.flavour(name, request) for name, request in requests.items()] or hypervisor.ladder()
