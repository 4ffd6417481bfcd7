"""Times the start of virtual clusters of several sizes. On the lab that `pytest molecule/virtual_cluster` leaves."""

import argparse
import json
import statistics
import time
from pathlib import Path

from vm_jobs import Bench

INVENTORY = Path(__file__).parent.parent / "molecule/inventory"


def start(bench: Bench, vms: int, clusters: int = 1) -> float:
    """Seconds from the commands, which are given at once, until the last says that its cluster is ready."""
    command = f"tigon vm cluster create --json --wait --nodes {vms} --service mpi"
    began = time.monotonic()
    made = bench.on("researcher", f"seq {clusters} | xargs -P0 -I@ {command}", host="login1")
    seconds = time.monotonic() - began
    ending = "".join(f"tigon vm cluster delete {json.loads(line)['job']}; " for line in made.splitlines())
    bench.on("researcher", ending + 'while [ -n "$(squeue -h)" ]; do sleep 1; done', host="login1")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats, bench, sizes = parser.parse_args().repeats, Bench(INVENTORY), (1, 2, 4)
    start(bench, max(sizes))  # each hypervisor boots its template
    # As many lone VMs take the same turns on this machine's cores, and do not wait for one another.
    cases = sorted({case for vms in sizes for case in ((vms, 1), (1, vms))})
    rounds = [{case: start(bench, *case) for case in cases} for _ in range(repeats)]
    medians = {case: statistics.median(each[case] for each in rounds) for case in cases}
    results = {
        vms: {
            "start_s": round(medians[vms, 1], 1),
            "against_one": round(medians[vms, 1] / medians[1, 1], 2),
            "against_as_many_lone": round(medians[vms, 1] / medians[1, vms], 2),
        }
        for vms in sizes
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
