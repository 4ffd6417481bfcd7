"""Stands in for srun, so that a job script that uses it runs unchanged. The tasks all run in this VM."""

import os
import signal
import subprocess
import sys

_WITH_VALUE = {"-n": "ntasks", "-c": "cpus-per-task", "-N": "nodes", "-J": "job-name", "-t": "time"}
_IGNORED_VALUES = {"nodes", "job-name", "time", "mem", "mem-per-cpu", "cpu-bind", "mem-bind", "hint", "distribution"}
_IGNORED_FLAGS = {"--exclusive", "--exact", "--overlap", "--unbuffered", "-u", "--quiet", "-Q", "--kill-on-bad-exit"}


def parse(words: list[str]) -> tuple[dict[str, str], list[str]]:
    options, words = {}, list(words)
    while words and words[0].startswith("-"):
        word = words.pop(0)
        if word == "--":
            break
        if word.partition("=")[0] in _IGNORED_FLAGS:
            continue
        name, _, value = word[2:].partition("=") if word.startswith("--") else (_WITH_VALUE.get(word[:2]), "", word[2:])
        if name not in {"ntasks", "cpus-per-task", *_IGNORED_VALUES} or not (value or words):
            sys.exit(f"srun: {word} cannot be used inside a VM, where srun only starts copies of a program")
        options[name] = value or words.pop(0)
    return options, words


def main(words: list[str]) -> int:
    options, command = parse(words)
    count = options.get("ntasks") or os.environ.get("SLURM_NTASKS") or "1"
    if not command or not count.isdigit() or not int(count):
        sys.exit("srun: give a command, and a number of tasks from 1 up")
    shared = dict(os.environ, SLURM_NTASKS=count, SLURM_NPROCS=count, SLURM_NODEID="0")
    if "cpus-per-task" in options:
        shared["SLURM_CPUS_PER_TASK"] = options["cpus-per-task"]
    try:
        tasks = [
            subprocess.Popen(
                command,
                env=dict(shared, SLURM_PROCID=str(rank), SLURM_LOCALID=str(rank)),
                stdin=subprocess.DEVNULL if rank else None,
            )
            for rank in range(int(count))
        ]
    except OSError as error:
        print(f"srun: {command[0]}: {error.strerror}", file=sys.stderr)
        return 2

    def pass_on(number: int, _: object) -> None:
        for task in tasks:
            task.send_signal(number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, pass_on)
    statuses = [task.wait() for task in tasks]
    return max(status if status >= 0 else 128 - status for status in statuses)
