#!/usr/bin/python3 -I
"""qdel [-t RANGE] JOB... | all: cancels jobs. 12 or 12[] is a whole array, and 12[3] one of its tasks."""

import getopt
import os
import re
import subprocess
import sys


def main(words: list[str]) -> int:
    try:
        options, jobs = getopt.gnu_getopt(words, "t:", ["help"])
    except getopt.GetoptError as error:
        print(f"qdel: {error}", file=sys.stderr)
        return 2
    if not jobs:
        print(__doc__, file=sys.stderr)
        return 0 if "--help" in dict(options) else 2
    arguments = []
    for job in jobs:
        if jobs == ["all"] and not options:
            arguments.append(f"--user={os.getuid()}")
        elif found := re.fullmatch(r"([0-9]+)(?:\[([0-9]*)\]|_([0-9]+))?(?:\..*)?", job):
            tasks = found[2] or found[3] or dict(options).get("-t")
            arguments.append(f"{found[1]}_[{tasks}]" if tasks else found[1])
        else:
            print(f"qdel: {job} is not a job's id", file=sys.stderr)
            return 2
    return subprocess.run(["/usr/bin/scancel", *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
