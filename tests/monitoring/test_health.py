import os

import pytest

from tigon.monitoring import health
from tigon.slurm import jobs, nodes
from tigon.slurm.commands import SlurmError

WANTED = {
    "mounts": ["/home"],
    "memory": 3000,
    "disk": 1,
    "gpus": ["/dev/nvidia0", "/dev/nvidia1"],
    "clock": 5,
    "rdma": 1,
}
PORT = "sys/class/infiniband/mlx5_0/ports/1/state"
WELL = {
    "proc/self/mountinfo": "30 1 0:40 / /home rw - nfs4 store:/home rw\n",
    "proc/meminfo": "MemTotal:        4000000 kB\n",
    "home/file": "",
    PORT: "4: ACTIVE\n",
    "bin/nvidia-smi": "#!/bin/sh\necho 'GPU 0: T4 (UUID: GPU-a)'; echo 'GPU 1: T4 (UUID: GPU-b)'",
    "bin/chronyc": "#!/bin/sh\necho 0A010001,10.1.0.1,3,1700000000.1,-0.000012,0.0",
}
SCRIPT = "usr/local/libexec/tigon/health.d/fans"
ONE_GPU = {
    "bin/nvidia-smi": "#!/bin/sh\necho 'GPU 0: T4 (UUID: GPU-a)'; echo 'Unable to determine the handle for GPU1'"
}


@pytest.fixture
def faults(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    def found(files, seconds=60, wanted=WANTED):
        for name, text in (WELL | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)
        return health.faults(wanted, tmp_path, seconds)

    return found


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({}, []),
        ({"proc/self/mountinfo": "30 1 0:40 / /homes rw - nfs4 s:/ rw\n"}, ["/home is not mounted"]),
        ({"proc/meminfo": "MemTotal: 2048000 kB\n"}, ["it has 2000 MiB of memory, and jobs are promised 3000"]),
        (ONE_GPU, ["it has 1 of its 2 GPUs"]),
        (ONE_GPU | {"sys/bus/pci/drivers/vfio-pci/0000:3b:00.0/class": "0x030200\n"}, []),
        (
            {"bin/chronyc": "#!/bin/sh\necho 0A010001,10.1.0.1,3,1700000000.1,-61.5,0.0"},
            ["its clock is more than 5 s off"],
        ),
        ({PORT: "1: DOWN\n"}, ["no RDMA link is up"]),
        ({SCRIPT: "#!/bin/sh\necho looking; echo fan 2 has stopped; exit 1"}, ["fan 2 has stopped"]),
        ({SCRIPT: "#!/bin/sh\nexit 1"}, ["fans failed"]),
    ],
)
def test_each_fault_is_found_and_named(faults, files, found):
    assert faults(files) == found


def test_a_full_disk_is_found(faults):
    assert faults({}, wanted={"disk": 2**40}) == [f"/ has less than {2**40} MiB free, or no inode"]


def test_a_check_that_hangs_is_a_fault(faults):
    assert faults({SCRIPT: "#!/bin/sh\nexec sleep 5"}, seconds=0.1, wanted={}) == ["fans does not answer"]


DRAIN = ["state=drain", "reason=tigon health: bad"]


@pytest.mark.parametrize(
    ("state", "reason", "found", "told"),
    [
        ("IDLE", "", [], []),
        ("MIXED", "", ["bad"], DRAIN),
        ("IDLE", "", ['"bad"\n'], DRAIN),
        ("IDLE+DRAIN", "tigon health: bad", ["bad"], []),
        ("IDLE+DRAIN", "tigon health: other", ["bad"], DRAIN),
        ("IDLE+DRAIN", "tigon health: bad", [], ["state=undrain"]),
        ("DOWN+NOT_RESPONDING", "Not responding", ["bad"], DRAIN),
        ("IDLE+DRAIN", "bad fan", [], []),
        ("IDLE+DRAIN", "bad fan", ["bad"], []),
        ("DOWN", "bad fan", ["bad"], []),
        ("IDLE+DRAIN", "tigon: leaving", [], []),
        ("MIXED+DRAIN", "Kill task failed", [], ["state=undrain"]),
        ("IDLE+DRAIN", "Kill task failed", ["bad"], []),
        ("IDLE+DRAIN", "Duplicate jobid", [], ["state=undrain"]),
        ("IDLE+DRAIN", "Kill task failed (JobId=9 StepId=0)", [], []),
    ],
)
def test_it_undoes_no_drain_but_its_own_and_a_mistaken_one_of_slurms(state, reason, found, told):
    shown = f"NodeName=n1 Arch=x86_64\n   State={state} ThreadsPerCore=1\n"
    shown += f"   Reason={reason} [root@2026-01-02T03:04:05]\n" * bool(reason)
    node = nodes.parse(shown)["n1"]
    assert health.update(node, found, lambda: True) == told
    assert health.update(node, found) == ([] if reason in (health.UNKILLED, "Duplicate jobid") else told)


@pytest.mark.parametrize("place", ["freezer/slurm_n1/uid_2001", "system.slice/slurmstepd.scope"])
@pytest.mark.parametrize(("running", "clean"), [(["9", "12"], True), (["12", "19"], False), (None, False)])
def test_a_node_is_clean_when_each_jobs_cgroup_is_known_to_be_a_running_ones(
    faults, tmp_path, monkeypatch, place, running, clean
):
    def read(*_, **__):
        if running is None:
            raise SlurmError("Unable to contact slurm controller")
        return [jobs.Job(number, "RUNNING", number=number) for number in running]

    monkeypatch.setattr(jobs, "read", read)
    faults({f"sys/fs/cgroup/{place}/job_{job}/step_batch/cgroup.procs": "" for job in (9, 12)})
    assert health.nothing_left("n1", tmp_path) == clean
