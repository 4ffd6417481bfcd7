"""Hosts that are servers in a cloud: what each is told at its first boot, and how SSH then reaches it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from tigon.base.nodelist import short_name
from tigon.base.programs import shell_script
from tigon.site.cluster import Cluster

from .folders import write_private

ADMIN = "tigon-admin"
_ADMIN_UID = 64901  # far from the ids that sites give their users

_MOUNT_VOLUME = shell_script(__package__, "mount-volume.sh")
_PROGRAM = "/usr/local/libexec/tigon/keep-on-volume"
_KEEP_ON_VOLUME = shell_script(__package__, "keep-on-volume.sh")


def user_data(cluster: Cluster, host: str, login_key: str, lab: str | None) -> str:
    """It holds no secret. The administrator's home is where no shared file system will hide it."""
    admin = {"name": ADMIN, "uid": _ADMIN_UID, "homedir": f"/var/lib/{ADMIN}", "shell": "/bin/bash"}
    admin |= {"sudo": "ALL=(ALL) NOPASSWD:ALL", "ssh_authorized_keys": [login_key]}
    keep = shlex.join(["sh", "-ec", _MOUNT_VOLUME, "sh", _PROGRAM, *cluster.state_paths(host)])
    say = 'echo "tigon-host-key: $(cat /etc/ssh/ssh_host_ed25519_key.pub)"'
    config = {
        "hostname": short_name(host),
        "users": [admin],
        "runcmd": [f"{{ {keep} && {say} || echo tigon-setup-failed; }} >/dev/console 2>&1"],
        "write_files": [
            {"path": _PROGRAM, "content": _KEEP_ON_VOLUME, "permissions": "0755"},
            *([{"path": "/etc/tigon-lab", "content": f"{lab}\n"}] if lab else ()),
        ],
    }
    return "#cloud-config\n" + json.dumps(config)


def write_ssh_config(folder: Path, hosts: Mapping[str, Mapping[str, str]], key: str, proxy: str | None) -> None:
    """Without `proxy`, a command that leads to any of them, each is reached through the first that is public."""
    quoted = str(folder).replace("%", "%%").replace("\\", "\\\\").replace('"', '\\"')
    lines = []
    for name, host in hosts.items():
        jump_hosts = [other for other, each in hosts.items() if each["public"] and each["cloud"] == host["cloud"]]
        address = host["address"] if proxy else host["public"] or host["address"]
        lines += [f"Host {name}", f"  HostName {address}", f"  HostKeyAlias {name.lower()}", f"  User {ADMIN}"]
        lines += [f'  IdentityFile "{quoted}/key"', f'  UserKnownHostsFile "{quoted}/known_hosts"']
        lines += ["  StrictHostKeyChecking yes", "  IdentitiesOnly yes", "  ControlPersist 120"]
        lines += (
            [f"  ProxyCommand {proxy}"]
            if proxy
            else [f"  ProxyJump {jump_hosts[0]}"]
            if jump_hosts and not host["public"]
            else []
        )
    files = {
        "key": key,
        "known_hosts": "".join(f"{name.lower()} {host['host_key']}\n" for name, host in hosts.items()),
        "ssh_config": "\n".join([*lines, *([] if proxy else ["Host *", "  Include ~/.ssh/config"]), ""]),
        "hosts": "".join(f"{name}\n" for name in hosts),
    }
    for name, text in files.items():
        write_private(folder / name, text)
