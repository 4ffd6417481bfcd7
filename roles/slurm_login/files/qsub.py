#!/usr/bin/python3 -I
"""qsub [OPTION...] [SCRIPT]: submits a Torque script to Slurm, and prints the job's number.

-a TIME  -A ACCOUNT  -d FOLDER  -e FILE  -F ARGUMENTS  -h  -I  -j oe|eo|n  -l RESOURCES  -m abe  -M ADDRESS  -N NAME
-o FILE  -p PRIORITY  -q QUEUE  -r y|n  -S SHELL  -t RANGE  -v NAME=VALUE,...  -V  -W depend=...|block=true  -z

An option on the command line takes precedence over a #PBS line. With no script, it reads standard input.
"""

import contextlib
import getopt
import math
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

Options = list[tuple[str, str]]

_LETTERS = "a:A:c:C:d:e:F:hIj:J:k:l:m:M:nN:o:p:q:r:S:t:u:v:Vw:W:z"
_SLURMS_OWN = "/usr/bin/qsub"  # it has interactive jobs, and Grid Engine's options
_GRID_ENGINE = {"-b", "-cwd", "-P", "-pe", "-wd", "--sbatchline", "-sbatchline", "--man"}
_PLAIN = {"-A": "account", "-M": "mail-user", "-N": "job-name", "-t": "array", "-J": "array"}
_COUNTS = {"procs": "ntasks", "ncpus": "mincpus", "gpus": "gpus-per-node", "naccelerators": "gpus-per-node"}
_COUNTS |= {"mppwidth": "ntasks", "mppnppn": "ntasks-per-node", "mppdepth": "cpus-per-task", "nice": "nice"}
_WORDS = {"proc": "constraint", "feature": "constraint", "host": "nodelist", "mppnodes": "nodelist", "qos": "qos"}
_SIZES = {"mem": "mem", "h_vmem": "mem", "pmem": "mem-per-cpu", "file": "tmp"}
_TIMES = ("walltime", "h_rt", "cput", "pcput")  # the first that is given is the job's limit


class BadInput(Exception):
    pass


def warn(words: str) -> None:
    print(f"qsub: {words}", file=sys.stderr)


def directives(script: str, prefix: str) -> Options:
    """As in Torque, they end at the first command."""
    found, lines = Options(), enumerate(script.splitlines() if prefix else [], 1)
    for number, line in lines:
        if line.split()[:1] == [prefix]:
            try:
                words = shlex.split(re.sub(r"\s#[^'\"]*$", "", line.lstrip().removeprefix(prefix)))
                options, rest = getopt.getopt(words, _LETTERS)
            except (ValueError, getopt.GetoptError) as error:
                raise BadInput(f"line {number}: {error}") from None
            if rest:
                raise BadInput(f"line {number}: {rest[0]} is not an option")
            found += options
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    if late := next((number for number, line in lines if line.split()[:1] == [prefix]), None):
        warn(f"line {late} is not read as a directive, since it comes after a command")
    return found


def count(name: str, value: str) -> int:
    if not re.fullmatch(r"-?[0-9]+", value):
        raise BadInput(f"{name}={value} is not a number")
    return int(value)


def minutes(name: str, value: str) -> int:
    """A bare number is seconds, where Slurm would take it for minutes."""
    if not re.fullmatch(r"[0-9]+(:[0-9]+){0,3}", value):
        raise BadInput(f"{name}={value} is not a time like 01:30:00")
    parts = zip(reversed(value.split(":")), (1, 60, 3600, 86400), strict=False)
    return math.ceil(sum(int(part) * seconds for part, seconds in parts) / 60)


def size(name: str, value: str) -> str:
    if not (found := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)([kmgt]?)([bw]?)", value.lower())):
        raise BadInput(f"{name}={value} is not a size like 4gb")
    if not found[2] and not found[3]:
        raise BadInput(f"{name}={value} needs a unit, as in {value}mb")
    unit = 1024 ** " kmgt".index(found[2] or " ") * (8 if found[3] == "w" else 1)
    return f"{math.ceil(float(found[1]) * unit / 2**20)}M"


def nodes(value: str) -> dict[str, object]:
    """From 2:ppn=4:gpus=1:FEATURE, or from several of those with + between. A node's name may stand for the number."""
    total, names, features, gpus, widths = 0, [], [], 0, []
    for first, *properties in (part.split(":") for part in value.split("+")):
        many = int(first) if first.isdecimal() else 1
        names += [] if first.isdecimal() else [first]
        pairs = dict(each.split("=", 1) for each in properties if "=" in each)
        if unknown := pairs.keys() - {"ppn", "gpus"}:
            raise BadInput(f"nodes={value}: {min(unknown)} is not known")
        features += [each for each in properties if "=" not in each]
        total, gpus = total + many, max(gpus, count("gpus", pairs.get("gpus", "0")))
        widths.append((many, count("ppn", pairs.get("ppn", "1"))))
    wanted: dict[str, object] = {"nodes": total, "ntasks": sum(many * width for many, width in widths)}
    if len({width for _, width in widths}) == 1:
        wanted["ntasks-per-node"] = widths[0][1]
    others = {"nodelist": ",".join(names), "constraint": "&".join(dict.fromkeys(features)), "gpus-per-node": gpus}
    return wanted | {name: each for name, each in others.items() if each}


