"""On a stand-in for sysfs, which answers writes as the kernel and NVIDIA's driver do."""

import contextlib
import itertools
import os
import re
import shutil

import pytest

from tigon.base.errors import Failed
from tigon.slurm import own_jobs
from tigon.vm.devices import Hardware
from tigon.vm.lender import Lender

GPUS = ["0000:3b:00.0", "0000:5e:00.0", "0000:86:00.0"]
SOUND, BRIDGE, FUNCTIONS = "0000:3b:00.1", "0000:3a:00.0", ["0000:18:02.0", "0000:18:02.1"]
PAGES = "sys/devices/system/node/node{}/hugepages/hugepages-2048kB/nr_hugepages"


class Kernel(Hardware):
    def __init__(self, root):
        super().__init__(root)
        self.resets, self.fail_at, self.most_pages = [], None, 10**6
        groups = [[GPUS[0], SOUND, BRIDGE], [GPUS[1]], [GPUS[2]], [FUNCTIONS[0]], [FUNCTIONS[1]]]
        for number, members in enumerate(groups):
            for address in members:
                self.add(address, number)
        for address, driver in (
            {SOUND: "snd"} | dict.fromkeys(GPUS, "nvidia") | dict.fromkeys(FUNCTIONS, "iavf")
        ).items():
            self.bind(address, driver)
        card = "sys/class/net/eth2"
        for path, text in {"type": "1", "device/sriov_totalvfs": "8", "device/sriov_numvfs": "2"}.items():
            self.put(f"{card}/{path}", text)
        for index, address in enumerate(FUNCTIONS):
            (root / card / f"device/virtfn{index}").symlink_to(self.pci / "devices" / address)
        for node in range(2):
            self.put(PAGES.format(node), "10")

    def put(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def add(self, address, group):
        for name, text in {
            "class": "0x060400" if address == BRIDGE else "0x030200",
            "reset": "",
            "driver_override": "",
        }.items():
            self.put(f"sys/bus/pci/devices/{address}/{name}", text)
        self.put(f"sys/kernel/iommu_groups/{group}/devices/{address}", "")
        (self.pci / "devices" / address / "iommu_group").symlink_to(self.root / f"sys/kernel/iommu_groups/{group}")

    def bind(self, address, driver):
        (self.pci / "drivers" / driver).mkdir(parents=True, exist_ok=True)
        (self.pci / "devices" / address / "driver").symlink_to(self.pci / "drivers" / driver)
        if driver == "nvidia":
            minor = next(n for n in itertools.count() if f"/dev/nvidia{n}" not in self.gpus())
            self.put(f"proc/driver/nvidia/gpus/{address}/information", f"Model: \t T4\nDevice Minor: \t {minor}\n")
        if driver == "vfio-pci":
            self.put(f"dev/vfio/{self.group(address).name}", "")

    def write(self, path, value):
        if self.fail_at is not None:
            self.fail_at -= 1
            if self.fail_at < 0:
                self.fail_at = None
                raise self.failure
        if path.name == "unbind":
            (self.pci / "devices" / value / "driver").unlink()
            shutil.rmtree(self.root / "proc/driver/nvidia/gpus" / value, ignore_errors=True)
        elif path.name == "bind":
            override = (self.pci / "devices" / value / "driver_override").read_text().strip()
            if override == ("vfio-pci" if path.parent.name == "vfio-pci" else ""):
                self.bind(value, path.parent.name)
        elif path.name == "reset":
            self.resets.append(path.parent.name)
        else:
            super().write(path, min(value, self.most_pages) if path.name == "nr_hugepages" else value)

    def state(self):
        drivers = {address: self.driver(address) for address in [*GPUS, SOUND, *FUNCTIONS]}
        return drivers, self.gpus(), [self.pages(str(node), 2) for node in range(2)]


@pytest.fixture
def kernel(tmp_path):
    return Kernel(tmp_path / "root")


@pytest.fixture
def lender(kernel, node, tmp_path):
    commands = []
    made = Lender(node._replace(huge_pages=2), kernel, tmp_path / "loans", commands.append)
    made.commands = commands
    return made


def test_a_job_gets_its_devices_and_pages_and_gives_them_back_reset(kernel, lender):
    before = kernel.state()
    loan = lender.lend(7, os.getuid(), [2, 0], 1, {1: 4096})
    assert (loan["devices"], loan["huge_page"]) == ([[GPUS[0], SOUND], [GPUS[2]], [FUNCTIONS[0]]], 2)
    drivers, gpus, pages = kernel.state()
    lent = {address for address, driver in drivers.items() if driver == "vfio-pci"}
    assert (lent, gpus, pages) == ({GPUS[0], SOUND, GPUS[2], FUNCTIONS[0]}, {"/dev/nvidia1": GPUS[1]}, [10, 2058])
    (held,) = (" ".join(command) for command in lender.commands if command[0] == "ip")
    assert re.fullmatch(r"ip link set dev eth2 vf 0 mac 02:\S+ vlan 120 spoofchk on", held)
    kernel.resets.clear()
    lender.take_back("7-*")
    assert (kernel.state(), set(kernel.resets)) == (before, lent)
    assert not list(lender.folder.iterdir())


@pytest.mark.parametrize("failure", [Failed("refused"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", range(17))
def test_a_loan_that_fails_or_is_killed_at_any_step_leaves_the_node_clean_after_the_epilog(
    kernel, lender, step, failure
):
    before, kernel.fail_at, kernel.failure = kernel.state(), step, failure
    with contextlib.suppress(type(failure)):
        lender.lend(7, os.getuid(), [0, 1], 1, {0: 100})
    assert kernel.fail_at is None  # there are that many steps
    lender.take_back("7-*")
    assert kernel.state() == before


def test_no_function_is_lent_twice_and_no_job_gets_more_than_it_has(lender):
    loans = [lender.lend(job, os.getuid(), [], 1, {})["devices"] for job in (7, 7, 8)]
    assert loans == [[[FUNCTIONS[0]]], [], [[FUNCTIONS[1]]]]
    with pytest.raises(Failed, match="only 0 are free"):
        lender.lend(9, os.getuid(), [], 1, {})


def test_only_one_vm_at_a_time_has_gpus(lender):
    lender.lend(7, os.getuid(), [0], 0, {})
    with pytest.raises(Failed, match="only one at a time"):
        lender.lend(8, os.getuid(), [1], 0, {})


def test_a_gpu_that_shares_its_group_or_is_open_stays_with_the_host(kernel, lender):
    before = kernel.state()
    kernel.add("0000:5f:00.0", 1)
    with pytest.raises(Failed, match=r"shares its IOMMU group with 0000:5f:00\.0"):
        lender.lend(7, os.getuid(), [1], 0, {})
    kernel.put("proc/42/comm", "dcgm\n")
    (kernel.root / "proc/42/fd").mkdir()
    (kernel.root / "proc/42/fd/3").symlink_to("/dev/nvidia2")
    with pytest.raises(Failed, match=r"while dcgm \(42\) has it open"):
        lender.lend(7, os.getuid(), [2], 0, {})
    assert kernel.state() == before


def test_a_gpu_that_does_not_come_back_fails_the_epilog(kernel, lender):
    lender.lend(7, os.getuid(), [1], 0, {})
    kernel.write(kernel.pci / "drivers/nvidia/unbind", GPUS[0])
    with pytest.raises(Failed, match="did not come back as /dev/nvidia1"):
        lender.take_back("7-*")


def test_scattered_memory_gives_ordinary_pages(kernel, lender):
    before, kernel.most_pages = kernel.state(), 100
    assert (lender.lend(7, os.getuid(), [], 0, {0: 100, 1: 4096})["huge_page"], kernel.state()) == (None, before)


def test_the_number_of_functions_changes_only_while_none_is_lent(kernel, lender):
    loan = lender.lend(7, os.getuid(), [], 1, {})
    kernel.make_functions("eth2", 2)
    with pytest.raises(Failed, match="cannot change now"):
        kernel.make_functions("eth2", 4)
    lender.take_back(loan["loan"])
    kernel.make_functions("eth2", 4)
    assert (kernel.root / "sys/class/net/eth2/device/sriov_numvfs").read_text() == "4\n"
    with pytest.raises(Failed, match="can have 8"):
        kernel.make_functions("eth2", 9)


def test_slurms_account_of_a_nodes_resources_is_read():
    shown = "gpu:p100:2(IDX:0,2),gpu:a100:2(IDX:4-5),vfio(CNT:1),vf(CNT:3)"
    assert (own_jobs.indexes(shown, "gpu"), own_jobs.count(shown, "vf")) == ("0,2,4-5", 3)
