"""A Nova driver for a hypervisor of any size, with NUMA nodes and dedicated CPUs. Its servers run nothing."""

import json
import uuid
from pathlib import Path
from typing import Any

from nova import conf, objects
from nova.virt import fake


class Driver(fake.FakeDriver):
    capabilities = fake.FakeDriver.capabilities | {"supports_pcpus": True, "supports_image_type_qcow2": True}

    def __init__(self, virtapi: Any, read_only: bool = False) -> None:
        self.size = json.loads(Path("/etc/tigon-openstack/lab.json").read_text())["simulated"]
        self.vcpus, self.memory_mb = sum(self.size["cores"]) * self.size["threads"], self.size["memory"]
        super().__init__(virtapi, read_only)

    def get_nodenames_by_uuid(self, refresh: bool = False) -> dict[str, str]:
        return {str(uuid.uuid5(uuid.NAMESPACE_DNS, conf.CONF.host)): conf.CONF.host}

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        threads, memory, cells, first = self.size["threads"], self.memory_mb // len(self.size["cores"]), [], 0
        for number, cores in enumerate(self.size["cores"]):
            cpus = range(first, first := first + cores * threads)
            pages = objects.NUMAPagesTopology(size_kb=4, total=memory * 256, used=0, reserved=0)
            siblings = [set(cpus[at : at + threads]) for at in range(0, len(cpus), threads)]
            cells.append(
                objects.NUMACell(
                    id=number, socket=number, cpuset=set(), pcpuset=set(cpus), siblings=siblings, memory=memory,
                    cpu_usage=0, memory_usage=0, pinned_cpus=set(), mempages=[pages],
                )
            )  # fmt: skip
        own = {
            "numa_topology": objects.NUMATopology(cells=cells)._to_json(),
            "uuid": next(iter(self.get_nodenames_by_uuid())),
        }
        return super().get_available_resource(nodename) | own

    def update_provider_tree(self, provider_tree: Any, nodename: str, allocations: Any = None) -> None:
        super().update_provider_tree(provider_tree, nodename, allocations)
        stock = provider_tree.data(nodename).inventory
        stock["PCPU"] = stock.pop("VCPU") | {"allocation_ratio": 1.0}
        provider_tree.update_inventory(nodename, stock)
