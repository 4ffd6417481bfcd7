"""Proves an OpenStack project by its lists, its limits and its routers."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..preflight import Need, Quota
from . import images, network, quota, routing
from .api import Api


class OpenStackPreflight:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings, self.api = settings, Api(settings["credentials"], settings["answer_seconds"])

    def permissions(self, needs: Sequence[Need], image: str | None) -> str:
        self.api.pages("compute", "/servers", "servers", tags=self.settings["owner"])
        images.ours(self.api, self.settings["owner"])
        network.listed(self.api, "security_group", project_id=self.api.project)
        return "Nova, Glance and Neutron give their lists. OpenStack has no dry run, so only --launch proves more"

    def quotas(self, need: Need) -> list[Quota]:
        limits = self.api.call("compute", "GET", "/limits")["limits"]["absolute"]
        return [
            Quota(name, limits[limit], limits[used], each)
            for (name, (limit, used)), each in zip(quota.LIMITS.items(), (1, need.vcpus, need.ram_mib), strict=True)
            if limits[limit] >= 0
        ]

    def has_image(self, name: str) -> bool:
        return any(r["name"] == name and r["status"] == "active" for r in images.ours(self.api, self.settings["owner"]))

    def unrouted(self, addresses: Sequence[str]) -> list[str]:
        found = routing.of(self.api, network.required(self.api, self.settings["network"]))
        return [f"the network {self.settings['network']} {why}" for why in filter(None, map(found.obstacle, addresses))]
