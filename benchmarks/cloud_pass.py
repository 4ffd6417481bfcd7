"""Times the reconciler's pass over a large cluster. Slurm's answer and Nova are simulated, and our own code is real."""

import argparse
import json
import multiprocessing
import statistics
import tempfile
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlparse

from tigon.clouds.kinds import connect
from tigon.elastic import status
from tigon.elastic.ledger import Ledger
from tigon.elastic.model import Launch, Pool
from tigon.elastic.reconciler import Reconciler
from tigon.elastic.scheduler import Scheduler
from tigon.slurm.nodes import Node, parse

SHOWN = """NodeName={name} Arch=x86_64 CoresPerSocket=8
   CPUAlloc=8 CPUEfctv=8 CPUTot=8 CPULoad=7.93
   AvailableFeatures=rc
   ActiveFeatures=rc
   Gres=(null)
   NodeAddr={address} NodeHostName={name} Version=24.11.5
   OS=Linux 6.12.57+deb13-amd64 #1 SMP PREEMPT_DYNAMIC Debian 6.12.57-1 (2025-11-05)
   RealMemory=63924 AllocMem=63920 FreeMem=21804 Sockets=1 Boards=1
   State=ALLOCATED+CLOUD ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A
   Partitions=cloud,tigon-power-rc
   BootTime=2026-01-01T10:00:00 SlurmdStartTime=2026-01-01T10:00:20
   LastBusyTime=2026-01-01T10:00:20 ResumeAfterTime=None
   CfgTRES=cpu=8,mem=63924M,billing=8
   AllocTRES=cpu=8,mem=63920M
   CurrentWatts=0 AveWatts=0

"""


def row(number: int) -> dict[str, Any]:
    """With as much in it as Nova's."""
    name, identity, address = f"rc{number:05}", str(uuid.UUID(int=number)), f"10.44.{number // 250}.{number % 250 + 2}"
    links = [
        {"rel": kind, "href": f"http://cloud.example.org:8774/v2.1/servers/{identity}"} for kind in ("self", "bookmark")
    ]
    return {
        "id": identity,
        "name": name,
        "status": "ACTIVE",
        "tags": ["bench", "bench.node"],
        "metadata": {"tigon_node": name, "tigon_launch": name},
        "addresses": {"cluster": [{"version": 4, "addr": address, "OS-EXT-IPS:type": "fixed"}]},
        "flavor": {"vcpus": 8, "ram": 67260, "extra_specs": {f"hw:key{n}": "value" for n in range(6)}},
        "image": {"id": identity, "links": links[:1]},
        "links": links,
        **{f"OS-EXT:field{n}": "2026-01-01T10:00:00.000000" for n in range(24)},
    }


def nova(count: int, calls: Any) -> HTTPServer:
    pages = {}
    for first in range(0, count, 1000):
        rows = [row(number) for number in range(first, min(first + 1000, count))]
        more = [{"rel": "next"}] if len(rows) == 1000 else []
        pages[row(first - 1)["id"] if first else ""] = json.dumps({"servers": rows, "servers_links": more}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url, version = (
                urlparse(self.path),
                {"id": "v2.1", "status": "CURRENT", "version": "2.96", "min_version": "2.1"},
            )
            calls.value += 1
            if url.path.endswith("/servers/detail"):
                body = pages.get(parse_qs(url.query).get("marker", [""])[0], b'{"servers": []}')
            else:
                body = json.dumps({"version": version | {"links": [{"rel": "self", "href": url.path}]}}).encode()
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(body)

    return HTTPServer(("127.0.0.1", 0), Handler)


def measure(count: int, repeats: int) -> dict[str, float]:
    calls = multiprocessing.Value("i", 0)
    server, rows = nova(count, calls), [row(number) for number in range(count)]
    (process := multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)).start()
    shown = "".join(SHOWN.format(name=r["name"], address=r["addresses"]["cluster"][0]["addr"]) for r in rows)

    class Slurm(Scheduler):
        def nodes(self) -> dict[str, Node]:
            return parse(shown)

    credentials = {"auth_type": "none", "compute_endpoint_override": f"http://127.0.0.1:{server.server_port}/v2.1"}
    cloud = connect({"kind": "openstack", "owner": "bench", "credentials": credentials, "answer_seconds": 30})
    pool = Pool("rc", "sky", "large", "node", frozenset(), tuple(r["name"] for r in rows), 600, 30, 60)
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(Path(folder))
        with ledger.together():
            for each in rows:
                ledger.add(Launch(each["name"], each["name"], "rc", "sky", "large", 1, each["id"], joined=2), 0)
        reconciler = Reconciler(
            {"rc": pool}, {"sky": cloud}, Slurm(), ledger, Path(folder), str.format, time.time, print
        )
        times = []
        for _ in range(repeats + 1):  # the first finds the API's version
            began, calls.value = time.monotonic(), 0
            world, acted = reconciler.one_pass()
            status.save(Path(folder), world, ledger)
            times.append(time.monotonic() - began)
            assert len(world.servers["sky"]) == count and not acted  # noqa: PT018
    process.terminate()
    return {"nodes": count, "seconds": round(statistics.median(times[1:]), 3), "api_calls": calls.value}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[725, 7250])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(json.dumps([measure(count, options.repeats) for count in options.nodes], indent=2))


if __name__ == "__main__":
    main()
