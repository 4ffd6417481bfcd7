"""Hosts that are servers in a cloud: what each is told at its first boot, and how SSH then reaches it."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path

from tigon.site.cluster import Cluster
from tigon.site.nodelist import short_name

from .folders import write_private

ADMIN = "tigon-admin"
_ADMIN_UID = 64901  # far from the ids that sites give their users

_MOUNT_VOLUME = """
serial=@volume@
if [ -n "$serial" ]; then
    udevadm settle
    for device in /dev/disk/by-id/*"$serial"*; do break; done
    [ -b "$device" ]
    # 2 means that nothing at all is on it.
    blkid -p "$device" || { [ $? = 2 ] && mkfs.ext4 -q "$device"; }
    mkdir -p /srv/state
    echo "$device /srv/state ext4 defaults 0 2" >>/etc/fstab
    mount /srv/state
fi
exec "$@"
"""
_PROGRAM = "/usr/local/libexec/tigon/keep-on-volume"
_KEEP_ON_VOLUME = """#!/bin/sh -e
mountpoint -q /srv/state || exit 0
for path in "$@"; do
    mountpoint -q "$path" && continue
    kept=/srv/state$path
    mkdir -p "$path" "${kept%/*}"
    [ -e "$kept" ] || { rm -rf "$kept.new"; cp -a "$path" "$kept.new"; mv "$kept.new" "$kept"; }
    echo "$kept $path none bind,x-systemd.requires-mounts-for=/srv/state 0 0" >>/etc/fstab
    mount "$path"
done
systemctl daemon-reload
"""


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
        gates = [other for other, each in hosts.items() if each["public"] and each["cloud"] == host["cloud"]]
        address = host["address"] if proxy else host["public"] or host["address"]
        lines += [f"Host {name}", f"  HostName {address}", f"  HostKeyAlias {name.lower()}", f"  User {ADMIN}"]
        lines += [f'  IdentityFile "{quoted}/key"', f'  UserKnownHostsFile "{quoted}/known_hosts"']
        lines += ["  StrictHostKeyChecking yes", "  IdentitiesOnly yes", "  ControlPersist 120"]
        lines += (
            [f"  ProxyCommand {proxy}"]
            if proxy
            else [f"  ProxyJump {gates[0]}"]
            if gates and not host["public"]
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
