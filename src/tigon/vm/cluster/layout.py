"""The names and addresses of a virtual cluster's VMs, and what its job says about it."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

MOST_VMS, MOST_ON_A_NODE = 250, 64
INTERFACE = "cluster0"
MTU = 1450  # VXLAN takes 50 bytes of Ethernet's 1500
MARK = "tigon-cluster "  # job_submit.lua knows a virtual cluster by it


class Wish(NamedTuple):
    """It is kept as the job's comment."""

    image: str
    service: str
    vms: int
    sriov: bool = False

    def comment(self) -> str:
        return MARK + json.dumps({"version": 1, **self._asdict()})

    @classmethod
    def of(cls, comment: str) -> "Wish | None":
        """A user can write any comment."""
        try:
            said = json.loads(comment.removeprefix(MARK)) if comment.startswith(MARK) else {}
            return cls(str(said["image"]), str(said["service"]), int(said["vms"]), bool(said["sriov"]))
        except (ValueError, KeyError, TypeError, OverflowError):
            return None


def name(index: int) -> str:
    return f"node{index}" if index else "head"


def address(index: int) -> str:
    """In a range that is set aside for examples, so no site uses it."""
    return f"198.51.100.{index + 1}"


def mac(index: int) -> str:
    return f"52:54:00:74:01:{index:02x}"


def function_address(job: int, index: int) -> str:
    """SR-IOV functions share their VLAN with other jobs, so each job has a subnet of its own."""
    return f"100.{64 + job // 256 % 64}.{job % 256}.{index + 1}"


def hosts(count: int) -> str:
    return "127.0.0.1 localhost\n" + "".join(f"{address(index)} {name(index)}\n" for index in range(count))


def placing(nodes: Sequence[str], tasks_per_node: str) -> list[str]:
    """Each VM's hypervisor, from Slurm's 2(x3),1 for a step whose tasks are laid out in blocks."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", tasks_per_node)
    counts = [int(tasks) for tasks, times in runs for _ in range(int(times or 1))]
    return [node for node, count in zip(nodes, counts, strict=True) for _ in range(count)]
