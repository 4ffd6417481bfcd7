"""What a user can see and do, as that user. Slurm alone knows the jobs."""

import contextlib
import json
import os
import re
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import TIMED_OUT, capture
from tigon.base.units import format_duration
from tigon.slurm import own_jobs, partitions
from tigon.vm import disks, drafts, owner, settings
from tigon.vm.cluster import layout
from tigon.vm.link import printable

_TIGON = ["/usr/local/bin/tigon", "vm"]
_MOST_SHOWN, _LOG_BYTES, _LONGEST_LABEL = 200, 4000, 48
_KEY = re.compile(rf"[1-9]\d{{0,8}}([_+]\d{{1,9}}|{own_jobs.WAITING})?", re.ASCII)
_FREE, _OFF, _BUSY = ("idle",), ("idle~", "idle%", "idle#"), ("alloc", "mix", "comp", "drng", "plnd", "resv")


def _do(*command: str, seconds: float = 120) -> str:
    done = capture(command, timeout=seconds)
    if done.status == TIMED_OUT:
        raise BadInput("That took too long.")
    if not done.ok:
        said = [re.sub(r"^(sbatch|tigon[\w ]*): (error: )?", "", line) for line in done.stderr.splitlines()]
        raise BadInput(" ".join(line for line in said if not re.match(r"usage:|\s|sbatch refused", line))[-1000:])
    return done.stdout


def summary(partition: partitions.Partition) -> dict[str, Any]:
    counts = dict.fromkeys(("free", "off", "busy", "out"), 0)
    for state, count in partition.nodes.items():
        kind = "free" if state in _FREE else "off" if state in _OFF else "busy" if state.startswith(_BUSY) else "out"
        counts[kind] += count
    about = {"name": partition.name, "default": partition.default, "limit": partition.limit}
    return about | {"total": partition.nodes.total(), **counts}


def _partitions() -> list[dict[str, Any]]:
    return list(map(summary, partitions.read().values()))


def _kind(record: dict[str, Any]) -> dict[str, Any]:
    wish = layout.Wish.of(record["comment"])
    kind = "cluster" if wish else "vm" if "tigon-vm" in record["features"] else "batch"
    label = record["label"] if len(record["label"]) <= _LONGEST_LABEL else f"{record['label'][:_LONGEST_LABEL]}…]"
    count = len(own_jobs.task_numbers(record["tasks"] or ""))
    return record | {"kind": kind, "wish": wish and wish._asdict(), "comment": "", "label": label, "count": count}


def _has_vms() -> bool:
    return settings.FILE.exists()


def _place(record: dict[str, Any]) -> list[int]:
    """What runs comes first, then the newest, with the parts of one job in their order."""
    job, *part = map(int, re.findall(r"\d+", record["key"]))
    return [record["state"] == "PENDING", -job, not part, *part]


def overview() -> dict[str, Any]:
    jobs = sorted(own_jobs.detailed(), key=_place)
    shown = [_kind(record) for record in jobs[:_MOST_SHOWN]]
    seen = {"partitions": _partitions(), "jobs": shown, "more": len(jobs) - len(shown), "vms": _has_vms()}
    return seen | {"saves": [str(record) for record in drafts.unfinished().values()]}


def choices() -> dict[str, Any]:
    known = settings.load()
    return {
        "images": list(known.images),
        "own_images": list(disks.saved()),
        "services": {name: {"about": each["about"], "images": each["images"]} for name, each in known.services.items()},
        "partitions": [each["name"] for each in _partitions()],
    }


def _own(number: str) -> dict[str, Any] | None:
    return next(map(_kind, own_jobs.detailed(number)), None) if _KEY.fullmatch(number) else None


def _required(number: str) -> str:
    if not _own(number):
        raise BadInput("You have no such job.")
    return number


def _last_of(path: str) -> str:
    with contextlib.suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
        return printable(file.read(_LOG_BYTES))
    return ""


