"""Asks every host what is not in effect there, by root's SSH from the controller, which also reaches cloud nodes."""

import io
import json
import random
import shlex
import socket
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tigon.share import PACKAGE
from tigon.slurm import host_list, live

_AT_ONCE = 64
_BEGIN_SECONDS, _ANSWER_SECONDS = 60, 90  # for all of them to be asked, and for one to answer
_WORKING, _SET_ASIDE = ("idle", "busy"), ("drained", "maintenance")
_CODE = ("__init__.py", "host/*.py", "operations/__init__.py", "operations/probe.py")
_MAIN = """import pkgutil
from tigon.operations.probe import main
main(pkgutil.get_data("tigon", "given.json").decode())
"""
_RECEIVE = """import os, sys
os.write(probe := os.memfd_create("probe", 0), sys.stdin.buffer.read())
os.execv(sys.executable, ["python3", "-I", f"/proc/self/fd/{probe}"])
"""

Host = Mapping[str, Any]  # its address, its host key, and whether it is only a compute node
Answer = dict[str, Any]  # one of: faults, silent (why), unasked (why)


def _pack(addresses: list[str]) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path in (path for pattern in _CODE for path in PACKAGE.glob(pattern)):
            archive.writestr(f"tigon/{path.relative_to(PACKAGE)}", path.read_bytes())
        archive.writestr("__main__.py", _MAIN)
        archive.writestr("tigon/given.json", json.dumps({"addresses": addresses}))
    return packed.getvalue()


def _probe(name: str, host: Host, packed: bytes) -> Answer:
    command = ["/usr/bin/python3", "-Ic", _RECEIVE]
    with tempfile.NamedTemporaryFile("w") as known:
        if name != socket.gethostname().partition(".")[0]:
            print(host["address"], host["key"], file=known, flush=True)
            options = ["BatchMode=yes", "ConnectTimeout=15", "LogLevel=ERROR", "StrictHostKeyChecking=yes"]
            options += [f"UserKnownHostsFile={known.name}", "GlobalKnownHostsFile=/dev/null"]
            ssh = ["ssh", "-F/dev/null", "-i/etc/tigon/secrets/admin_key", *(f"-o{option}" for option in options)]
            command = [*ssh, f"root@{host['address']}", shlex.join(command)]
        try:
            done = subprocess.run(command, input=packed, capture_output=True, timeout=_ANSWER_SECONDS)
        except subprocess.TimeoutExpired:
            return {"silent": f"it took more than {_ANSWER_SECONDS} s"}
    why = ["it said nothing", *done.stderr.decode(errors="replace").strip().splitlines()][-1]
    if done.returncode == 255 and "Permission denied" in why:
        return {"unasked": "sshd there does not let in root from the controller"}
    try:
        return {"faults": list(map(str, json.loads(done.stdout.splitlines()[-1])["faults"]))}
    except (ValueError, LookupError, TypeError):
        return {"silent": why.replace(f" to host {host['address']}", " to")}


def ask(conditions: Mapping[str, str]) -> dict[str, Answer]:
    """`conditions` are the nodes'. One that Slurm already knows to be off, down or sick is left alone."""
    hosts = host_list.read()
    packed = _pack([host["address"] for host in hosts.values()])
    for name, node in live.nodes().items():
        if name not in hosts and node["host_key"]:
            hosts[name] = {"address": node["address"], "key": f"ssh-ed25519 {node['host_key']}", "only_computes": True}
    serving = [name for name, host in hosts.items() if host["key"] and not host["only_computes"]]
    nodes = [n for n, host in hosts.items() if host["only_computes"] and conditions.get(n) in _WORKING + _SET_ASIDE]
    random.shuffle(nodes)  # where time is too short for all, it is not always the same ones that are left out
    deadline = time.monotonic() + _BEGIN_SECONDS

    def one(name: str) -> Answer:
        if time.monotonic() > deadline:
            return {"unasked": f"{_BEGIN_SECONDS} s were too few for so many"}
        answer = _probe(name, hosts[name], packed)
        excused = "silent" in answer and name not in serving and conditions[name] in _SET_ASIDE
        return {"faults": []} if excused else answer

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return dict(zip([*serving, *nodes], threads.map(one, [*serving, *nodes]), strict=True))
