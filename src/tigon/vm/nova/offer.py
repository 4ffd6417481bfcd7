"""What a host tells Placement, so that Nova's own scheduler sends a server where Slurm has room."""

from collections.abc import Mapping
from typing import Any

from tigon.site.overhead import COST_OF_EMULATION, further_tables, most_ram
from tigon.slurm.server_jobs import Room

from .settings import Settings

# Slurm alone counts what is in use. Placement would also count servers that are off.
_UNCOUNTED = 1000.0


def offer(settings: Settings, rooms: Mapping[str, Room]) -> dict[str, dict[str, Any]]:
    """Changes to the host's inventories.

    A host takes only the servers that fit now, except for the roomiest, which takes any. So a server that fits
    nowhere waits there, where Nova would have failed it at once.
    """
    changes: dict[str, dict[str, Any]] = {kind: {"allocation_ratio": _UNCOUNTED} for kind in ("VCPU", "MEMORY_MB")}
    if not (own := rooms.get(settings.node)):
        return changes
    roomiest = _ease(settings, own) >= max(_ease(settings, room) for room in rooms.values())
    cpus, memory = (own.cpus, own.memory) if roomiest else _free(settings, own)
    ram = most_ram(cpus, memory - further_tables(2 * memory) - (COST_OF_EMULATION if settings.emulated else 0), 1)
    for kind, total, most in (("VCPU", own.cpus, cpus), ("MEMORY_MB", own.memory, ram)):
        changes[kind] |= {"total": total, "max_unit": max(most, 1), "reserved": 0 if most > 0 else total}
    return changes


def _free(settings: Settings, room: Room) -> tuple[int, int]:
    shut = not room.usable or (settings.whole_node and room.free_cpus < room.cpus)
    return (0, 0) if shut else (room.free_cpus, room.free_memory)


def _ease(settings: Settings, room: Room) -> tuple[bool, float]:
    cpus, memory = _free(settings, room)
    return room.usable, min(cpus, room.cpus * memory / room.memory)
