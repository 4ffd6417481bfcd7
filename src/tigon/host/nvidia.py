"""GPUs and their MIG slices, as nvidia-smi tells them. Debian's Slurm cannot ask the driver itself."""

import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from tigon.base.programs import attempt

from .cpus import Cpus, numbers

_NOT_THE_MODEL = {"nvidia", "tesla", "geforce", "quadro", "pcie", "generation"}


def gpus(cpus: Cpus) -> tuple[list[dict[str, Any]], str | None]:
    """The GPUs, or why nvidia-smi could not tell."""
    if not shutil.which("nvidia-smi"):
        return [], None
    answered, report = attempt(["nvidia-smi", "--query", "--xml-format"], timeout=120)
    if not answered:
        return [], report.strip()[:500]
    minors = Path("/proc/driver/nvidia-caps/mig-minors")

    def near(bus: str) -> list[int]:
        path = Path("/sys/bus/pci/devices", bus[-12:].lower(), "local_cpulist")
        return cpus.cores(numbers(path.read_text())) if path.exists() else []

    try:
        listing = attempt(["nvidia-smi", "--list-gpus"], timeout=120)[1]
        return parse(report, listing, minors.read_text() if minors.exists() else "", near), None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        return [], f"its report cannot be read: {error!r}"


def type_name(model: str) -> str:
    """`Tesla P100-PCIE-12GB` is p100, and `NVIDIA RTX A6000` is rtx_a6000."""
    words = re.findall(r"[a-z0-9]+", model.lower())
    kept = (w for w in words if w not in _NOT_THE_MODEL and not re.fullmatch(r"\d+gb?|sxm\d*|hbm\d\w*", w))
    return "_".join(kept) or "gpu"


def parse(report: str, listing: str, mig_minors: str, near: Callable[[str], list[int]]) -> list[dict[str, Any]]:
    capabilities = dict(line.split() for line in mig_minors.splitlines() if line.strip())
    profiles = {
        uuid: {index: profile for profile, index in re.findall(r"MIG (\S+) +Device +(\d+)", slices)}
        for uuid, slices in re.findall(r"^GPU \d+: .*\(UUID: (\S+)\)\n?((?:[ \t].*\n?)*)", listing, re.MULTILINE)
    }
    found = []
    cards = ElementTree.fromstring(report[report.index("<") :]).findall("gpu")
    for card in sorted(cards, key=lambda card: int(card.findtext("minor_number", ""))):
        model, minor = card.findtext("product_name", ""), card.findtext("minor_number")
        gpu: dict[str, Any] = {"type": type_name(model), "model": model, "files": [f"/dev/nvidia{minor}"]}
        gpu["cores"] = near(card.findtext("pci/pci_bus_id") or card.get("id", ""))
        if card.findtext("mig_mode/current_mig") != "Enabled":
            found.append(gpu)
            continue
        for piece in card.findall("mig_devices/mig_device"):
            instance = f"gpu{minor}/gi{piece.findtext('gpu_instance_id')}"
            needed = f"{instance}/access", f"{instance}/ci{piece.findtext('compute_instance_id')}/access"
            files = [f"/dev/nvidia-caps/nvidia-cap{capabilities[name]}" for name in needed]
            profile = profiles[card.findtext("uuid", "")][piece.findtext("index", "")].replace("+", "-")
            found.append(gpu | {"type": f"{gpu['type']}_{profile}", "files": gpu["files"] + files})
    return found
