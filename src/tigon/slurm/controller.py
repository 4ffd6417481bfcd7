"""The controller's configuration: trying it, taking it up, and going back to the last good one."""

import base64
import contextlib
import hashlib
import json
import re
import shutil
import socket
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import attempt, shell_script
from tigon.host import facts, files, services
from tigon.host.work import STATE, Entry, Work

from . import job_namespaces, jobs, live, nodes, pair, restored_jobs
from .commands import SlurmError, run

ETC = Path("/etc/slurm")
_ALTERED = STATE / "slurm-altered"  # changes whenever the daemon may differ from its files
_TRIED = STATE / "slurm-tried"
IDENTITY = pair.SLURM_STATE / "clustername"
_IMAGES = Path("/var/lib/tigon-nodes/images.json")
_SETTINGS = Path("/etc/tigon/cluster.json")
_HANDOVER_SECONDS = 120

_HOLD = "/usr/local/libexec/tigon/hold-prologs"  # there with cloud nodes
_RECONFIGURE = f"[ -x {_HOLD} ] || exec scontrol reconfigure; exec {_HOLD} scontrol reconfigure"
_SERVICE = {
    "name": "slurmctld",
    "state": "started",
    "reload_on": [str(_ALTERED), f"{ETC}/slurm.jwks"],
    "reload": ["sh", "-c", _RECONFIGURE],
    "ready": ["scontrol", "show", "partitions"],
}

# A trial has no database, and must not run the site's programs or write to its logs.
_NOT_IN_TRIAL = re.compile(
    r"^(SlurmctldHost|AccountingStorage\w*|PriorityWeightTRES|JobComp\w*|\w*Prog(ram)?|\w*logSlurmctld|\w*LogFile|\w*Debug)=.*"
    r'| (QOS|TRESBillingWeights)=("[^"]*"|\S*)',
    re.IGNORECASE | re.MULTILINE,
)
_NO_POWER = "ResumeProgram=/bin/true\nSuspendProgram=/bin/true\n"
_TRIALS_OWN = re.compile(r"state (save )?file|SlurmDBD|not stored|no QOS|MailProg|No association", re.IGNORECASE)
_TRIAL = shell_script(__package__, "trial.sh")


def _defining(folder: Path) -> dict[str, str]:
    paths = (folder / name for name in ("slurm.conf", "gres.conf"))
    return {path.name: path.read_text(errors="replace") for path in paths if path.exists()}


def standing() -> dict[str, Any] | None:
    """What decides whether a run is led from this controller. None if its share hangs."""
    if not pair.answers():
        return None
    built = pair.CONF.exists() and bool(facts.slurm_key_ids())
    return {"built": built, "active": built and pair.running() and pair.is_active(), "behind": pair.missed_a_change()}


def holdings() -> dict[str, Any]:
    """Which keys it has, and which images its nodes may yet boot."""
    found, public = attempt(["ssh-keygen", "-y", "-f", "/etc/tigon/secrets/admin_key"])
    keys = {"slurm_key_ids": facts.slurm_key_ids(), "admin_public": " ".join(public.split()[:2]) if found else ""}
    stored = json.loads(_IMAGES.read_text()) if _IMAGES.exists() else {"pools": {}, "roll": None}
    images = [pool[key] for pool in stored["pools"].values() for key in ("image", "former")]
    images += stored["roll"]["targets"].values() if stored["roll"] else ()
    machines = json.loads(_SETTINGS.read_text())["machines"] if _SETTINGS.exists() else {}
    # One node's keys show which seeds they all have. The first release wrote only `key`.
    hosts = {"host_keys": {name: each.get("keys") or [each["key"]] for name, each in list(machines.items())[:1]}}
    return {"keys": {**keys, **hosts}, "images": sorted(set(filter(None, images))), "shares": bool(pair.folder())}


