"""The job's side of a loan of devices and huge pages."""

import contextlib
import socket
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tigon.base.problems import BadInput
from tigon.base.programs import say

from .allocation import Allocation
from .service import Line
from .settings import SOCKETS, Hypervisor
from .shape import Placement


class Loan(NamedTuple):
    devices: Sequence[Sequence[str]] = ()
    huge_page: int | None = None


@contextlib.contextmanager
def borrow(
    given: Allocation, placement: Placement, node: Hypervisor, may_hibernate: bool, trusted: bool
) -> Iterator[Loan]:
    """It lasts as long as the connection. An SR-IOV function would put a black box on the cluster's network."""
    if given.gpus and not node.passthrough:
        raise BadInput(f"{node.node} does not give GPUs to VMs. Use a job without them, or `srun --gres=none`.")
    huge = node.huge_pages and not may_hibernate
    if not (given.gpus or (node.sriov and trusted) or huge):
        yield Loan()
        return
    line = Line.to(SOCKETS / "lender")
    with line.connection:
        answer = line.ask(
            gpus=given.gpus,
            functions=trusted,
            ram=list(zip(placement.nodes, placement.shape.ram, strict=True)) if huge else [],
        )
        if huge and not answer["huge_page"]:
            say("tigon: the node has no huge pages to give just now, so the VM has ordinary ones.")
        try:
            yield Loan(answer["devices"], answer["huge_page"])
        finally:
            with contextlib.suppress(OSError):
                line.connection.shutdown(socket.SHUT_WR)
                line.receive()  # until they are back, so that the job's next command finds them
