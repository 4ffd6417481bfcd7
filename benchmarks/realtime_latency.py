"""Times a real-time job's way from sbatch to its script on a full lab, when cancelling and when pausing."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

import yaml
from lab_speed import run

NODES = 4
# One whole round runs inside the lab, since each login would take the nodes' CPU.
ROUND = f"""set -e; rm -f out busy-*
await() {{ for _ in $(seq 3000); do eval "$1" && return; sleep 0.1; done; echo "never: $1" >&2; exit 1; }}
for n in $(seq {NODES}); do sbatch -Q -o /dev/null -c2 --wrap "touch busy-$n; sleep 1000"; done
await '[ $(ls | grep -c busy-) = {NODES} ]'
sbatch -Q -o /dev/null -c2 --wrap true
sleep $((3 + RANDOM % 3)).$((RANDOM % 10))
sinfo -h -p batch -o %C
date +%s.%N
sbatch -Q -p realtime -N2 -o out --wrap 'date +%s.%N'
await '[ -s out ]'; cat out
await '[ -z "$(squeue -h -p realtime)$(squeue -h -t suspended)" ]'
scancel --me; await '[ -z "$(squeue -h)$(scontrol show reservations | grep tigon)" ]'
"""


def inventory(policy: str) -> str:
    variables = {
        "cluster_name": "bench",
        "cluster_lab": {"only": True},
        "cluster_pools": {"cpu": {"hardware": {"cores_per_socket": 2, "memory": "4G"}}},
        "cluster_partitions": {"batch": {"pools": ["cpu"]}},
        "cluster_users": {"beamline": {"uid": 2001}},
        "cluster_realtime": {"policy": policy, "users": ["beamline"], "memory": "1G"},
    }
    groups = {"controller": {"hosts": {"mgmt": None}}, "cpu": {"hosts": {f"n[1:{NODES}]": None}}}
    return yaml.safe_dump({"all": {"vars": variables}, **groups})


def one_round(folder: Path) -> float:
    ssh = ["ssh", "-F", str(folder / ".tigon/_lab/ssh_config"), "beamline@mgmt", "bash"]
    shown = subprocess.run(ssh, input=ROUND, check=True, stdout=subprocess.PIPE, text=True).stdout
    cpus, submitted, began = shown.split()
    if cpus != f"{2 * NODES}/0/0/{2 * NODES}":
        raise SystemExit(f"The lab was not full: {cpus} CPUs were allocated/idle/other/in all.")
    return float(began) - float(submitted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    repeats, seconds = parser.parse_args().repeats, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            for policy in ("cancel", "pause"):
                (folder / "hosts.yml").write_text(inventory(policy))
                run("tigon", "lab", "up", "-i", folder)
                run("ansible", "playbook", "-i", folder, "site.yml")
                seconds[policy] = [one_round(folder) for _ in range(repeats)]
        finally:
            run("tigon", "lab", "down", "-i", folder)
    print(json.dumps({k: {"median": statistics.median(s), "most": max(s)} for k, s in seconds.items()}, indent=2))


if __name__ == "__main__":
    main()
