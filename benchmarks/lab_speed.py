"""Times a first build, an unchanged re-run and adding a node, on lab hosts. Figures compare only within one run."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import yaml

PROJECT = Path(__file__).resolve().parent.parent


def run(*arguments: str | Path) -> float:
    begun = time.monotonic()
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=PROJECT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-5000:] + done.stderr)
    return time.monotonic() - begun


def write_inventory(folder: Path, nodes: int) -> None:
    variables = {
        "cluster_name": "bench",
        "cluster_lab": {"only": True},
        "cluster_networks": {"management": "10.213.0.0/16"},
        "cluster_pools": {"cpu": {"hardware": {"cores_per_socket": 2, "memory": "2G"}}},
        "cluster_partitions": {"batch": {"pools": ["cpu"]}},
        "cluster_users": {"researcher": {"uid": 2001}},
    }
    groups = {
        "all": {"vars": variables},
        "controller": {"hosts": {"mgmt": None}},
        "cpu": {"hosts": {f"n[1:{nodes}]": None}},
    }
    (folder / "hosts.yml").write_text(yaml.safe_dump(groups))


def measure(folder: Path, nodes: int, options: argparse.Namespace) -> dict[str, float]:
    def play(playbook: str | Path, count: int = nodes) -> float:
        write_inventory(folder, count)
        return run("ansible", "playbook", "-i", folder, playbook)

    def median(once: Callable[[], float]) -> float:
        return statistics.median(once() for _ in range(options.repeats))

    def grow() -> float:
        seconds = play("playbooks/resize.yml", nodes + 1)
        play("playbooks/resize.yml")
        return seconds

    write_inventory(folder, nodes + 1)
    run("tigon", "lab", "up", "-i", folder)
    times = {"first build": play("site.yml")}
    times |= {"unchanged re-run": play("site.yml"), "add a node": median(grow)}
    if options.other and nodes == max(options.nodes):
        if options.before_other:
            play(options.before_other.resolve(), nodes + 1)
        other = options.other.resolve()
        times |= {"other: first build": play(other), "other: unchanged re-run": play(other)}
        times |= {"other: add a node": play(other, nodes + 1)}
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[8, 32])
    parser.add_argument("--repeats", type=int, default=3, help="of adding a node, whose median is taken")
    parser.add_argument("--other", type=Path, help="a playbook to time on the largest lab: groups controller and cpu")
    parser.add_argument("--before-other", type=Path, help="a playbook that readies the hosts for it, and is not timed")
    parser.add_argument("--json", action="store_true")
    options, seconds = parser.parse_args(), {}
    for nodes in options.nodes:
        with tempfile.TemporaryDirectory() as folder:
            try:
                seconds[nodes] = measure(Path(folder), nodes, options)
            finally:
                run("tigon", "lab", "down", "-i", folder)
        print(nodes, "nodes:", ", ".join(f"{name} {s:.1f} s" for name, s in seconds[nodes].items()), file=sys.stderr)
    small, large = seconds[min(seconds)], seconds[max(seconds)]
    ratios = {f"add a node, {max(seconds)} to {min(seconds)} nodes": large["add a node"] / small["add a node"]}
    for name in ("unchanged re-run", "add a node") if options.other else ():
        ratios[f"{name}, to the other's"] = large[name] / large[f"other: {name}"]
    if options.json:
        print(json.dumps({"seconds": seconds, "ratios": ratios}, indent=2))
    else:
        print(*(f"{name}: {ratio:.2f}" for name, ratio in ratios.items()), sep="\n")


if __name__ == "__main__":
    main()
