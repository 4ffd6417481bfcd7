"""Times many short jobs on one hypervisor: as instant clones, as full copies booted cold, in Singularity, and bare."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import yaml
from lab_speed import run

VARIABLES = {
    "cluster_name": "bench",
    "cluster_lab": {"only": True},
    "cluster_pools": {
        "hv": {
            "hardware": {"cores_per_socket": 2, "memory": "4G", "real_memory": "2G"},
            "hypervisor": True,
            "vm": {"emulation": True},
        }
    },
    "cluster_partitions": {"batch": {"pools": ["hv"]}},
    "cluster_users": {"user": {"uid": 2001}},
    # Or Slurm would start jobs only every three seconds.
    "cluster_slurm": {"SchedulerParameters": "batch_sched_delay=0,sched_min_interval=100000"},
}

# The first file's time is the host's, so no guest's clock is relied on.
WORK = """: >runs/$SLURM_JOB_ID.began
cat input >runs/$SLURM_JOB_ID.copy
if [ -e /bin/bash ]; then bash -c 'cat </dev/tcp/mgmt/8000'; else nc mgmt 8000; fi >runs/$SLURM_JOB_ID.banner
"""

# Tigon itself never copies an image for a job, so the baseline puts that in.
FULL_COPY = """#!/usr/bin/python3 -I
import os, subprocess, sys
sys.path.append("/usr/local/lib/tigon/current")
from tigon.vm import command, launch
shared = launch.base_layer
def copied(order, node):
    layer = shared(order, node)
    subprocess.run(["cp", "--reflink=never", layer.path, order.folder / "copy"], check=True)
    return layer._replace(path=str(order.folder / "copy"))
launch.base_layer = copied
sys.exit(command.main(["exec", "--cold", "debian13", "sh", "work"]))
"""

SCRIPTS = {
    "instant clone": f"#!/bin/sh\n#SBATCH --vm-image=debian13\n{WORK}",
    "full copy": FULL_COPY,
    "singularity": "#!/bin/bash -l\nmodule load Singularity\nexec singularity exec box.sif sh work\n",
    "bare metal": f"#!/bin/sh\n{WORK}",
}

GREETER = """import socket
server = socket.create_server(("", 8000))
while True:
    with server.accept()[0] as connection:
        connection.sendall(b"hello")
"""

SET_UP = """set -e; module load Singularity; head -c 1M /dev/urandom >input
mkdir -p box/bin; cp /usr/bin/busybox box/bin; for tool in sh cat nc; do ln -s busybox box/bin/$tool; done
singularity -q build box.sif box; srun --vm-image=debian13 true
"""


class Bench:
    def __init__(self, folder: Path) -> None:
        self.config = folder / ".tigon/_lab/ssh_config"

    def on(self, user: str, command: str, stdin: str = "", host: str = "mgmt") -> str:
        ssh = ["ssh", "-F", str(self.config), f"{user}@{host}", command]
        done = subprocess.run(ssh, input=stdin, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def _logged(self, words: str) -> dict[str, float]:
        """When the controller logged them of each job."""
        log = self.on("root", "journalctl -u slurmctld -o short-unix")
        return {job: float(at) for at, job in re.findall(rf"^([\d.]+) .*{words}", log, re.MULTILINE)}

    def stream(self, script: str, count: int) -> dict[str, float]:
        """All the jobs wait in the queue, and are then let go together."""
        self.on("user", "rm -rf runs; mkdir runs; cat >job", script)
        jobs = self.on("user", f"for n in $(seq {count}); do sbatch --parsable -H -o runs/%j.out job; done").split()
        self.on("user", f'scontrol release {",".join(jobs)}; while [ -n "$(squeue -h)" ]; do sleep 2; done')
        self.on(
            "user",
            f"for job in {' '.join(jobs)}; do cmp input runs/$job.copy && grep -q hello runs/$job.banner || exit; done",
        )
        began = dict(line.split() for line in self.on("user", "cd runs; stat -c '%n %.3Y' *.began").splitlines())
        started = self._logged(r"(?:Allocate|_start_job: Started) JobId=(\d+)")
        ended = self._logged(r"_job_complete: JobId=(\d+) done")
        waits = [float(began[f"{job}.began"]) - started[job] for job in jobs]
        span = max(ended[job] for job in jobs) - min(started[job] for job in jobs)
        print(f"{count} jobs took {span:.0f} s.", file=sys.stderr)
        return {
            "jobs": count,
            "start_s": statistics.median(waits),
            "longest_s": max(waits),
            "jobs_per_minute": 60 * count / span,
        }

    def private_mib(self) -> int:
        """Of a clone that has done the same work."""
        script = f"{SCRIPTS['instant clone']}: >done; until [ -e go ]; do sleep 1; done\n"
        wait = "sbatch -Q -o /dev/null; until [ -e done ]; do sleep 1; done; tigon vm list --json; touch go"
        return int(json.loads(self.on("user", wait, script))[0]["private_mib"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=60)
    parser.add_argument("--cold-jobs", type=int, default=6, help="each takes a minute without KVM")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        hosts = {"all": {"vars": VARIABLES}, "controller": {"hosts": {"mgmt": None}}, "hv": {"hosts": {"hv1": None}}}
        (folder / "hosts.yml").write_text(yaml.safe_dump(hosts))
        try:
            run("tigon", "lab", "up", "-i", folder)
            run("ansible", "playbook", "-i", folder, "site.yml")
            bench = Bench(folder)
            bench.on("root", "cat >/run/greeter.py; systemd-run --quiet python3 /run/greeter.py", GREETER)
            bench.on("user", "cat >work", WORK)
            bench.on("user", "bash -l", SET_UP)
            results: dict[str, Any] = {
                kind: bench.stream(script, given.cold_jobs if kind == "full copy" else given.jobs)
                for kind, script in SCRIPTS.items()
            }
            results["instant clone"]["private_mib"] = bench.private_mib()
        finally:
            run("tigon", "lab", "down", "-i", folder)
    clone, full = results["instant clone"], results["full copy"]
    results["clone against full copy"] = {
        "start": full["start_s"] / clone["start_s"],
        "throughput": clone["jobs_per_minute"] / full["jobs_per_minute"],
    }
    print(json.dumps({kind: {k: round(v, 2) for k, v in each.items()} for kind, each in results.items()}, indent=2))


if __name__ == "__main__":
    main()
