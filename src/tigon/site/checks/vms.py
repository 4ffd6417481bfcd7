"""The checks of images and hypervisors."""

from collections.abc import Iterator

from tigon.base.problems import Problem, no_such, suggestion

from ..cluster import Cluster
from ..schema.vms import FEATURE, LOAN_GRES, SHARED_FEATURE, SHIPPED, SHIPPED_SERVICES, VF_GRES, Image


def check(cluster: Cluster) -> Iterator[Problem]:
    site = cluster.site
    for name, image in site.images.items():
        yield from _image(name, image)
        known = [*SHIPPED_SERVICES, *site.vm.services]
        for service in (service for service in image.services if service not in known):
            yield Problem(f"cluster_images.{name}.services", no_such("service", service, known))
    for name, pool in site.pools.items():
        path = f"cluster_pools.{name}"
        if "vm" in pool.model_fields_set and not pool.hypervisor:
            yield Problem(f"{path}.vm", "needs hypervisor: true")
        if pool.vm.passthrough and pool.hardware and not pool.hardware.gpus:
            yield Problem(f"{path}.vm.passthrough", "the pool's hardware has no GPU")
        for feature in sorted({FEATURE, SHARED_FEATURE}.intersection([name, *pool.features])):
            yield Problem(f"{path}.features", f"{feature} is how Tigon marks hypervisors")
        for resource, used in ((VF_GRES, pool.vm.sriov), (LOAN_GRES, pool.vm.passthrough)):
            if used and resource in (given.partition(":")[0] for given in pool.gres):
                yield Problem(f"{path}.gres", f"{resource} follows from the key vm: remove it here")


def _image(name: str, image: Image) -> Iterator[Problem]:
    path, given = f"cluster_images.{name}", image.model_fields_set
    if name == "node":
        for key in sorted(given & {"base", "file", "services"}):
            yield Problem(f"{path}.{key}", "is for the images of VMs. The image named node is the cluster's own.")
    elif image.file:
        for key in sorted(given - {"file", "services"}):
            yield Problem(f"{path}.{key}", "is for an image that Tigon builds, and this one is a file")
    elif not image.base and name not in SHIPPED:
        hint = suggestion(name, ["node", *SHIPPED])
        yield Problem(path, f"give its base ({' or '.join(SHIPPED)}) or its file.{hint}")
    elif image.datasources:
        yield Problem(f"{path}.datasources", "is for the image named node")
    elif image.nvidia and (image.base or name) != "debian13":
        yield Problem(f"{path}.nvidia", "the driver is built only for debian13")
