"""A lab host as a systemd container on an overlay of the image. It shares our kernel, and may not change it."""

import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from tigon.base.nodelist import short_name
from tigon.base.programs import shell_script
from tigon.host import kvm
from tigon.inventory.keys import public_ssh_key

from .layout import Host, Lab

Files = dict[str, tuple[str, int]]  # the text and mode of each path

TOOLS = {"systemd-nspawn": "systemd-container"}

STAND_IN_MAJOR = 60  # set aside by Linux for local use, so no driver answers

_INIT = shell_script(__package__, "init.sh")


def stand_in_gpus(host: Host) -> list[str]:
    return [f"mknod -m 666 /dev/nvidia{index} c {STAND_IN_MAJOR} {index}" for index in range(host.gpus)]


def key_files(host_key: str, login_key: str) -> Files:
    return {
        "etc/ssh/ssh_host_ed25519_key": (host_key, 0o600),
        "etc/ssh/ssh_host_ed25519_key.pub": (public_ssh_key(host_key) + "\n", 0o644),
        "root/.ssh/authorized_keys": (login_key + "\n", 0o600),
    }


def prepare(lab: Lab, name: str, own: Files, kernel_options: Sequence[str] = ()) -> None:
    host = lab.hosts[name]
    lower, upper = Path(lab.images[host.kind]), lab.home(host) / "upper"
    devices = ["[ -e /dev/fuse ] || mknod -m 666 /dev/fuse c 10 229", *stand_in_gpus(host)]
    devices += [] if kvm.obstacle() else ["[ -e /dev/kvm ] || mknod -m 666 /dev/kvm c 10 232"]
    files = {
        "etc/tigon-lab": (lab.id + "\n", 0o644),
        "etc/hostname": (short_name(name) + "\n", 0o644),
        "usr/local/sbin/tigon-lab-init": (
            _INIT.replace("@devices@", "\n".join(devices)).replace("@options@", shlex.join(kernel_options)),
            0o755,
        ),
    }
    for path, (text, mode) in (files | own).items():
        (upper / path).parent.mkdir(parents=True, exist_ok=True)
        (upper / path).write_text(text)
        (upper / path).chmod(mode)
    if (upper / "root").exists():
        shutil.copymode(lower / "root", upper / "root")
    for folder in (lab.home(host) / "work", lab.home(host) / "root"):
        folder.mkdir(parents=True, exist_ok=True)


def _shared(lab: Lab, path: str) -> Path:
    return lab.folder / "hosts/shared" / path.lstrip("/")


def command(lab: Lab, name: str) -> list[str]:
    host = lab.hosts[name]
    home = lab.home(host)
    nested = ["--bind=/dev/kvm"] if host.kind == "openstack" and Path("/dev/kvm").exists() else []
    layers = f"lowerdir={lab.images[host.kind]},upperdir={home}/upper,workdir={home}/work"
    nspawn = [
        # Entered first, or /sys would list this machine's interfaces.
        "nsenter", f"--net=/run/netns/{lab.namespace(host)}", "env", "SYSTEMD_NSPAWN_LOCK=0",
        "systemd-nspawn", "--quiet", f"--directory={home}/root", f"--machine={lab.namespace(host)}",
        f"--hostname={short_name(name)}", f"--network-namespace-path=/run/netns/{lab.namespace(host)}",
        "--register=no", "--keep-unit", "--resolv-conf=off", "--timezone=off", "--link-journal=no", "--console=pipe",
        "--capability=CAP_NET_ADMIN", "--drop-capability=CAP_SYS_TIME,CAP_SYS_MODULE",
        "--system-call-filter=bpf",  # with cgroup v2, Slurm keeps jobs from devices by a BPF program
        *nested, *(f"--bind={_shared(lab, path)}:{path}" for path in host.shared),
        "/usr/local/sbin/tigon-lab-init",
    ]  # fmt: skip
    # These mounts are in a namespace that ends with the container.
    steps = [
        *(["mkdir", "-p", str(_shared(lab, path))] for path in host.shared),
        ["mount", "-t", "overlay", "-o", layers, "overlay", f"{home}/root"],
        ["mount", "-t", "tmpfs", "-o", "X-mount.mkdir", "tmpfs", "/run/systemd/nspawn"],
        ["exec", *nspawn],
    ]
    return ["unshare", "--mount", "sh", "-ec", "\n".join(map(shlex.join, steps))]
