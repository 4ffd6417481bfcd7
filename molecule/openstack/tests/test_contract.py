import contextlib
import socket

import pytest
from cloud_contract import Contract, Rig

from tigon.clouds.openstack import images, network
from tigon.clouds.openstack.changes import Job
from tigon.clouds.protocol import Order


@pytest.fixture
def rig(lab, stack):
    cloud, other = (lab.cloud("campus", owner=owner) for owner in ("contract", "another"))
    jobs = [Job(each.api, each.settings["owner"]) for each in (cloud, other)]
    for job in jobs:
        images.ensure(job, [{"name": "empty", "path": stack.blank}], prune=False)
        network.ensure_groups(job, [{"name": job.owner, "rules": []}])

    @contextlib.contextmanager
    def no_capacity():
        flavour, absent = stack.flavour("small"), "trait:HW_CPU_AARCH64_SVE"
        stack.admin.compute.create_flavor_extra_specs(flavour, {absent: "required"})
        try:
            yield
        finally:
            stack.admin.compute.delete_flavor_extra_specs_property(flavour, absent)

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = {"compute_endpoint_override": f"http://127.0.0.1:{closed.getsockname()[1]}/v2.1"}
        yield Rig(
            cloud,
            other,
            lab.cloud("campus", credentials=cloud.settings["credentials"] | nowhere),
            Order("", "", stack.flavour("small").id, "empty", "#!/bin/sh\n"),
            lambda server: stack.admin.compute.suspend_server(server),
            no_capacity,
            lambda: stack.quota(cores=0),
        )
    for job in jobs:
        images.ensure(job, [], prune=True)
        network.remove(job)


class TestOpenStack(Contract):
    """With the rig above."""