def observe(with_jobs: bool, with_lists: bool) -> dict[str, Any]:
    seen: dict[str, Any] = {"on_disk": _defining(ETC), "good": _defining(pair.kept("slurm-good")), "live": None}
    if pair.running():
        queue = jobs.read(timeout=300) if with_jobs else []
        started = {job.number for job in queue if with_lists and job.state != "PENDING"}
        named = live.partition_lists(started) if started else {}
        lists = {job: named.get(job, "*") for job in started}  # for all that is known, any
        answered, qos = attempt(["sacctmgr", "-nP", "list", "qos", "format=name"], timeout=60)
        seen["live"] = {
            "nodes": {name: _node_for_transition(node) for name, node in nodes.read().items()},
            "partitions": live.partition_states(),
            "jobs": [_job_for_transition(job, lists.get(job.number, "")) for job in queue],
            "qos": qos.split() if answered else None,
        }
    return seen


def _node_for_transition(node: nodes.Node) -> dict[str, Any]:
    return {"flags": sorted(node.flags), "reason": node.reason, "partitions": node.partitions}


def _job_for_transition(job: jobs.Job, listed: str) -> dict[str, str]:
    return {
        "id": job.label,
        "user": job.user,
        "state": job.state,
        "partitions": ",".join(job.partitions),
        "listed": listed,
        "nodes": ",".join(job.nodes),
        "required": job.required,
    }


def act(steps: Sequence[Entry]) -> list[str]:
    """What could not be done. A job may end at any moment, so a step about one is allowed to fail."""
    failures = []
    for step in steps:
        if step["alters"]:
            write(_ALTERED, str(time.time()).encode())
        try:
            run(step["command"])
        except SlurmError as error:
            if not step["may_fail"]:
                raise Failed(f"Slurm would not {step['says']}: {error}") from None
            failures.append(f"Slurm would not {step['says']}: {error}")
    return failures


def _entries(bundle: Mapping[str, str], folder: Path) -> list[dict[str, str]]:
    return [
        {
            "path": str(folder / name),
            "state": "file",
            "mode": "0755" if data.startswith(b"#!") else "0644",
            "data": base64.b64encode(data).decode(),
            "sha256": hashlib.sha256(data).hexdigest(),
        }
        for name, text in bundle.items()
        for data in [text.encode(errors="surrogateescape")]
    ]


def try_out(bundle: Mapping[str, str], remember: bool) -> None:
    """Starts a second slurmctld on the files, with no network and no state."""
    digest = hashlib.sha256(repr(sorted(bundle.items())).encode()).hexdigest()
    if (_TRIED.exists() and _TRIED.read_text() == digest) or not all(
        path.exists() for path in (Path("/usr/sbin/slurmctld"), ETC / "slurm.jwks")
    ):
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        alone = f"SlurmctldHost={socket.gethostname().partition('.')[0]}(127.0.0.2)\n"  # or a backup would wait
        trial = {**bundle, "slurm.conf": _NOT_IN_TRIAL.sub("", bundle["slurm.conf"]) + _NO_POWER + alone}
        files.ensure(_entries(trial, Path(folder)), (), Work(check=False))
        namespaces = ["unshare", "--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child"]
        started, log = attempt([*namespaces, "sh", "-ec", _TRIAL, "sh", folder], timeout=300)
    if not started:
        words = [
            line for line in log.splitlines() if "fatal" in line or ("error" in line and not _TRIALS_OWN.search(line))
        ]
        raise Failed(
            "\n".join(
                ["slurmctld refused the new configuration in a trial, so it is not used:", *(words or [log])[-15:]]
            )
        )
    if remember:
        write(_TRIED, digest.encode())


def _write(bundle: Mapping[str, str], work: Work) -> None:
    entries, prune = _entries(bundle, ETC), [f"{ETC}/site-*"]
    files.ensure(entries, prune, foreseen := Work(check=True))
    if foreseen.touched:
        work.touched.add(str(_ALTERED))
        if not work.check:
            write(_ALTERED, str(time.time()).encode())  # first, so that the next run finishes what this one begins
    files.ensure(entries, prune, work)


