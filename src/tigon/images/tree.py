"""Root trees: making plain Debian, running roles in a copy, and taking out all that belongs to one machine."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.programs import require, run, say
from tigon.base.share import share
from tigon.supply.debian import KEYRING, SUITE, debian_sources

from .chroot import inside
from .recipe import Recipe

# Each machine makes its own, or has no use for them.
_PRIVATE = (
    "etc/ssh/ssh_host_*",
    "etc/munge/munge.key",
    "etc/ssl/private/*",
    "etc/hostname",
    "etc/*-",
    "root/.ansible",
    "root/.ssh",
    "var/lib/dbus/machine-id",
    "var/lib/systemd/random-seed",
    "var/lib/dkms/mok.*",
    "var/cache/apt/archives/*.deb",
    "var/cache/debconf/*-old",
    "var/log/*.log",
    "var/log/apt/*",
    "var/tmp/*",
    "tmp/*",
)


def plain_debian(base: Recipe, root: Path) -> Path:
    require({"mmdebstrap": "mmdebstrap", KEYRING: "debian-archive-keyring"})
    suite = base.get("suite", SUITE)
    run([
        "mmdebstrap", "--mode=root", "--variant=minbase", f"--keyring={KEYRING}",
        f"--include={','.join(base['packages'])}", suite, root, *debian_sources(base["mirror"], suite),
    ])  # fmt: skip
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n")
    scrub(root)
    return root


def apply_roles(stage: Recipe, root: Path) -> None:
    """The run sees no inventory, so nothing that the image's name does not stand for can get into it."""
    if Path("/etc/resolv.conf").exists():
        shutil.copyfile("/etc/resolv.conf", root / "etc/resolv.conf")  # a site's role may download
    with tempfile.TemporaryDirectory() as folder:
        host = {"ansible_host": str(root), "ansible_connection": "tigon_chroot", "tigon_image": stage}
        Path(folder, "image.json").write_text(json.dumps({"all": {"hosts": {"image": host}}}))
        environment = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        environment |= {"ANSIBLE_CONFIG": str(share() / "ansible.cfg"), "ANSIBLE_HOME": folder}
        command = [sys.executable, "-m", "ansible", "playbook", "-i", "image.json"]
        with subprocess.Popen(
            [*command, share() / "playbooks/image_roles.yml"],
            cwd=folder, env=environment | {"LC_ALL": "C.UTF-8"}, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        ) as playbook:  # fmt: skip
            output = []
            for line in playbook.stdout or ():
                output.append(line)
                if line.startswith("TASK [") and " : " in line and "Validating" not in line:
                    say("  " + line.partition(" : ")[2].rstrip("]* \n"))
    if playbook.returncode:
        raise Failed("A role failed in the image:\n" + "".join(output[-50:]))
    scrub(root)


def scrub(root: Path) -> None:
    run(inside(root, ["sh", "-ec", f"cd /; rm -rf {' '.join(_PRIVATE)}; : > etc/machine-id"]))
    if not (root / "etc/resolv.conf").is_symlink():
        (root / "etc/resolv.conf").write_text("")
    for line in (root / "etc/shadow").read_text().splitlines():
        user, password = line.split(":")[:2]
        if password.strip("!*") or not password:
            raise Failed(
                f"The image would let {user} log in with a password, or with none. An image holds no password."
            )


def package_list(root: Path) -> str:
    debian = run(inside(root, ["dpkg-query", "--show", "--showformat=${Package} ${Version} debian\n"]))
    found = (path for folder in ("opt/*", "usr/local/services") for path in root.glob(f"{folder}/*/conda-meta/*.json"))
    records = (json.loads(path.read_text()) for path in sorted(found))
    return debian + "".join(f"{record['name']} {record['version']} conda-forge\n" for record in records)
