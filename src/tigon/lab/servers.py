"""The `lab` cloud's servers: containers or guests on the node image, with the faults that real clouds have."""

import contextlib
import ipaddress
import itertools
import json
import re
import threading
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import run
from tigon.clouds.protocol import Cause, CloudError, State
from tigon.inventory.keys import new_ssh_key
from tigon.site.schema.operations import STATE_PATH

from . import container, instance, network, processes
from .layout import FIRST_SERVER, MAX_SERVERS, OPENSTACK, Host, Lab

Row = dict[str, Any]

_FIRST_BOOT = """[Unit]
Description=Run the server's user data
After=ssh.service dbus.service
[Service]
ExecStartPre=sleep {delay}
ExecStart={program}
StandardOutput=append:/var/log/console
"""


class Faults(BaseModel):
    """Each count is used up by the calls that it affects."""

    model_config = ConfigDict(extra="forbid")

    room: dict[str, int] = {}  # how many servers fit, for the nodes whose names begin with each key
    quota: int | None = None
    down: bool = False
    slow_boots: int = 0
    broken_boots: int = 0
    failed_deletes: int = 0
    lost_answers: int = 0


def _own_uptime(asked: float) -> list[str]:
    """Slurm accepts a node only if its uptime, in whole seconds, shows that it booted after it was asked for."""
    while int(time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) % 1) <= asked:
        time.sleep(0.02)
    clocks = {"boottime": time.CLOCK_BOOTTIME, "monotonic": time.CLOCK_MONOTONIC}
    return ["unshare", "--time", "--fork", *(f"--{name}=-{int(time.clock_gettime(c))}" for name, c in clocks.items())]