def job(number: str) -> dict[str, Any] | None:
    if not (record := _own(number)):
        return None
    vm, log = None, ""
    if record["kind"] != "batch":
        found = owner.running([record | {"nodes": record["first_node"]}])
        vm = next((each for each in found if record["kind"] == "vm" or each["name"].endswith("-head")), None)
        log = _last_of(record["output"])
    over = record["state"] not in own_jobs.UNFINISHED or record["state"] == "COMPLETING"
    stage = "ended" if over else "ready" if vm else "queued" if record["state"] == "PENDING" else "booting"
    return record | {"vm": vm, "log": log, "stage": stage, "saves": list(map(str, drafts.under_way(record["id"])))}


def _number(text: str, what: str, most: int, least: float = 1) -> float:
    value = float(text.replace(",", ".")) if re.fullmatch(r" *\d{1,6}([.,]\d{1,2})? *", text, re.ASCII) else 0.0
    if not least <= value <= most or (least >= 1 and not value.is_integer()):
        raise BadInput(f"{what} must be a {'whole ' if least >= 1 else ''}number from {least:g} to {most}.")
    return value


def submission(form: dict[str, str], offered: dict[str, Any], output: str) -> list[str]:
    image, service, partition = (form.get(key, "") for key in ("image", "service", "partition"))
    if image not in (*offered["images"], *offered["own_images"]):
        raise BadInput("Choose one of the images.")
    vms = int(_number(form.get("vms", "1"), "The number of VMs", layout.MOST_VMS))
    cpus = int(_number(form.get("cpus", ""), "The number of CPUs", 4096))
    time = format_duration(round(60 * _number(form.get("hours", ""), "The hours", 8760, 0.05)))
    name = printable(form.get("name", "")).strip()[:64]
    options = [f"--time={time}", f"--output={output}", *([f"--partition={partition}"] if partition else [])]
    if form.get("memory", "").strip():
        options.append(f"--mem={round(1024 * _number(form['memory'], 'The memory', 65536, 0.25))}M")
    if vms == 1 and service in ("", "plain"):
        own = [f"--vm-image={image}", f"--cpus-per-task={cpus}", f"--job-name={name or 'vm'}", "--no-requeue"]
        return ["/usr/bin/sbatch", "--parsable", *own, *options, "--wrap=exec sleep infinity"]
    own = [f"--image={image}", f"--cpus={cpus}", f"--name={name or 'vm-cluster'}", f"--service={service or 'plain'}"]
    return [*_TIGON, "cluster", "create", "--json", f"--nodes={vms}", *own, *options]


def request(form: dict[str, str]) -> str:
    command = submission(form, choices(), f"{(logs := settings.store() / 'logs')}/%j.out")
    logs.mkdir(mode=0o700, parents=True, exist_ok=True)
    said = _do(*command)
    return str(json.loads(said)["job"]) if said.startswith("{") else said.strip().partition(";")[0]


def end(number: str, waiting: bool = False) -> None:
    """`waiting` is what the page said of the job."""
    record = _own(number)
    if number.endswith(own_jobs.WAITING) and not (record and record["state"] == "PENDING"):
        raise BadInput("None of those tasks is waiting any longer, so nothing was ended.")
    if not record:
        raise BadInput("You have no such job.")
    if waiting and record["state"] != "PENDING":
        raise BadInput(f"Job {record['label']} is no longer waiting, so it was not ended. Open its page again.")
    if record["component"] and record["state"] == "PENDING":
        raise BadInput(f"The components of a waiting job end only together. End {number.partition('+')[0]}+0.")
    owner.require_no_save(record["id"])
    own_jobs.cancel_only(record)


def save(number: str, name: str) -> None:
    _do(*_TIGON, "save", "--", _required(number), name.strip(), seconds=3600)


def shell(number: str) -> list[str]:
    if not _has_vms():
        raise Failed("This cluster has no hypervisors.")
    return [*_TIGON, "ssh", "-t", _required(number)]
