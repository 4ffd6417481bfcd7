"""Finding, entering and saving one's own VMs. SSH carries these to the job's node, as it would a login."""

import concurrent.futures
import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import capture, run, say
from tigon.slurm import own_jobs

from . import disks, drafts
from .hibernation import Hibernation, folder_of
from .service import Line
from .settings import JOBS, Settings

Vm = dict[str, Any]


def _on(node: str, *words: str) -> list[str]:
    """Only compute nodes that can run VMs have the command."""
    command = f"[ ! -x /usr/local/bin/tigon ] || exec /usr/local/bin/tigon vm node {shlex.join(words)}"
    options = ["-T", "-oBatchMode=yes", "-oConnectTimeout=20", "-oLogLevel=error"]
    return ["/usr/bin/ssh", *options, node, shlex.join(["sh", "-c", command])]


def _ask(node: str, *words: str) -> Any:
    done = capture(_on(node, *words), timeout=None)
    if not done.ok:
        raise Failed(f"{node}: {done.stderr.strip().removeprefix('tigon: ') or 'the connection has ended'}")
    last = (done.stdout.splitlines() or [""])[-1]  # the user's shell may have had its own say
    return json.loads(last.removeprefix("tigon ")) if last.startswith("tigon ") else []


def on_node(verb: str, words: Sequence[str]) -> None:
    """The other end of that."""
    if verb == "list":
        found = []
        for path in sorted(path for job in words for path in (JOBS / job).glob(".vm-*/control")):
            with contextlib.suppress(Failed):  # it is just ending
                found.append(Line.to(path).ask(do="describe") | {"id": path.parts[-3], "socket": str(path)})
        print(f"\ntigon {json.dumps(found)}")
        return
    line = Line.to(Path(words[0]))
    answer = line.ask(**json.loads(words[1]))
    if verb == "ask":
        print(f"\ntigon {json.dumps(answer)}")
        return

    def inwards() -> None:
        with contextlib.suppress(OSError):
            while data := os.read(0, 2**16):
                line.connection.sendall(data)
            line.connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=inwards, daemon=True).start()
    while data := line.connection.recv(2**16):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def running(jobs: Sequence[dict[str, str]]) -> list[Vm]:
    names = {job["id"]: job["name"] for job in jobs}
    on: dict[str, list[str]] = {}
    for job in (job for job in jobs if job["state"] == "RUNNING"):
        for node in own_jobs.node_names(job["nodes"]):
            on.setdefault(node, []).append(job["id"])

    def ask(node: str) -> list[Vm]:
        try:
            return list(_ask(node, "list", *on[node]))
        except Failed as error:
            say(f"tigon: {error}")
            return []

    with concurrent.futures.ThreadPoolExecutor(32) as pool:
        return [vm | {"job": names[vm["id"]], "state": "running"} for vms in pool.map(ask, on) for vm in vms]


def hibernated(settings: Settings, jobs: Sequence[dict[str, str]]) -> list[Vm]:
    """One whose job has gone is `left`, until it is removed."""
    known, found = {job["id"]: job for job in jobs}, []
    pattern = folder_of(settings.cluster, "[0-9]*")
    for folder in sorted(pattern.parent.glob(pattern.name)):
        job = known.get(number := folder.name.rpartition("-")[2])
        if (job and job["state"] == "RUNNING") or folder != folder_of(settings.cluster, number):
            continue
        if not job:
            Hibernation(folder, 1).tidy()
        record = Hibernation(folder, 1).record()
        if record or not job:
            cores, threads, ram = record["design"][0] if record else ([], 0, [])
            vm = {key: (record or {}).get(key) for key in ("image", "name")}
            vm |= {"job": job["name"] if job else number, "state": "hibernated" if job else "left", "node": None}
            found.append(vm | {"vcpus": sum(cores) * threads, "ram_mib": sum(ram), "start": None})
    return found


def listing(settings: Settings) -> list[Vm]:
    jobs = own_jobs.mine()
    hidden = ("id", "socket", "login")
    return [{k: v for k, v in vm.items() if k not in hidden} for vm in running(jobs)] + hibernated(settings, jobs)


def _one(wanted: str) -> Vm:
    """By its job, or by its name where a job has several. A virtual cluster's job stands for its head."""
    number = wanted.split("-")[1] if wanted.startswith("vm-") else wanted
    mine = own_jobs.mine()
    jobs = [job for job in mine if job["name"] == number] or [job for job in mine if job["id"] == number]
    if not jobs:
        raise BadInput(f"You have no job {number[:40]}. See: tigon vm list")
    found = [vm for vm in running(jobs) if wanted == number or vm["name"] == wanted]
    if not found:
        raise Failed(f"Job {number} has no running VM. It is {jobs[0]['state'].lower()}, and its VM may yet start.")
    if wanted == number and any(re.search(r"-(head|node\d+)$", vm["name"]) for vm in found):
        found = [vm for vm in found if vm["name"].endswith("-head")]
        if not found:
            raise Failed(f"Cluster {number} is still starting. See: tigon vm cluster list")
    if len(found) > 1:
        raise BadInput(f"Job {number} has several VMs. Name one: {', '.join(vm['name'] for vm in found)}")
    return found[0]


