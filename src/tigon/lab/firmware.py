"""Stands in for the network boot of a container: it asks the boot service, and starts afresh on the tree it names."""

import contextlib
import http.client
import re
import subprocess
import sys
import time
from pathlib import Path

from tigon.base.programs import run
from tigon.base.share import cache
from tigon.site.schema.operations import BOOT_PORT

from . import container
from .layout import Lab, find

_REBOOTED = 133  # systemd-nspawn's status


def _script(lab: Lab) -> str:
    for host in (host for host in lab.hosts.values() if not host.netboot):
        address = next(iter(host.addresses.values())).partition("/")[0]
        connection = http.client.HTTPConnection(address, BOOT_PORT, timeout=5)
        with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
            connection.request("GET", "/boot.ipxe")
            if (answer := connection.getresponse()).status == 200:
                return answer.read().decode()
    return ""


def boot(identity: str, name: str, trees: Path) -> None:
    while lab := find(identity):
        script = _script(lab)
        if not (image := re.search(r"tigon\.image=(node-[0-9a-f]+)-net", script)) or not (trees / image[1]).exists():
            time.sleep(1)
            continue
        lab.images["image"], home = str(trees / image[1]), lab.home(lab.hosts[name])
        run(["rm", "-rf", "--one-file-system", home / "upper", home / "work"])
        container.prepare(lab, name, {}, re.findall(r"(?<= )tigon\.\S+", script))
        if subprocess.run(container.command(lab, name)).returncode != _REBOOTED:
            return


def command(lab: Lab, name: str) -> list[str]:
    inside = ["nsenter", f"--net=/run/netns/{lab.namespace(lab.hosts[name])}"]
    return [*inside, sys.executable, "-BI", "-m", "tigon.lab.firmware", lab.id, name, str(cache() / "trees")]


if __name__ == "__main__":
    boot(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
