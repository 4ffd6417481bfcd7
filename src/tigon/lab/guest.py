"""A lab host as a QEMU guest that boots the image's disk, for what needs a kernel of its own."""

import json
import os
import re
import shlex
import socket
import time
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.nodelist import short_name
from tigon.base.programs import require, run, shell_script
from tigon.inventory.keys import public_ssh_key
from tigon.vm.monitor import Monitor
from tigon.vm.qemu import EMULATED_CPU

from . import network
from .container import stand_in_gpus
from .layout import Lab

TOOLS = {"qemu-system-x86_64": "qemu-system-x86", "qemu-img": "qemu-utils", "mcopy": "mtools"}
ADMIN = "debian"  # cloud-init's default user, who has sudo

SET_CLOCK = shell_script(__package__, "set-clock.sh")


def prepare(lab: Lab, name: str, host_key: str, login_key: str) -> None:
    host = lab.hosts[name]
    home = lab.home(host)
    interfaces = {
        f"eth{index}": {"match": {"macaddress": network.mac(lab, host, subnet)}, "addresses": [address]}
        for index, (subnet, address) in enumerate(host.addresses.items())
    }
    user_data = {
        "ssh_authorized_keys": [login_key],
        "ssh_keys": {"ed25519_private": host_key, "ed25519_public": public_ssh_key(host_key)},
        "write_files": [{"path": "/etc/tigon-lab", "content": lab.id + "\n"}],
        **({"bootcmd": stand_in_gpus(host)} if host.gpus else {}),
    }
    seed = {
        "meta-data": json.dumps({"instance-id": lab.namespace(host), "local-hostname": short_name(name)}),
        "network-config": json.dumps({"version": 2, "ethernets": interfaces}),
        "user-data": "#cloud-config\n" + json.dumps(user_data),
    }
    run(["mformat", "-C", "-f", "1440", "-v", "CIDATA", "-i", home / "seed.img", "::"])
    for file, text in seed.items():
        run(["mcopy", "-i", home / "seed.img", "-", f"::{file}"], stdin=text)
    make_disk(lab, home)


def make_disk(lab: Lab, home: Path) -> None:
    run(["qemu-img", "create", "-f", "qcow2", "-F", "qcow2", "-b", lab.images["virtual"], home / "disk.qcow2", "20G"])


def command(lab: Lab, name: str) -> list[str]:
    host = lab.hosts[name]
    home = lab.home(host)
    kvm = os.access("/dev/kvm", os.W_OK) and re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    # Emulated on a thread each, one CPU can trip over code that the other is patching, and the kernel panics.
    words = [
        "nsenter", f"--net=/run/netns/{lab.switch}",
        "qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-machine", "q35",
        *(["-accel", "kvm", "-cpu", "host"] if kvm else ["-accel", "tcg,thread=single", "-cpu", EMULATED_CPU]),
        "-smp", "2,sockets=1,cores=2", "-m", str(host.memory), "-device", "virtio-rng-pci",
    ]  # fmt: skip
    words += ["-qmp", f"unix:{home}/qmp,server=on,wait=off"]
    if (home / "memory").exists():  # it fits the disk only this once
        memory = (home / "memory").replace(home / "memory.taken")
        words += ["-incoming", f"exec:cat {memory}; rm {memory}"]
    if not host.netboot:
        words += ["-drive", f"file={home}/disk.qcow2,if=virtio,cache=unsafe"]
    if (home / "seed.img").exists():
        words += ["-drive", f"file={home}/seed.img,if=virtio,format=raw,readonly=on"]
    if host.netboot:
        words += ["-boot", "reboot-timeout=5000"]
    for index, subnet in enumerate(host.addresses):
        port, rom = network.port(lab, host, subnet), "bootindex=1" if host.netboot and not index else "romfile="
        words += ["-netdev", f"tap,id={port},ifname={port},script=no,downscript=no"]
        words += ["-device", f"virtio-net-pci,netdev={port},mac={network.mac(lab, host, subnet)},{rom}"]
    return _with_tpm(home / "tpm", words) if host.netboot else words


def keep_memory(lab: Lab, name: str) -> None:
    """Stops the guest. At its next start it goes on from here, in place of a boot."""
    home = lab.home(lab.hosts[name])
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(home / "qmp"))
        ask = Monitor(connection, lambda *_: None)
        ask("qmp_capabilities")
        ask("migrate-set-parameters", {"max-bandwidth": 2**40, "downtime-limit": 60_000})
        with (home / "memory.new").open("wb") as file:
            socket.send_fds(connection, [b" "], [file.fileno()])
            ask("getfd", {"fdname": "memory"})
        ask("migrate", {"uri": "fd:memory"})
        while (answer := ask("query-migrate"))["status"] not in ("completed", "failed"):
            time.sleep(0.1)
        if answer["status"] == "failed":
            raise Failed(f"The memory of {name} could not be saved: {answer.get('error-desc')}")
    (home / "memory.new").rename(home / "memory")


def _with_tpm(state: Path, qemu: list[str]) -> list[str]:
    """The TPM is the same one for as long as the lab lasts, and has power only while its guest has."""
    require({"swtpm": "swtpm"})
    tpm = ["swtpm", "socket", "--tpm2", "--daemon", "--terminate", "--tpmstate", f"dir={state}"]
    tpm += ["--ctrl", f"type=unixio,path={state}/socket"]
    device = ["-chardev", f"socket,id=swtpm,path={state}/socket", "-tpmdev", "emulator,id=tpm,chardev=swtpm"]
    steps = [["mkdir", "-p", str(state)], tpm, ["exec", *qemu, *device, "-device", "tpm-tis,tpmdev=tpm"]]
    return ["sh", "-ec", "\n".join(map(shlex.join, steps))]