def ssh(wanted: str, options: Sequence[str], command: Sequence[str]) -> int:
    vm = _one(wanted)
    with tempfile.TemporaryDirectory() as name:
        key, known = Path(name, "key"), Path(name, "known_hosts")
        run(["/usr/bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key])
        known.write_text(f"{vm['name']} {vm['host_key']}\n")
        request = json.dumps({"do": "ssh", "key": key.with_suffix(".pub").read_text().strip()})
        proxy = shlex.join(_on(vm["node"], "join", vm["socket"], request)).replace("%", "%%")
        ours = [
            "-F/dev/null",
            f"-oProxyCommand={proxy}",
            f"-oUserKnownHostsFile={known}",
            "-oStrictHostKeyChecking=yes",
        ]
        ours += ["-oIdentitiesOnly=yes", "-oIdentityAgent=none", f"-i{key}", f"-l{vm['login']}"]
        return subprocess.call(["/usr/bin/ssh", *ours, *options, "--", vm["name"], *command])


def _require_unused(image: str, but: str = "") -> None:
    """Over NFS, a file that one node removes is gone for the VMs on the others."""
    using = [vm for vm in running(own_jobs.mine()) if vm["image"] == image and vm["start"] != "resumed"]
    saving = [str(each.job) for each in drafts.unfinished().values() if each.source == image and not each.error]
    if jobs := dict.fromkeys([*(vm["job"] for vm in using if vm["name"] != but), *saving]):
        raise BadInput(f"The image {image} is in use by job {', '.join(jobs)}.")


def resume(job: str, options: Sequence[str], settings: Settings) -> None:
    """Gives a hibernated VM whose job has gone to a new job."""
    folder = folder_of(settings.cluster, job)
    if not (job.isdigit() and (record := Hibernation(folder, 1).record())):
        raise BadInput(f"You have no hibernated VM of job {job[:40]}. See: tigon vm list")
    if any(each["id"] == job for each in own_jobs.mine()):
        raise BadInput(f"Job {job} is still in the queue, and goes on by itself.")
    # The job's own image and script are in the save, so these only stand in.
    ours = [f"--vm-image={next(iter(settings.images))}", "--vm-hibernate", "--job-name=vm-resumed", "--wrap=exit 1"]
    new = own_jobs.submit(["--hold", *ours, *record["options"], *options])
    (folder / f"for-{new}").touch()
    folder.rename(folder_of(settings.cluster, new))
    own_jobs.release(new)
    print(f"Submitted batch job {new}")


def save(wanted: str, name: str, replace: bool, settings: Settings) -> None:
    path, vm, began = disks.place_for(name, settings, replace), _one(wanted), time.monotonic()
    if path.exists():
        _require_unused(name, but=vm["name"])
    draft, before = drafts.Draft.of(path, token := os.urandom(4).hex()), _stamp(path)
    request = json.dumps({"do": "save", "path": str(path), "replace": replace, "token": token})
    try:
        path = Path(_ask(vm["node"], "ask", vm["socket"], request)["path"])
    except Failed as error:  # a job's end takes our line to its node, and the save goes on
        if not _finished(draft) and _stamp(path) == before:
            raise Failed(f"The disk was not saved: {error}") from None
        if _stamp(path) == before:
            print(f"Saved, but another save took the name {name} first. See: tigon vm images")
            return
    print(f"Saved in {time.monotonic() - began:.0f} s as {path}. Use it with --vm-image={path.stem}.")


def _stamp(path: Path) -> int | None:
    """Opened, since NFS answers a plain look from its cache."""
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        return os.fstat(file.fileno()).st_ino
    return None


def _finished(draft: drafts.Draft) -> bool:
    """Waits for a save that is under way, and says whether there was one."""
    record = first = draft.record()
    if record and not record.error:
        say(f"tigon: the line to job {record.job} has ended. {record}")
    while record and not record.error:
        time.sleep(1)
        record = draft.record()
    if record:
        draft.discard()
        raise Failed(str(record))
    return first is not None


def require_no_save(job: str) -> None:
    """Before a job is ended: while its VM runs, a save that fails can still be tried again."""
    for record in drafts.under_way(job):
        raise BadInput(f"{record} End the job once that is done, or at once with scancel.")


def remove(name: str, settings: Settings) -> None:
    failed = drafts.forget_failures(name)
    if name in disks.saved():
        _require_unused(name)
        disks.saved()[name].unlink()
    elif name.isdigit() and folder_of(settings.cluster, name).exists():
        for task in (job["name"] for job in own_jobs.mine() if job["id"] == name):
            raise BadInput(f"Job {task} still needs its VM. First run: scancel {task}")
        shutil.rmtree(folder_of(settings.cluster, name))
    elif not failed:
        raise BadInput(f"You have no image or hibernated VM {name[:80]!r}. See: tigon vm images, tigon vm list")
