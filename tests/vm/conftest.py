import pytest

from tigon.vm.settings import Hypervisor

NODE = {
    "node": "hv1",
    "pool": "hv",
    "controller": "127.0.0.1",
    "shares": ["/home"],
    "cpus": 32,
    "threads_per_cpu": 1,
    "memory": 256_000,
    "gpus": [[f"/dev/nvidia{index}"] for index in range(3)],
    "emulation": True,
    "whole_node": False,
    "passthrough": True,
    "sriov": {"eth2": {"count": 2, "vlan": 120}},
    "huge_pages": None,
    "cache": 1024,
    "disk": 1024,
    "start_time": 60,
    "save_rate": 200,
    "outbound": False,
    "audit": None,
}


@pytest.fixture(scope="session")
def node():
    return Hypervisor(**NODE)
