"""Asks every host what is not in effect there, by root's SSH from the controller, which also reaches cloud nodes."""

import json
import random
import socket
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tigon.base import ssh
from tigon.base.programs import NOT_STARTED, capture
from tigon.host import code
from tigon.slurm import host_list
from tigon.slurm import nodes as slurm_nodes

from . import probe

_AT_ONCE = 64
_BEGIN_SECONDS, _ANSWER_SECONDS = 60, 90  # for all of them to be asked, and for one to answer
_WORKING, _SET_ASIDE = ("idle", "busy"), ("drained", "maintenance")

Host = Mapping[str, Any]  # its address, its host key, and whether it is only a compute node
Answer = dict[str, Any]  # one of: faults, silent (why), unasked (why)


def _probe(name: str, host: Host, addresses: str) -> Answer:
    command = [code.RUN, probe.__name__]
    if name != socket.gethostname().partition(".")[0]:
        command = ssh.Remote(host["address"], [host["key"]], connect_seconds=15).command(command)
    done = capture(command, stdin=addresses, timeout=_ANSWER_SECONDS)
    why = ["it said nothing", *done.stderr.strip().splitlines()][-1]
    if done.status == ssh.UNREACHED and "Permission denied" in why:
        return {"unasked": "sshd there does not let in root from the controller"}
    if done.status == NOT_STARTED:
        return {"faults": [f"{code.RUN} is missing"]}
    try:
        return {"faults": list(map(str, json.loads(done.stdout.splitlines()[-1])["faults"]))}
    except (ValueError, LookupError, TypeError):
        return {"silent": why.replace(f" to host {host['address']}", " to")}


def ask(conditions: Mapping[str, str]) -> dict[str, Answer]:
    """`conditions` are the nodes'. One that Slurm already knows to be off, down or sick is left alone."""
    hosts = host_list.read()
    addresses = json.dumps([host["address"] for host in hosts.values()])
    for name, node in slurm_nodes.read().items():
        if name not in hosts and node.host_key:
            hosts[name] = {"address": node.address, "key": ssh.ed25519(node.host_key)[0], "only_computes": True}
    serving = [name for name, host in hosts.items() if host["key"] and not host["only_computes"]]
    nodes = [n for n, host in hosts.items() if host["only_computes"] and conditions.get(n) in _WORKING + _SET_ASIDE]
    random.shuffle(nodes)  # where time is too short for all, it is not always the same ones that are left out
    deadline = time.monotonic() + _BEGIN_SECONDS

    def one(name: str) -> Answer:
        if time.monotonic() > deadline:
            return {"unasked": f"{_BEGIN_SECONDS} s were too few for so many"}
        answer = _probe(name, hosts[name], addresses)
        excused = "silent" in answer and name not in serving and conditions[name] in _SET_ASIDE
        return {"faults": []} if excused else answer

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return dict(zip([*serving, *nodes], threads.map(one, [*serving, *nodes]), strict=True))
