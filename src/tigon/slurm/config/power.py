"""Slurm's power saving, through which cloud nodes come and go."""

from collections.abc import Iterator

from tigon.base.nodelist import fold
from tigon.site.plan.plan import Plan
from tigon.site.slurm_settings import POWER_PARTITION

WAKE = "/usr/local/libexec/tigon/wake-cloud"
AWAIT_NODES = "/usr/local/libexec/tigon/await-nodes"
_MARGIN_SECONDS = 120


def cluster_settings(plan: Plan) -> dict[str, str]:
    clouds = [plan.cluster.site.clouds[pool.cloud or ""] for pool in plan.cloud_pools.values()]
    # Later than the reconciler gives up, since it can say why, and can spare a job that may not be requeued.
    timeout = max(cloud.boot_time + 2 * cloud.answer_time for cloud in clouds) + _MARGIN_SECONDS
    return {
        **dict.fromkeys(("ResumeProgram", "SuspendProgram", "ResumeFailProgram"), WAKE),
        "ResumeTimeout": str(timeout),
        # The reconciler sets its own pace. Slurm looks every second, where it might otherwise miss a job for ten.
        **dict.fromkeys(("ResumeRate", "SuspendRate"), "0"),
        "SlurmctldParameters": "power_save_interval=0",
        "SchedulerParameters": "batch_sched_delay=1",
    }


def partitions(plan: Plan) -> Iterator[dict[str, object]]:
    """Only a partition can give some nodes a SuspendTime and not others, which are then never powered down."""
    for name, pool in plan.cloud_pools.items():
        yield {
            "PartitionName": POWER_PARTITION + name,
            "Nodes": fold(node for node in plan.cluster.pool_nodes[name][pool.static :] if node in plan.nodes),
            "State": "INACTIVE",
            "Hidden": "YES",
            "SuspendTime": pool.idle_time,
            "SuspendTimeout": _MARGIN_SECONDS,
        }
