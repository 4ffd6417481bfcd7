"""Where a network's servers can send, as far as Neutron shows it to a tenant."""

from tigon.site.schema.clouds import Routing

from . import network
from .api import Api, Row


def of(api: Api, found: Row) -> Routing:
    subnets = network.listed(api, "subnet", network_id=found["id"], ip_version=4)
    direct = [each["cidr"] for each in subnets] + [r["destination"] for each in subnets for r in each["host_routes"]]
    if not (gateways := {each["gateway_ip"] for each in subnets if each["gateway_ip"]}):
        return Routing(direct=direct, beyond="nothing")
    if not (router := _gateway(api, found, gateways)):
        return Routing(direct=direct)  # the provider's own, or a server that routes
    attached = {
        ip["subnet_id"] for port in network.listed(api, "port", device_id=router["id"]) for ip in port["fixed_ips"]
    }
    outside = router["external_gateway_info"] or {}
    attached -= {ip["subnet_id"] for ip in outside.get("external_fixed_ips", ())}
    direct += [each["cidr"] for each in network.listed(api, "subnet", ip_version=4) if each["id"] in attached]
    direct += [route["destination"] for route in router.get("routes", ()) if ":" not in route["destination"]]
    if not outside:
        return Routing(direct=direct, beyond="nothing")
    scope = api.call("network", "GET", f"/networks/{outside['network_id']}", allow=[403, 404]).get("network", {})
    # Neutron translates nothing within an address scope, nor what goes into a VPN.
    spared = found.get("ipv4_address_scope") and found["ipv4_address_scope"] == scope.get("ipv4_address_scope")
    vpns = api.call("network", "GET", "/vpn/vpnservices", allow=[403, 404], params={"router_id": router["id"]})
    hides = outside.get("enable_snat", True) and not spared and not vpns.get("vpnservices")
    return Routing(direct=direct, beyond="nat" if hides else "routed")


def to_be(api: Api, subnet: str, external: str | None) -> Routing:
    """Of a network that Tigon is to make. A tenant's router always translates."""
    routed = network.routes(api) and network.external(api, external)
    return Routing(direct=[subnet], beyond="nat" if routed else "nothing")


def _gateway(api: Api, found: Row, gateways: set[str]) -> Row | None:
    for port in network.listed(api, "port", network_id=found["id"]):
        if port["device_owner"].startswith("network:") and gateways & {ip["ip_address"] for ip in port["fixed_ips"]}:
            return api.call("network", "GET", f"/routers/{port['device_id']}", allow=[403, 404]).get("router")
    return None
