"""Proves a cloud before a job depends on it. Only the last step, which is asked for, makes anything."""

import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.clouds.preflight import Need, Preflight, Quota
from tigon.clouds.protocol import Cause, CloudError
from tigon.inventory import clouds
from tigon.site.cluster import Cluster
from tigon.site.schema.clouds import UNREACHED, Survey

from .trial import Step

Ask = Callable[[Sequence[str], int], str]  # `tigon-cloud` on the controller, with the seconds that it may take

_CREDENTIALS = {
    "openstack": "Correct its entry in clouds.yaml, or its application_credential.",
    "aws": "Correct its profile in ~/.aws/credentials, or its access_key, and see: tigon cloud permissions",
    "gce": "Correct its service_account, and see: tigon cloud permissions",
}
_TRIAL_MARGIN_SECONDS = 1800


def needs(cluster: Cluster, cloud: str, survey: Survey) -> Iterator[Need]:
    for name, pool in ((name, pool) for name, pool in cluster.pools_in(cloud).items() if pool.elastic):
        if market := pool.market:
            for kind in (kind for kind, each in market.types.items() if each.performance and each.on_demand):
                size, zones = survey.flavours[kind], [z for z in survey.zones[kind] if z in (market.zones or [z])]
                for zone in zones[:1]:
                    yield Need(name, pool.elastic, kind, size.vcpus, size.ram_mib, zone, market.buy != "on_demand")
        else:
            own = {each.name: each for each in cluster.flavours[cloud]}.get(pool.flavour or "")
            found = own or survey.flavours[pool.flavour or ""]
            yield Need(name, pool.elastic, pool.flavour or "", found.vcpus, found.ram_mib)


