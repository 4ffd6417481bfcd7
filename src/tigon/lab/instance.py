"""An instance of the lab's AWS or Google as a QEMU guest. DHCP gives it its address and its MTU, and no route."""

import base64
import contextlib
import ipaddress
import shlex
import socket

from tigon.base.programs import run

from . import guest, network
from .layout import Host, Lab

TOOLS = {"dnsmasq": "dnsmasq-base"}
MTU = 1400  # as on a tunnelled network: a longer frame is dropped, and nobody is told

# By these, cloud-init knows where it is (its tools/ds-identify).
_FIRMWARE = {
    "aws": "type=1,manufacturer=Amazon EC2,uuid=ec2e1916-9099-7caf-fd21-012345abcdef",
    "gce": "type=1,manufacturer=Google,product=Google Compute Engine",
}

# For an instance with no user data, which has nothing to wait for. See systemd-debug-generator(8).
_SOONER = "type=11,value=io.systemd.credential.binary:systemd.unit-dropin.tigon-deadline.timer="
_SOONER += base64.b64encode(b"[Timer]\nOnBootSec=\nOnBootSec=100\n").decode()


def command(lab: Lab, name: str, kind: str, has_user_data: bool) -> list[str]:
    """It also makes the disk, and plugs the guest in."""
    host, subnet = lab.hosts[name], lab.networks[0]
    (home := lab.home(host)).mkdir(exist_ok=True)
    guest.make_disk(lab, home)
    network.plug_in(lab, host)
    run(["ip", "-netns", lab.switch, "link", "set", network.port(lab, host, subnet), "mtu", str(MTU)])
    # Each guest has its own, which answers no other.
    dhcp = [
        "dnsmasq", "--keep-in-foreground", "--conf-file=", "--pid-file=", "--port=0", "--leasefile-ro", "--no-ping",
        "--bind-interfaces", "--interface=br0", f"--dhcp-range={ipaddress.IPv4Network(subnet)[0]},static",
        f"--dhcp-host={network.mac(lab, host, subnet)},{host.addresses[subnet].partition('/')[0]},infinite",
        "--dhcp-ignore=tag:!known",  # or it would refuse the requests that are meant for the others
        "--dhcp-option=option:router", f"--dhcp-option-force=option:mtu,{MTU}", "--log-facility=/dev/null",
    ]  # fmt: skip
    qemu = [*guest.command(lab, name), "-smbios", _FIRMWARE[kind], "-monitor", f"unix:{home}/monitor,server,nowait"]
    if not has_user_data:
        qemu += ["-smbios", _SOONER]
    return ["sh", "-c", f"{shlex.join(network.inside(lab, *dhcp))} & {shlex.join(qemu)}; kill $!"]


def press_power_button(lab: Lab, host: Host) -> None:
    with socket.socket(socket.AF_UNIX) as monitor, contextlib.suppress(OSError):  # it may be off already
        monitor.settimeout(30)
        monitor.connect(str(lab.home(host) / "monitor"))
        monitor.sendall(b"system_powerdown\n")
        said = b""
        while said.count(b"(qemu)") < 2 and (more := monitor.recv(4096)):
            said += more