def chunks(value: str) -> dict[str, object]:
    """PBS Pro's select=2:ncpus=8:mpiprocs=4:mem=16gb. Each chunk gets a node."""
    first, *rest = value.split(":")
    asked = dict(each.partition("=")[::2] for each in rest)
    if "+" in value or asked.keys() - {"ncpus", "mpiprocs", "ompthreads", "mem", "ngpus"}:
        raise BadInput(f"select={value}: give one kind of chunk, with ncpus, mpiprocs, mem or ngpus")
    tasks = max(count("mpiprocs", asked.get("mpiprocs", "1")), 1)
    wanted: dict[str, object] = {"nodes": count("select", first), "ntasks-per-node": tasks}
    wanted["cpus-per-task"] = math.ceil(count("ncpus", asked.get("ncpus", str(tasks))) / tasks)
    wanted |= {"mem": size("mem", asked["mem"])} if "mem" in asked else {}
    return wanted | ({"gpus-per-node": count("ngpus", asked["ngpus"])} if "ngpus" in asked else {})


def resources(lists: Iterable[str]) -> dict[str, object]:
    asked = dict(item.strip().partition("=")[::2] for each in lists for item in each.split(",") if item.strip())
    wanted: dict[str, object] = {}
    for name, value in asked.items():
        if name in ("nodes", "select"):
            wanted |= nodes(value) if name == "nodes" else chunks(value)
        elif name in _COUNTS:
            wanted[_COUNTS[name]] = count(name, value)
        elif name in _SIZES:
            wanted[_SIZES[name]] = size(name, value)
        elif name in _WORDS:
            wanted[_WORDS[name]] = value
        elif name not in _TIMES:
            warn(f"the resource {name} has no effect here")
    if "mem" in wanted:
        wanted.pop("mem-per-cpu", None)  # Slurm takes only one
    if limit := next((name for name in _TIMES if name in asked), None):
        wanted["time"] = minutes(limit, asked[limit])
    return wanted


def attributes(lists: Iterable[str], environment: dict[str, str]) -> dict[str, object]:
    wanted: dict[str, object] = {}
    for name, _, value in (item.partition("=") for each in lists for item in re.split(r",(?=\w+=)", each)):
        if name == "depend":
            value = re.sub(r"\[\]|\.[^:,]*|(start)?array", "", value)  # to Slurm, an array is a job like another
            wanted["dependency"] = re.sub(r"\[([0-9]+)\]", r"_\1", value)
        elif name == "group_list":
            wanted["account"] = value
        elif name == "umask":
            environment["SLURM_UMASK"] = value
        elif name == "block":
            wanted |= {"wait": None} if value.lower() == "true" else {}
        else:
            warn(f"the attribute {name} has no effect here")
    return wanted


def variables(lists: Iterable[str]) -> Iterator[tuple[str, str]]:
    """They go into sbatch's environment, and so into no command line that Slurm records."""
    for each in lists:
        # A name with no value is there already. A value may have commas inside quotes.
        for name, *values in re.findall(r"""([^=,\s]+)=(?:"([^"]*)"|'([^']*)'|([^,]*))""", each):
            yield name, "".join(values)