def judge_quotas(found: Sequence[tuple[Need, Sequence[Quota]]]) -> tuple[str, str]:
    """The outcome, and why. A pool has as much room as its best type."""
    room: dict[str, tuple[float, Need, Quota | None]] = {}
    for need, quotas in found:
        fits, tightest = min((((q.limit - q.used) // q.each, q) for q in quotas), default=(float("inf"), None))
        if need.pool not in room or fits > room[need.pool][0]:
            room[need.pool] = fits, need, tightest
    short = [
        f"{max(fits, 0):.0f} more of {pool}'s {need.nodes} elastic nodes fit: the quota of {quota.name} is "
        f"{quota.limit:.0f}, of which {quota.used:.0f} are used, and a node takes {quota.each:.0f}"
        for pool, (fits, need, quota) in room.items()
        if quota and fits < need.nodes
    ]
    if not short:
        return "ok", "every elastic node fits" if any(quota for *_, quota in room.values()) else "no limit is known"
    outcome = "failed" if any(fits < 1 for fits, *_ in room.values()) else "warning"
    return outcome, f"{'; '.join(short)}. Ask the provider for more, or free some."


@dataclass
class Check:
    cluster: Cluster
    name: str
    access: Callable[[], clouds.Access | None]
    ask: Ask

    def steps(self, launch: bool) -> Iterator[Step]:
        passed = True
        for step in self._proofs():
            passed &= step.outcome != "failed"
            yield step
        if launch and passed:
            yield from self._trial()

    def _proofs(self) -> Iterator[Step]:
        yield (step := _timed("credentials", self._credentials))
        if step.outcome == "failed":
            return
        self.needs, self.seen = list(needs(self.cluster, self.name, self.survey)), dict[str, Any]()
        if self.cluster.pools_in(self.name):
            yield _timed("controller", self._controller)
        if cloud := _preflight(self.settings):
            yield _timed("permissions", lambda: self._permissions(cloud))
            yield _timed("quota", lambda: judge_quotas([(each, cloud.quotas(each)) for each in self.needs]), "warning")
        if cloud and self.seen:
            yield _timed("image", lambda: self._image(cloud))
            yield _timed("route from nodes", lambda: self._route_from_nodes(cloud), "warning")
        if self.seen:
            yield _timed("route to nodes", self._route_to_nodes)

    def _credentials(self) -> tuple[str, str]:
        kind = self.cluster.site.clouds[self.name].kind
        if not (access := self.access()):
            return "failed", f"the cloud {UNREACHED[kind]}."
        try:
            self.survey = clouds.survey(self.cluster, self.name, access)
        except CloudError as error:
            if error.cause is Cause.UNANSWERED:
                return "failed", f"{error}. Check its address, and this host's way there."
            denied = error.status in (401, 403) or "credentials" in str(error) or "service account" in str(error)
            return "failed", f"{str(error).rstrip('.')}. {_CREDENTIALS[kind] if denied else ''}".strip()
        self.settings = clouds.settings(self.cluster, self.name, access, self.survey)
        return "ok", f"they are accepted, and {access.network} has {', '.join(self.survey.subnets)}"

    def _controller(self) -> tuple[str, str]:
        try:
            seen = json.loads(self.ask(["probe", "--", self.name, *self.survey.subnets], 300))
        except (Failed, BadInput) as error:
            return "failed", f"{error}\nThe image and the routes can be checked once site.yml has set it up."
        if not seen["images"]:
            return "failed", "it has no pool in this cloud yet. Run site.yml."
        self.seen = seen
        if seen["error"]:
            return "failed", f"{seen['error']}. It needs HTTPS to the API. site.yml gives it the present credentials."
        return "ok", "it lists the servers with its own copy of the credentials"

    def _permissions(self, cloud: Preflight) -> tuple[str, str]:
        try:
            return "ok", cloud.permissions(self.needs, next(iter(self.seen.get("images", ())), None))
        except CloudError as error:
            sells = self.cluster.site.clouds[self.name].sells
            way = (
                "Grant what `tigon cloud permissions` prints." if sells else "It needs a member's role in the project."
            )
            return "failed", f"{str(error).rstrip('.')}. {way if error.status in (None, 401, 403) else ''}".strip()

    def _image(self, cloud: Preflight) -> tuple[str, str]:
        if absent := [image for image in self.seen["images"] if not cloud.has_image(image)]:
            return "failed", f"the cloud lacks {', '.join(absent)}. Run site.yml, which uploads it."
        return "ok", ", ".join(self.seen["images"])

    def _route_from_nodes(self, cloud: Preflight) -> tuple[str, str]:
        if faults := cloud.unrouted(self.seen["addresses"]):
            return "failed", "\n".join(faults)
        return "ok", f"nothing in the cloud's routes keeps them from {', '.join(self.seen['addresses'])}"

    def _route_to_nodes(self) -> tuple[str, str]:
        if unrouted := self.seen["unrouted"]:
            return "failed", f"the controller has no route to {', '.join(unrouted)}. Add one, as through the VPN."
        return "ok", "the controller has one. Only --launch proves that packets pass"

    def _trial(self) -> Iterator[Step]:
        def price(need: Need) -> tuple[float, int, int]:
            market = self.cluster.site.pools[need.pool].market
            return (market and market.types[need.flavour].on_demand) or 0, need.vcpus, need.ram_mib

        if not self.needs:
            yield Step("asked for", "failed", "the cloud has no pool with an elastic node. Add one, and run site.yml.")
            return
        seconds = self.cluster.site.clouds[self.name].boot_time + _TRIAL_MARGIN_SECONDS
        yield from (
            Step(*each) for each in json.loads(self.ask(["trial", "--", min(self.needs, key=price).pool], seconds))
        )


def _timed(name: str, prove: Callable[[], tuple[str, str]], unknown: str = "failed") -> Step:
    """`unknown` is its outcome if the cloud will not say."""
    began = time.monotonic()
    try:
        outcome, detail = prove()
    except CloudError as error:
        outcome, detail = unknown, f"the cloud did not say: {error}"
    except BadInput as error:
        outcome, detail = "failed", str(error)
    return Step(name, outcome, detail, time.monotonic() - began)


def _preflight(settings: Mapping[str, Any]) -> Preflight | None:
    """None for a lab's own cloud, which has no permissions, quota, images or routes."""
    if settings["kind"] == "aws":
        from tigon.clouds.aws.preflight import AwsPreflight

        return AwsPreflight(settings)
    if settings["kind"] == "gce":
        from tigon.clouds.gce.preflight import GcePreflight

        return GcePreflight(settings)
    if settings["kind"] == "openstack":
        from tigon.clouds.openstack.preflight import OpenStackPreflight

        return OpenStackPreflight(settings)
    return None
