"""Times the start of virtual clusters of several sizes. Run `molecule converge -s virtual_cluster` first."""

import argparse
import json
import statistics
import time
from pathlib import Path

from vm_jobs import Bench

INVENTORY = Path(__file__).parent.parent / "molecule/virtual_cluster/inventory"


def start(bench: Bench, vms: int) -> float:
    """Seconds from the command until it says that the cluster is ready."""
    began = time.monotonic()
    made = bench.on("researcher", f"tigon vm cluster create --json --wait --nodes {vms} --service mpi", host="login1")
    seconds = time.monotonic() - began
    ending = f'tigon vm cluster delete {json.loads(made)["job"]}; while [ -n "$(squeue -h)" ]; do sleep 1; done'
    bench.on("researcher", ending, host="login1")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, bench, sizes = parser.parse_args().repeats, Bench(INVENTORY), (1, 2, 4)
    start(bench, max(sizes))  # each hypervisor boots its template
    rounds = [{vms: start(bench, vms) for vms in sizes} for _ in range(repeats)]
    medians = {vms: statistics.median(each[vms] for each in rounds) for vms in sizes}
    results = {vms: {"start_s": round(s, 1), "against_one": round(s / medians[1], 2)} for vms, s in medians.items()}
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
