"""Which jobs prove that a cluster works."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from tigon.base.nodelist import fold

from ..cluster import PROOF_USER
from ..schema.vms import LOAN_GRES, VF_GRES
from .plan import Plan

_MINUTES = 10


def _usable(plan: Plan) -> list[str]:
    declared = plan.cluster.ordinary_partitions
    return [
        name
        for name, nodes in plan.partitions.items()
        if name in declared
        and len(nodes) >= (declared[name].min_nodes or 1)
        and {k.lower(): v.upper() for k, v in declared[name].slurm.items()}.get("state", "UP") == "UP"
    ]


def _job(plan: Plan, title: str, script: str, partition: str, *options: str, nodes: int = 1) -> dict[str, Any]:
    limits = plan.cluster.site.partitions[partition]
    common = [
        f"--account={(limits.accounts or [PROOF_USER])[0]}",
        f"--nodes={max(nodes, limits.min_nodes or 1)}",
        f"--time={min(limits.max_time or _MINUTES, _MINUTES)}",
        "--ntasks-per-node=1",
        *(f"--qos={name}" for name in limits.qos[:1]),
    ]
    return {"name": title, "script": script, "partition": partition, "options": [*common, *options]}


def for_new_image(plan: Plan, pool: str) -> Iterator[dict[str, Any]]:
    """What one node must pass by itself, for each partition that can give it a job alone."""
    shape = next((group.shape for group in plan.groups if group.pool == pool), None)
    for partition in _usable(plan):
        nodes = [node for node in plan.partitions[partition] if plan.nodes[node].pool == pool]
        if shape and nodes and (plan.cluster.site.partitions[partition].min_nodes or 1) == 1:
            ranks = ["--ntasks-per-node=2"] if shape.cpus > 1 else ["--ntasks-per-node=2", "--overcommit"]
            wanted = [("Batch job", "batch", []), ("Singularity", "singularity", []), ("MPI ping-pong", "mpi", ranks)]
            if shape.gpus:
                wanted.append(("GPU", "gpu", ["--gres=gpu:1"]))
            yield {"nodes": fold(nodes), "jobs": [_job(plan, *each[:2], partition, *each[2]) for each in wanted]}


def jobs(plan: Plan) -> Iterator[dict[str, Any]]:
    declared, usable, job = plan.cluster.site.partitions, _usable(plan), partial(_job, plan)

    def pools(partition: str) -> Counter[str]:
        return Counter(plan.nodes[node].pool for node in plan.partitions[partition])

    for partition in usable:
        yield job("Batch job", "batch", partition)

    # The partition that routing gives to work on several nodes is the one that is meant for MPI.
    parallel = [rule.partition for rule in plan.cluster.site.routing if not rule.gpus and rule.max_nodes != 1]
    pairs = [
        (partition, pool)
        for partition in sorted(usable, key=lambda name: (name not in parallel, name != "physical"))
        for pool, count in pools(partition).items()
        if count >= max(2, declared[partition].min_nodes or 1) and declared[partition].max_nodes != 1
    ]
    for partition, pool in pairs[:1]:
        yield job("MPI ping-pong", "mpi", partition, f"--constraint={pool}", nodes=2)

    for partition in sorted(usable, key=lambda name: (name != "cloud", name != plan.default_partition))[:1]:
        yield job("Singularity", "singularity", partition)

    for pool in plan.cloud_pools:
        # By name, so that an elastic node is proved where the pool has any.
        node = next(reversed(plan.cluster.pool_nodes[pool]), None)
        singles = (name for name in usable if node in plan.partitions[name] and (declared[name].min_nodes or 1) == 1)
        if single := next(singles, None):
            yield job("CPU steal time", "steal", single, f"--nodelist={node}")

    for name in plan.cluster.hypervisors:
        singles = (each for each in usable if pools(each)[name] and (declared[each].min_nodes or 1) == 1)
        if single := next(singles, None):
            for title, script, options in _vm_proofs(plan, name):
                yield job(title, script, single, f"--constraint={name}", *options)

    proved = set()
    for partition in usable:
        for node in plan.partitions[partition]:
            shape, pool = plan.nodes[node].shape, plan.nodes[node].pool
            if (
                shape
                and shape.gpus
                and pool not in proved
                and pools(partition)[pool] >= (declared[partition].min_nodes or 1)
            ):
                proved.add(pool)
                yield job("GPU", "gpu", partition, f"--constraint={pool}", "--gres=gpu:1")


def _vm_proofs(plan: Plan, pool: str) -> Iterator[tuple[str, str, list[str]]]:
    cluster, vm = plan.cluster, plan.cluster.site.pools[pool].vm
    built = [name for name, image in cluster.vm_images.items() if not image.file]
    image = [*built, *cluster.vm_images][0]
    yield "VM", "vm", [f"--vm-image={image}"]
    within = [f"--export=ALL,PROOF_IMAGE={image}", *(["--exclusive"] if vm.whole_node else [])]
    if vm.passthrough and not plan.in_lab:
        yield "GPU in a VM", "vm-devices", [*within, f"--gres=gpu:1,{LOAN_GRES}:1"]
    if vm.sriov and not plan.in_lab:
        yield "SR-IOV in a VM", "vm-devices", [*within, f"--gres={VF_GRES}:1"]
    if cluster.site.vm.verify_hpl and built:
        size = 200 if vm.emulation else 4000
        yield "HPL in a VM", "hpl", [f"{within[0]},PROOF_SIZE={size}", *within[1:]]
