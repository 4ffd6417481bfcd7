#!/usr/bin/python3 -I
"""qstat [-a] [-i] [-r] [-t] [-u USER,...] [JOB...]: lists jobs as Torque does.

With any other option, Slurm's own qstat answers.
"""

import getopt
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_SLURMS_OWN = "/usr/bin/qstat"
_UNKNOWN_JOB = 153  # Torque's status
_ID = re.compile(r"([0-9]+)(?:\[([0-9]*)\]|_([0-9]+))?(?:\..*)?")
_STATES = {"PD": "Q", "CF": "R", "R": "R", "CG": "E", "S": "S", "ST": "S", "RQ": "Q", "RH": "H", "RF": "Q", "SE": "H"}
_BRIEF = {"Job id": 19, "Name": 16, "Username": 15, "Time Use": 8, "S": 1, "Queue": 15}
_WIDE = {"Job id": 20, "Username": 8, "Queue": 8, "Name": 20, "SessID": 6, "NDS": 5, "TSK": 5, "Memory": 6}
_WIDE |= {"Req'd Time": 10, "S": 1, "Elap Time": 9}


class Job(NamedTuple):
    id: str  # its own number, which for a task is not its array's
    array: str
    task: str
    user: str
    used: str
    limit: str
    state: str
    queue: str
    nodes: str
    cpus: str
    memory: str
    reason: str
    name: str

    @property
    def letter(self) -> str:
        held = self.state == "PD" and self.reason.startswith(("JobHeld", "Dependency"))
        return "H" if held else _STATES.get(self.state, "C")

    def is_named(self, number: str, task: str | None) -> bool:
        return (self.array, self.task) == (number, task) if task else number in (self.id, self.array)


def jobs() -> list[Job]:
    command = ["/usr/bin/squeue", "--all", "--array", "--noheader", "--states=all", "--sort=i"]
    command.append("--format=%A|%F|%K|%u|%M|%l|%t|%P|%D|%C|%m|%r|%j")
    usual = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    done = subprocess.run(command, env=usual, stdout=subprocess.PIPE)
    if done.returncode:
        sys.exit(done.returncode)
    rows = (line.split("|", len(Job._fields) - 1) for line in done.stdout.decode(errors="replace").splitlines())
    return [Job(*row) for row in rows if len(row) == len(Job._fields)]


def seconds(shown: str) -> int:
    parts = reversed(re.findall(r"[0-9]+", shown))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))


def clock(total: int) -> str:
    return f"{total // 3600:02}:{total // 60 % 60:02}:{total % 60:02}"


def cells(shown_as: str, members: list[Job]) -> dict[str, str]:
    """An array is in the state of its liveliest task, and has used the time of all."""
    job, used = members[0], clock(sum(seconds(each.used) for each in members))
    return {
        "Job id": shown_as,
        "Name": job.name,
        "Username": job.user,
        "Queue": job.queue,
        "S": min((each.letter for each in members), key="RESQHC".index),
        "Time Use": used,
        "Elap Time": used,
        "Req'd Time": clock(limit) if (limit := seconds(job.limit)) else "--",
        "SessID": "--",
        "NDS": job.nodes,
        "TSK": job.cpus,
        "Memory": job.memory,
    }


def table(rows: Mapping[str, list[Job]], columns: Mapping[str, int]) -> Iterator[str]:
    head = [{name: name for name in columns}, {name: "-" * width for name, width in columns.items()}]
    for row in [*head, *(cells(*each) for each in rows.items())]:
        row["Name"] = row["Name"][: columns["Name"]]
        yield " ".join(row[name].ljust(width) for name, width in columns.items()).rstrip()


def main(words: list[str]) -> int:
    try:
        given, asked = getopt.gnu_getopt(words, "airtu:")
    except getopt.GetoptError:
        os.execv(_SLURMS_OWN, [_SLURMS_OWN, *words])
    options, known, status = dict(given), jobs(), 0
    chosen = [] if asked else [(job, False) for job in known]
    for word in asked:
        number, task = (found[1], found[2] or found[3]) if (found := _ID.fullmatch(word)) else ("", None)
        matching = [job for job in known if job.is_named(number, task)]
        chosen += [(job, bool(task) or job.array != number) for job in matching]
        if not matching:
            print(f"qstat: Unknown Job Id {word}", file=sys.stderr)
            status = _UNKNOWN_JOB
    states = "RES" if "-r" in options else "QH" if "-i" in options else "RESQHC"
    rows: dict[str, list[Job]] = {}
    for job, alone in chosen:
        if job.letter in states and job.user in options.get("-u", job.user).split(","):
            task = job.task if alone or "-t" in options else ""
            rows.setdefault(f"{job.array}[{task}]" if job.task.isdecimal() else job.id, []).append(job)
    if rows:
        print("\n".join(table(rows, _WIDE if options.keys() - {"-t"} else _BRIEF)))
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
