"""Prometheus's configuration."""

from typing import Any

from tigon.base.nodelist import short_name

from ..plan.plan import Plan
from ..schema.operations import EXPORTER_PORT, METRICS_PORT, PROMETHEUS_PORT
from ..schema.site import SERVICE_GROUPS


def service_hosts(plan: Plan) -> dict[str, str]:
    """Prometheus is told of these. It learns of the nodes from the controllers, since they come and go."""
    hosts = (host for group in SERVICE_GROUPS for host in plan.cluster.group(group))
    return {short_name(host): plan.slurm_addresses[host] for host in hosts if host in plan.slurm_addresses}


def prometheus(plan: Plan, host: str) -> dict[str, Any] | None:
    cluster, wanted = plan.cluster, plan.cluster.site.monitoring
    if host not in cluster.group("monitor"):
        return None
    hosts = service_hosts(plan)
    controllers = {name: hosts[name] for name in map(short_name, cluster.controllers)}

    def targets(addresses: dict[str, str], port: int) -> list[dict[str, Any]]:
        return [{"targets": [f"{at}:{port}"], "labels": {"instance": name}} for name, at in addresses.items()]

    every = f"{wanted.every}s"
    discovery = [{"url": f"http://{at}:{METRICS_PORT}/nodes", "refresh_interval": every} for at in controllers.values()]
    configuration = {
        "global": {
            "scrape_interval": every,
            "scrape_timeout": every,
            "evaluation_interval": every,
            "external_labels": {"cluster": cluster.site.name},
        },
        "rule_files": ["/etc/prometheus/tigon/*.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": wanted.alertmanagers}]}]},
        "scrape_configs": [
            {"job_name": "tigon", "static_configs": targets(controllers, METRICS_PORT)},
            {"job_name": "hosts", "static_configs": targets(hosts, EXPORTER_PORT)},
            {"job_name": "nodes", "http_sd_configs": discovery},
        ],
    }
    return {
        "configuration": configuration,
        "address": f"{plan.slurm_addresses[host]}:{PROMETHEUS_PORT}",
        "keep": f"{wanted.keep}m",
        "patience": f"{4 * wanted.every}s",
    }