def _resume(work: Work) -> None:
    """A start sends the nodes no files, and those that boot the image have no other source.

    So a cluster that has run before is started apart, which leaves any reconfigure still due.
    """
    if IDENTITY.exists() and not pair.running() and work.change("start slurmctld"):
        services.start(_SERVICE)


def _take_up(bundle: Mapping[str, str], work: Work, afresh: bool = False) -> None:
    _write(bundle, work)
    if not work.check:
        _stop_if_damaged(afresh)
        pair.caught_up()
        _resume(work)
        _keep_identity()
    services.ensure([_SERVICE], work)
    if not work.check:
        pair.kept("slurm-identity").unlink(missing_ok=True)


def _good() -> dict[str, str]:
    return {path.name: path.read_text(errors="surrogateescape") for path in pair.kept("slurm-good").glob("*")}


def follow(bundle: Mapping[str, str] | None, work: Work) -> None:
    """For the other controller, once the one that leads has accepted the files. On standby it takes no reconfigure."""
    _write(bundle or _good(), work)
    if not work.check:
        pair.caught_up()
    services.ensure([_SERVICE | {"reload": ["systemctl", "restart", "slurmctld"]}], work)
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while not work.check and pair.place()[0] == 0 and not pair.is_active():
        if time.monotonic() > deadline:
            raise Failed("The primary has started, and has not taken control. See there: journalctl -u slurmctld")
        time.sleep(0.25)


def _keep_identity() -> None:
    """A reconfigure that fails may save a new cluster id, which the database refuses at every later start.

    So the id is kept aside for as long as a change is under way.
    """
    aside = pair.kept("slurm-identity")
    if not (aside.exists() and aside.read_bytes()) and IDENTITY.exists() and pair.running():
        write(aside, IDENTITY.read_bytes())


def _stop_if_damaged(failed: bool) -> None:
    """After a reconfigure that failed, the old process says that it goes on, and may then crash."""
    aside = pair.kept("slurm-identity")
    before = aside.read_bytes() if aside.exists() else None
    if failed or (before and IDENTITY.exists() and IDENTITY.read_bytes() != before):
        attempt(["systemctl", "stop", "slurmctld"])
        if before:
            folder = IDENTITY.parent.stat()
            write(IDENTITY, before, 0o644, (folder.st_uid, folder.st_gid))


def install(bundle: Mapping[str, str], work: Work, new_keys: bool = False) -> None:
    """A reconfigure cannot give the daemon another place in the pair, nor keys that share none with its own."""
    kept, good = pair.kept("slurm-good"), _good()
    places = {tuple(pair.hosts(each["slurm.conf"])) for each in (good, bundle) if each}
    if bundle != good:
        try_out(bundle, remember=not work.check)
    if not work.check:
        restored_jobs.hold(bundle)
    if job_namespaces.begin(good, bundle) and work.change("let running jobs go on with the folders that they have"):
        with contextlib.suppress(Failed):  # the new files may be what it needs to start
            _resume(work)
        job_namespaces.provide(bundle)
    try:
        _take_up(bundle, work, afresh=new_keys or len(places) > 1)
    except Failed as refusal:
        if not good or good == bundle:
            raise
        try:
            _take_up(good, Work(check=False), afresh=True)
        except Failed as second:
            raise Failed(f"{refusal}\nThe last good configuration is back, and yet {second}") from None
        raise Failed(f"{refusal}\nThe last good configuration is back in use.") from None
    if job_namespaces.begin(good, bundle) and not work.check:
        with contextlib.suppress(Failed):
            job_namespaces.provide(bundle)  # for a cloud node that has booted meanwhile
    if bundle != good and not work.check:
        draft = kept.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        files.ensure(_entries(bundle, draft), (), Work(check=False))
        shutil.rmtree(kept, ignore_errors=True)
        draft.rename(kept)
    if not work.check:
        pair.caught_up(hashlib.sha256(repr([sorted(bundle.items()), facts.slurm_key_ids()]).encode()).hexdigest())
