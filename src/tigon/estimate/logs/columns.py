"""Which column holds what."""

import re
from collections.abc import Collection, Sequence

from tigon.base.problems import BadInput

FORMAT = "JobID,User,Partition,State,Submit,Start,End,Timelimit,NNodes,NCPUS,NTasks,NodeList,AllocTRES,ReqMem,MaxRSS"
EXPORT = f"sacct --allusers --duplicates --parsable2 --noconvert --starttime=now-365days --format={FORMAT} > jobs.txt"

# sacct's names first, then those of programs that export its tables. Of several, the first is used.
_NAMES = {
    "id": "jobid jobidraw jobuniqueid idjob jobnumber",
    "cluster": "cluster clusterid",
    "name": "jobname name",
    "user": "user username uid userid iduser account accountid",
    "partition": "partition partitionid partitionidx",
    "state": "state jobstate",
    "submit": "submit submittime timesubmit",
    "start": "start starttime timestart",
    "end": "end endtime timeend",
    "elapsed": "elapsedraw elapsed elapsedtime runtime",
    "limit": "timelimit timelimitraw",
    "limit_seconds": "wallclockreq",
    "nodes": "nnodes allocnodes nodesalloc numnodes",
    "asked_nodes": "reqnodes nodesreq",
    "cpus": "alloccpus ncpus numcpus reqcpus cpusreq processorsreq",
    "tasks": "ntasks",
    "nodelist": "nodelist",
    "tres": "alloctres",
    "asked_tres": "reqtres",
    "memory": "reqmem reqmemtotal",
    "rss": "maxrss",
}
_OTHERS = "exitcode eligible qos priority cputime cputimeraw totalcpu group workdir"
_KNOWN = {*" ".join(_NAMES.values()).split(), *_OTHERS.split()}
# What people write themselves, and so may hold the separator or a line break.
FREE_TEXT = {"jobname", "name", "constraints", "submitline", "comment", "admincomment", "systemcomment", "workdir"}
FREE_TEXT |= {"extra", "stdout", "stderr", "stdin", "wckey", "container"}
LISTS = {"nodelist", "alloctres", "reqtres", "partition", "flags"}  # which hold commas


def plain(name: str) -> str:
    """`Start Time`, `start_time` and `StartTime%20` are one."""
    return re.sub(r"%-?\d+|[^a-z0-9]", "", name.lower())


def is_header(names: Sequence[str]) -> bool:
    return len(_KNOWN.intersection(map(plain, names))) >= 2


def heads(field: str, name: str) -> bool:
    return plain(name) in _NAMES[field.removeprefix("loose_")].split()


def locate(header: Sequence[str], wanted: Collection[str]) -> dict[str, int]:
    """The index of each wanted field that the log has."""
    names = [plain(name) for name in header]
    found = {
        field: names.index(name)
        for field, spellings in _NAMES.items()
        for name in reversed(spellings.split())
        if name in names
    }
    if "id" in found and "_" in header[found["id"]]:  # not sacct's own, so an array's tasks may all have one id
        found["loose_id"] = found.pop("id")
    missing = (["Start"] if "start" not in found else []) + ([] if found.keys() & {"end", "elapsed"} else ["End"])
    if missing:
        raise BadInput(
            f"it lacks the column{'s' if missing[1:] else ''} {' and '.join(missing)}. Export them:\n  {EXPORT}"
        )
    return {field: index for field, index in found.items() if field in wanted}