class Servers:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.faults, self.lock = lab, Faults(), threading.RLock()
        self.record = lab.folder / "hosts/servers.json"
        self.rows: dict[str, Row] = json.loads(self.record.read_text())["servers"] if self.record.exists() else {}
        self.calls: list[Row] = []  # each create and delete, for tests to count
        for row in list(self.rows.values()):
            if row["state"] in (State.BUILDING.value, State.DELETING.value):
                self._remove(row)

    def _set(self, row: Row, **values: Any) -> None:
        with self.lock:
            row |= values
            write(self.record, json.dumps({"version": 1, "servers": self.rows}), 0o644, sync=False)

    def use(self, fault: str) -> bool:
        with self.lock:
            left: int = getattr(self.faults, fault)
            setattr(self.faults, fault, max(left - 1, 0))
            return left > 0

    def listed(self, owner: str) -> list[Row]:
        with self.lock:
            rows = [row for row in self.rows.values() if row["owner"] == owner]
            for row in rows:
                if row["state"] == State.RUNNING.value and not processes.running(self.lab, f"host{row['number']}"):
                    self._set(row, state=State.STOPPED.value)
            return [{key: value for key, value in row.items() if key != "order"} for row in rows]

    def create(self, owner: str, order: Mapping[str, Any]) -> str:
        if not re.fullmatch(r"[\w-]+", order["node"]):
            raise CloudError(Cause.REFUSED, f"{order['node']!r} is no host name")
        with self.lock:
            self.calls.append({"at": time.time(), "call": "create", "node": order["node"]})
            if self.faults.quota is not None and len(self.rows) >= self.faults.quota:
                raise CloudError(Cause.QUOTA, f"Quota exceeded for servers: {self.faults.quota} are in use")
            row: Row = {
                "id": str(uuid.uuid4()),
                "owner": owner,
                "node": order["node"],
                "launch": order["launch"],
                "flavour": order["flavour"],
                "order": order,
            }
            row |= {"state": State.BUILDING.value, "cause": "", "fault": "", "address": "", "number": 0}
            place = self._place(order["node"])
            self.rows[row["id"]] = row
            if not place:
                self._set(row, state=State.FAILED.value, cause=Cause.CAPACITY.value, fault="No host has room for it.")
                return str(row["id"])
            self._set(row, number=place[0], address=place[1])
        threading.Thread(target=self._boot, args=[row]).start()
        return str(row["id"])

    def _place(self, node: str) -> tuple[int, str] | None:
        placed = [row for row in self.rows.values() if row["number"]]
        for prefix, room in self.faults.room.items():
            if node.startswith(prefix) and sum(row["node"].startswith(prefix) for row in placed) >= room:
                return None
        net = ipaddress.IPv4Network(self.lab.networks[0])
        taken = {row["address"] for row in placed} | {
            next(iter(h.addresses.values())).partition("/")[0] for h in self.lab.hosts.values()
        }
        # From the top down, beneath OpenStack's addresses. The inventory's hosts have theirs from the bottom up.
        addresses = (
            str(net[at]) for at in range(net.num_addresses - (67 if OPENSTACK in self.lab.hosts else 2), 1, -1)
        )
        numbers = itertools.filterfalse(
            {row["number"] for row in placed}.__contains__, range(FIRST_SERVER, FIRST_SERVER + MAX_SERVERS)
        )
        return next(zip(numbers, itertools.filterfalse(taken.__contains__, addresses), strict=False), None)

    def trees(self) -> dict[str, str]:
        """An image's name is that of a tree beside the lab's own."""
        return {tree.name: str(tree) for tree in Path(self.lab.images["image"]).parent.glob("node-*")}

    def _as_host(self, row: Row) -> tuple[Lab, Host]:
        subnet, served = self.lab.networks[0], {path for host in self.lab.hosts.values() for path in host.shared}
        addresses = {subnet: f"{row['address']}/{subnet.partition('/')[2]}"}
        gpus = self.lab.server_gpus.get(row["order"]["flavour"], 0)
        shared = sorted(served.intersection(row["order"]["shared"]))
        host = Host(number=row["number"], kind="image", addresses=addresses, gpus=gpus, shared=shared, memory=0)
        if self.lab.virtual_instances and row["owner"] in self.lab.sellers:
            host = host.model_copy(update={"kind": "virtual", "memory": 1536})
        images = self.lab.images | {"image": self.trees().get(row["order"]["image"], self.lab.images["image"])}
        return self.lab.model_copy(update={"hosts": {row["node"]: host}, "images": images}), host

    def _container(self, row: Row) -> list[str]:
        (lab, host), asked = self._as_host(row), time.time()
        broken = "sh -c 'echo The root file system is damaged; systemctl poweroff'"
        unit = _FIRST_BOOT.format(
            delay=86400 * self.use("slow_boots"), program=broken if self.use("broken_boots") else "/var/lib/user-data"
        )
        files = container.key_files(new_ssh_key(), "") | {
            "var/lib/user-data": (row["order"]["user_data"], 0o700),
            "etc/systemd/system/user-data.service": (unit, 0o644),
            "etc/systemd/system/multi-user.target.d/user-data.conf": ("[Unit]\nWants=user-data.service\n", 0o644),
        }
        container.prepare(lab, row["node"], files)
        network.plug_in(lab, host)
        return [*_own_uptime(asked), *container.command(lab, row["node"])]

    def _boot(self, row: Row) -> None:
        lab, host = self._as_host(row)
        try:
            if host.kind == "virtual":
                command = instance.command(lab, row["node"], row["owner"], bool(row["order"]["user_data"]))
            else:
                command = self._container(row)
            processes.start(lab, f"host{host.number}", command, lab.home(host) / "log")
            outcome = {"state": State.RUNNING.value}
        except (Failed, OSError) as error:
            outcome = {"state": State.FAILED.value, "fault": str(error)}
        with self.lock:
            doomed = row["state"] == State.DELETING.value
            self._set(row, **({} if doomed else outcome))
        if doomed:
            self._remove(row)

    def delete(self, server_id: str) -> None:
        with self.lock:
            if not (row := self.rows.get(server_id)) or row["state"] == State.DELETING.value:
                return
            self.calls.append({"at": time.time(), "call": "delete", "node": row["node"]})
            if row["state"] != State.BUILDING.value:
                threading.Thread(target=self._remove, args=[row]).start()
            self._set(row, state=State.DELETING.value)

    def _remove(self, row: Row) -> None:
        if row["number"]:
            lab, host = self._as_host(row)
            self.stop(row["id"])
            network.unplug(lab, host)
            run(["rm", "-rf", "--one-file-system", lab.home(host)])
        with self.lock:
            self._set(self.rows.pop(row["id"]))

    def stop(self, server_id: str) -> None:
        processes.end(self.lab, f"host{self.rows[server_id]['number']}")

    def press_power_button(self, server_id: str) -> None:
        """A container has none."""
        instance.press_power_button(*self._as_host(self.rows[server_id]))

    def console(self, server_id: str) -> str:
        with contextlib.suppress(FileNotFoundError):
            if (row := self.rows.get(server_id)) and row["number"]:
                host = self._as_host(row)[1]
                log = self.lab.home(host) / ("log" if host.kind == "virtual" else "upper/var/log/console")
                return log.read_text(errors="replace")
        return ""

    def boot_instance(self, seller: str, name: str, image: str, user_data: str) -> Row:
        """For the lab's AWS or Google. As there, its host name is not its node's."""
        shared = {path for host in self.lab.hosts.values() for path in host.shared} - {STATE_PATH}
        order = {"node": name, "launch": "", "flavour": "", "image": image, "user_data": user_data}
        row = self.rows[self.create(seller, order | {"shared": sorted(shared)})]
        lab, host = self._as_host(row)
        return {"server": row["id"], "address": row["address"], "mac": network.mac(lab, host, lab.networks[0])}

    def stopped(self, seller: str) -> set[str]:
        return {row["node"] for row in self.listed(seller) if row["state"] == State.STOPPED.value}
