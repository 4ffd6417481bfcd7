"""PCI devices and huge pages, through sysfs. `root` is the file system's, or a stand-in."""

import contextlib
import os
import re
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path

from tigon.base.errors import Failed

_BRIDGE = "0x0604"


class Hardware:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root, self.pci = root, root / "sys/bus/pci"

    def write(self, path: Path, value: object) -> None:
        try:
            path.write_text(f"{value}\n")
        except OSError as error:
            raise Failed(f"The kernel refused {str(value)!r} for {path}: {error.strerror}") from None

    def driver(self, address: str) -> str | None:
        link = self.pci / "devices" / address / "driver"
        return link.readlink().name if link.is_symlink() else None

    def gpus(self) -> dict[str, str]:
        """The address of each device that NVIDIA's driver has."""
        found = {}
        for path in self.root.glob("proc/driver/nvidia/gpus/*/information"):
            if minor := re.search(r"^Device Minor:\s*(\d+)", path.read_text(), re.MULTILINE):
                found[f"/dev/nvidia{minor[1]}"] = path.parent.name.lower()
        return found

    def users_of(self, device: str) -> Iterator[tuple[int, str]]:
        for process in self.root.glob("proc/[0-9]*"):
            with contextlib.suppress(OSError):  # it has ended
                if any(str(link.readlink()) == device for link in (process / "fd").iterdir()):
                    yield int(process.name), (process / "comm").read_text().strip()

    def functions(self, interface: str) -> list[str]:
        links = (self.root / "sys/class/net" / interface / "device").glob("virtfn*")
        return [link.readlink().name for link in sorted(links, key=lambda link: int(link.name[6:]))]

    def make_functions(self, interface: str, count: int) -> None:
        device = self.root / "sys/class/net" / interface / "device"
        if not (device / "sriov_totalvfs").exists():
            raise Failed(f"There is no interface {interface} with SR-IOV.")
        if count > (most := int((device / "sriov_totalvfs").read_text())):
            raise Failed(f"{interface} can have {most} SR-IOV functions, not {count}.")
        if (present := int((device / "sriov_numvfs").read_text())) == count:
            return
        if any(self.driver(function) == "vfio-pci" for function in self.functions(interface)):
            raise Failed(f"A VM has one of {interface}'s functions, so their number cannot change now.")
        if present:
            self.write(device / "sriov_numvfs", 0)  # the kernel goes only from none to some
        self.write(device / "sriov_numvfs", count)

    def group(self, address: str) -> Path:
        link = self.pci / "devices" / address / "iommu_group"
        if not link.exists():
            raise Failed(f"{address} is behind no IOMMU. Turn on VT-d or AMD-Vi in the firmware, and reboot the node.")
        return link.resolve()

    def together(self, address: str, whole_card: bool) -> list[str]:
        """All that a guest would control along with a device: a GPU's sound, say. Anything more is refused."""
        members = sorted(path.name for path in (self.group(address) / "devices").iterdir())
        members = [m for m in members if not (self.pci / "devices" / m / "class").read_text().startswith(_BRIDGE)]
        own = [m for m in members if m == address or (whole_card and m[:-1] == address[:-1])]
        if others := [member for member in members if member not in own]:
            raise Failed(f"{address} shares its IOMMU group with {', '.join(others)}, so it cannot go to a VM alone.")
        return own

    def _rebind(self, address: str, driver: str | None) -> None:
        device = self.pci / "devices" / address
        if self.driver(address):
            self.write(device / "driver/unbind", address)
        self.write(device / "driver_override", driver if driver == "vfio-pci" else "")
        if (device / "reset").exists():  # nothing of the last user stays in it
            self.write(device / "reset", 1)
        if driver:
            self.write(self.pci / "drivers" / driver / "bind", address)
        if self.driver(address) != driver:
            raise Failed(f"{driver} did not take {address}.")

    def lend(self, address: str, uid: int) -> None:
        self._rebind(address, "vfio-pci")
        os.chown(self.root / "dev/vfio" / self.group(address).name, uid, -1)

    def take_back(self, address: str, driver: str | None) -> None:
        """vfio-pci would wait for ever for a borrower that still has it open."""
        device = f"/dev/vfio/{self.group(address).name}"
        with contextlib.suppress(FileNotFoundError):
            os.chown(self.root / device[1:], os.getuid(), -1)
        for pid, _ in self.users_of(device):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._rebind(address, driver)

    def _pages(self, node: int | str, page_mib: int) -> Path:
        return self.root / f"sys/devices/system/node/node{node}/hugepages/hugepages-{page_mib * 1024}kB/nr_hugepages"

    def set_pages(self, page_mib: int, counts: Mapping[str, int]) -> bool:
        """For each NUMA node. False if its memory is too scattered for as many."""
        for node, count in counts.items():
            self.write(self._pages(node, page_mib), count)
        return all(self.pages(node, page_mib) >= count for node, count in counts.items())

    def pages(self, node: str, page_mib: int) -> int:
        return int(self._pages(node, page_mib).read_text())
