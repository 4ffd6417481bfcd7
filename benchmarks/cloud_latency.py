"""Times, on the lab's cloud, a job's way from sbatch to a new node, and how soon a lack of capacity is acted on."""

import argparse
import json
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml
from lab_speed import run

from tigon.clouds.lab import LabCloud
from tigon.inventory import clouds, offline
from tigon.lab.stand_in import cloud_access

VARIABLES = {
    "cluster_name": "bench",
    "cluster_lab": {"only": True},
    "cluster_clouds": {"sky": {"kind": "lab", "host": {"cores_per_socket": 2, "memory": "4G"}}},
    "cluster_pools": {
        name: {"cloud": "sky", "flavour": "c1", "elastic": 1, "idle_time": "5s", "weight": weight}
        for name, weight in (("near", 1), ("far", 2))
    },
    "cluster_partitions": {"cloud": {"pools": ["near", "far"]}},
    "cluster_users": {f"user{number}": {"uid": 2000 + number} for number in range(20)},
}


class Bench:
    def __init__(self, folder: Path) -> None:
        source = offline.load([str(folder)])
        access = cloud_access(source, "sky")
        assert access
        self.cloud, self.config = (
            LabCloud(clouds.settings(source.cluster, "sky", access)),
            folder / ".tigon/_lab/ssh_config",
        )

    def on(self, user: str, command: str) -> str:
        ssh = ["ssh", "-F", str(self.config), "-oControlMaster=auto", f"{user}@mgmt", command]
        return subprocess.run(ssh, check=True, capture_output=True, text=True).stdout

    @staticmethod
    def until(condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + 300
        while not condition():
            if time.monotonic() > deadline:
                raise SystemExit("The cluster did not get there in five minutes.")
            time.sleep(1)

    def job(self) -> tuple[float, float, float, list[float]]:
        """When it was submitted, its user data began and its script began, and when each server was asked for."""
        self.until(lambda: self.on("root", "sinfo -h -o %t") == "idle~\n")
        time.sleep(random.uniform(3, 6))  # anywhere in Slurm's cycles and ours
        earlier = len(self.cloud.call("GET", "/truth")["calls"])
        script = "date +%s.%N; systemctl show --timestamp=us+utc -P ExecMainStartTimestamp user-data | date -f - +%s.%N"
        # The loop waits inside the lab, since each login would take the node's CPU.
        wait = "until [ $(cat out 2>/dev/null | wc -l) = 2 ]; do sleep 1; done; cat out"
        shown = self.on("user0", f"rm -f out; date +%s.%N; sbatch -Q -o out --wrap '{script}'; {wait}")
        submitted, began, booted = map(float, re.findall(r"\d+\.\d+", shown))
        calls = self.cloud.call("GET", "/truth")["calls"][earlier:]
        return submitted, booted, began, [call["at"] for call in calls if call["call"] == "create"]

    def start(self) -> dict[str, float]:
        submitted, booted, began, (asked,) = self.job()
        return {
            "sbatch to the request": asked - submitted,
            "the cloud's boot": booted - asked,
            "user data to the job": began - booted,
            "own share": asked - submitted + began - booted,
        }

    def refusal(self) -> dict[str, float]:
        self.cloud.call("PUT", "/faults", {"room": {"near": 0}})
        _, _, _, (refused, elsewhere) = self.job()
        self.cloud.call("PUT", "/faults", {})
        requeues = self.on("root", "journalctl -u slurmctld -o short-unix -g 'requeue job'")
        self.on("root", "tigon-cloud resume near")
        requeued = float(re.findall(r"^(\d+\.\d+) ", requeues, re.MULTILINE)[-1])
        return {"no capacity to the requeue": requeued - refused, "no capacity to the next pool": elsewhere - refused}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hosts.yml").write_text(
            yaml.safe_dump({"all": {"vars": VARIABLES}, "controller": {"hosts": {"mgmt": None}}})
        )
        try:
            run("tigon", "lab", "up", "-i", folder)
            run("ansible", "playbook", "-i", folder, "site.yml")
            bench = Bench(folder)
            rounds = [bench.start() | bench.refusal() for _ in range(repeats)]
        finally:
            run("tigon", "lab", "down", "-i", folder)
    seconds = {key: [each[key] for each in rounds] for key in rounds[0]}
    print(
        json.dumps(
            {key: {"median": round(statistics.median(s), 2), "most": round(max(s), 2)} for key, s in seconds.items()},
            indent=2,
        )
    )


if __name__ == "__main__":
    main()
