"""What such a hypervisor is told, and what follows from that for one server."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.units import UNLIMITED, parse_duration
from tigon.site.overhead import least_share

VERSION = 1
FILE = Path("/etc/tigon/nova/settings.json")
SOCKET = Path("/run/tigon-nova/booking")
PROGRAM = "/usr/local/libexec/tigon/nova"
TIME_KEY = "slurm_time"  # in a server's metadata


@dataclass(frozen=True)
class Settings:
    node: str
    nodes: list[str]  # all that Nova may choose from
    partition: str
    whole_node: bool
    emulated: bool
    zone: str
    domain: str
    users: dict[str, str]
    accounts: dict[str, str]
    time: int | None  # minutes
    wait_time: int
    shutdown_time: int


def load(file: Path = FILE) -> Settings:
    values = json.loads(file.read_text())
    if values.pop("version") != VERSION:
        raise Failed(f"{file} is from another version of Tigon. Run site.yml.")
    return Settings(**values)


def login(settings: Settings, server: Mapping[str, Any]) -> str:
    """Whose job a server is."""
    if server["domain"] != settings.domain:
        raise BadInput(f"its owner is not of the Keystone domain {settings.domain}, whose users the cluster has")
    return settings.users.get(server["user"], str(server["user"]))


def job_options(settings: Settings, server: Mapping[str, Any]) -> list[str]:
    try:
        minutes = parse_duration(server["time"]) if server["time"] else settings.time
    except ValueError as error:
        raise BadInput(f"its property {TIME_KEY}: {error}") from None
    options = {
        "job-name": "nova:" + re.sub(r"[^\w.+-]", "_", server["name"])[:64],
        "comment": f"openstack {server['id']}",
        "partition": settings.partition,
        "account": settings.accounts.get(server["project"]),
        "nodelist": settings.node,
        "ntasks": 1,
        "cpus-per-task": server["cpus"],
        "mem": f"{least_share(server['cpus'], server['memory'], settings.emulated)}M",
        "time": "UNLIMITED" if minutes == UNLIMITED else minutes,
        "signal": f"B:USR1@{settings.shutdown_time}",
        "chdir": "/",
        "output": "/dev/null",
    }
    flags = ["--no-requeue", *(["--exclusive"] if settings.whole_node else [])]
    return [*(f"--{key}={value}" for key, value in options.items() if value is not None), *flags]