def begin(value: str) -> str:
    """From Torque's [[[[CC]YY]MM]DD]hhmm[.SS]. Any other form is Slurm's to read."""
    if not (found := re.fullmatch(r"((?:[0-9]{2}){0,4})([0-9]{2})([0-9]{2})(?:\.([0-9]{2}))?", value)):
        return value
    clock, given = f"{found[2]}:{found[3]}:{found[4] or '00'}", found[1]
    if not given:
        return clock
    today = time.strftime("%Y%m%d")
    date = today[: 8 - len(given)] + given
    year, month = int(date[:4]), int(date[4:6])
    if date < today and len(given) <= 4:  # the next such day
        year, month = (year + month // 12, month % 12 + 1) if len(given) == 2 else (year + 1, month)
    return f"{year}-{month:02}-{date[6:]}T{clock}"


def output(path: str | None, letter: str) -> str:
    """job_submit.lua gives each task of an array its own file."""
    usual = f"%x.{letter}%A"
    if not path:
        return usual
    path = re.sub(r"^~(?=/)", "$HOME", re.sub(r"^[\w.-]+:(?=[/~$])", "", path))
    known = {"PBS_JOBNAME": "%x", "PBS_O_WORKDIR": str(Path.cwd()), "HOME": str(Path.home()), "USER": "%u"}
    path = re.sub(r"\$\{?(\w+)\}?", lambda found: known.get(found[1], found[0]), path)
    return str(Path.cwd() / path / (usual if path.endswith("/") or Path(path).is_dir() else ""))


def translate(options: Options, environment: dict[str, str]) -> list[str]:
    """sbatch's options. It adds to `environment` what the job is to have."""
    last = dict(options)

    def every(letter: str) -> list[str]:
        return [value for name, value in options if name == letter]

    environment.update(variables(every("-v")))
    wanted: dict[str, object] = {"parsable": None, "ignore-pbs": None, "export": "ALL"}
    wanted |= {_PLAIN[name]: value for name, value in options if name in _PLAIN}
    wanted |= resources(every("-l")) | attributes(every("-W"), environment) | _files(last) | _switches(last)
    if folder := last.get("-d") or last.get("-w"):
        wanted["chdir"] = folder
    if queue := last.get("-q", "").partition("@")[0]:
        wanted["partition"] = queue
    if "-a" in last:
        wanted["begin"] = begin(last["-a"])
    if "-m" in last:
        kinds = {"a": "FAIL", "b": "BEGIN", "e": "END"}
        wanted["mail-type"] = ",".join(kind for letter, kind in kinds.items() if letter in last["-m"]) or "NONE"
    if (priority := count("-p", last.get("-p", "0"))) < 0:  # a user may only lower it
        wanted["nice"] = -priority
    return [f"--{name}" if value is None else f"--{name}={value}" for name, value in wanted.items()]


def _files(last: Mapping[str, str]) -> dict[str, str]:
    out, error = output(last.get("-o"), "o"), output(last.get("-e"), "e")
    joined = {"n": (out, error), "oe": (out, out), "y": (out, out), "eo": (error, error)}
    if (join := last.get("-j", "n")) not in joined:
        raise BadInput(f"-j {join} is none of oe, eo and n")
    return dict(zip(("output", "error"), joined[join], strict=True))


def _switches(last: Mapping[str, str]) -> dict[str, None]:
    if last.get("-r", "y") not in ("y", "n"):
        raise BadInput(f"-r {last['-r']} is neither y nor n")
    chosen = {"hold": "-h" in last, "exclusive": "-n" in last}
    chosen |= {"requeue": last.get("-r") == "y", "no-requeue": last.get("-r") == "n"}
    return dict.fromkeys(name for name, on in chosen.items() if on)


def submit(given: Options, words: list[str]) -> int:
    path = Path(words[0]) if words and words[0] != "-" else None
    script = os.fsdecode(path.read_bytes() if path else sys.stdin.buffer.read())
    if not script.strip():
        raise BadInput("the script is empty")
    options = directives(script, dict(given).get("-C", "#PBS")) + given
    last, environment = dict(options), os.environ | {"TIGON_TORQUE": "qsub"}
    arguments = translate(options, environment)
    if "-N" not in last and not re.search(r"^#SBATCH\s+(-J|--job-name)", script, re.MULTILINE):
        arguments.append(f"--job-name={path.name if path else 'STDIN'}")
    source = path.absolute() if path and path.is_file() and script.startswith("#!") else "/dev/stdin"
    if not script.startswith("#!"):  # Torque would give it to the user's shell
        script = f"#!{last.get('-S', '').partition('@')[0] or environment.get('SHELL') or '/bin/sh'}\n{script}"
    command = ["/usr/bin/sbatch", *arguments, str(source), *shlex.split(last.get("-F", "")), *words[1:]]
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sbatch:
        assert sbatch.stdin
        assert sbatch.stdout
        with contextlib.suppress(BrokenPipeError), sbatch.stdin:  # it reads the file, or has refused an option
            sbatch.stdin.write(os.fsencode(script))
        if (job := sbatch.stdout.readline().decode().strip().partition(";")[0]) and "-z" not in last:
            print(job, flush=True)
    return sbatch.returncode


def main(words: list[str]) -> int:
    if words[:1] in (["--help"], ["-?"]):
        print(__doc__, end="")
        return 0
    try:
        if _GRID_ENGINE.intersection(words) or "-I" in dict((parsed := getopt.getopt(words, _LETTERS))[0]):
            os.execv(_SLURMS_OWN, [_SLURMS_OWN, *words])
        return submit(*parsed)
    except (BadInput, getopt.GetoptError, OSError, ValueError) as error:
        warn(str(error))
        return 2


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
