"""Two controllers: the state that they share, which is active, and whether one has missed a change."""

import filecmp
import json
import os
import re
import shutil
import socket
import struct
import time
from pathlib import Path

from tigon.base.errors import Failed
from tigon.base.files import write
from tigon.base.programs import TIMED_OUT, attempt, capture, run
from tigon.host.work import STATE, Work

SLURM_STATE = Path("/var/lib/slurm/slurmctld")
CONF = Path("/etc/slurm/slurm.conf")
SHARED = STATE / "shared"  # a link, once the state has moved to the shared folder
_OWN_GENERATION = STATE / "generation"
# Each becomes a link. While the share is not mounted it leads nowhere, so Slurm cannot start with no jobs.
_MOVED = {"slurmctld": SLURM_STATE, "cloud": Path("/var/lib/tigon-cloud"), "nodes": Path("/var/lib/tigon-nodes")}
_RECORDS = ("hosts.json", "policy.json", "slurm-good", "slurm-identity", "backup.json")
_SLURM_ID = 64030


def folder() -> Path | None:
    return SHARED.readlink().parent if SHARED.is_symlink() else None


def kept(name: str) -> Path:
    """Where a record lies that both controllers must see."""
    if not (shared := folder()):
        return STATE / name
    if not SHARED.exists():
        attempt(["mount", str(shared)], timeout=60)
    if not SHARED.exists():
        raise Failed(
            f"{socket.gethostname()} does not find the controllers' state in {shared}. "
            "Bring its server back, or if the state is lost, run playbooks/restore.yml."
        )
    return SHARED / name


def hosts(slurm_conf: str) -> list[str]:
    return re.findall(r"^SlurmctldHost=([^\s(]+)", slurm_conf, re.MULTILINE)


def place() -> tuple[int, int]:
    """This controller's index, and how many there are."""
    names = hosts(CONF.read_text(errors="replace")) if CONF.exists() else []
    own = socket.gethostname().partition(".")[0]
    return names.index(own) if own in names else -1, len(names)


def running() -> bool:
    return attempt(["systemctl", "is-active", "slurmctld"])[0]


def is_active() -> bool:
    """Whether it is for this controller to act. Of two, it is the one whose slurmctld writes the heartbeat."""
    index, count = place()
    if count < 2:
        return not missed_a_change()
    return running() and heartbeat()[1] == index


def heartbeat() -> tuple[int, int | None]:
    """When a controller last said that it is in control, and its index."""
    for _ in range(3):
        try:
            return struct.unpack(">QQ", (SLURM_STATE / "heartbeat").read_bytes())
        except (OSError, struct.error):
            time.sleep(0.1)  # it is gone for a moment at each beat
    return 0, None


def _generation() -> tuple[int, str]:
    path = SHARED / "generation.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    return stored.get("number", 0), stored.get("digest", "")


def missed_a_change() -> bool:
    """With an old configuration, a controller would end the jobs on every node that it does not know."""
    return (int(_OWN_GENERATION.read_text()) if _OWN_GENERATION.exists() else 0) < _generation()[0]


def caught_up_within(seconds: float) -> bool:
    return _OWN_GENERATION.exists() and 0 <= time.time() - _OWN_GENERATION.stat().st_mtime < seconds


def caught_up(digest: str | None = None) -> None:
    """This controller has the present configuration. With a new digest, the other no longer has."""
    if not folder():
        return
    number, before = _generation()
    number += digest not in (None, before)
    write(_OWN_GENERATION, str(number).encode(), 0o644)
    if digest not in (None, before):
        write(
            SHARED / "generation.json", json.dumps({"version": 1, "number": number, "digest": digest}).encode(), 0o644
        )


def _mark(shared: Path, word: str) -> None:
    """Shows that the folder will do, and leaves a word in it for the other controller to find."""
    if str(shared) not in {line.split()[4] for line in Path("/proc/self/mountinfo").read_text().splitlines()}:
        raise Failed(f"{shared} is not mounted on {socket.gethostname()}.")
    try:
        write(shared / "probe", word.encode(), owner=(_SLURM_ID, _SLURM_ID))
        (shared / "probe.link").unlink(missing_ok=True)
        os.link(shared / "probe", shared / "probe.link")
        (shared / "probe.link").unlink()
    except OSError as error:
        raise Failed(
            f"{shared} cannot hold the controllers' state: {error}. It must be writable, have hard links, "
            "and trust root on both controllers (for NFS, no_root_squash)."
        ) from None


def _find_mark(shared: Path, word: str, seconds: float = 70) -> None:
    """A client of NFS may take a minute to learn of a new file."""
    deadline = time.monotonic() + seconds
    while not any(path.name == "probe" and path.read_text() == word for path in shared.glob("*")):
        if time.monotonic() > deadline:
            raise Failed(f"{socket.gethostname()} does not see what the other controller writes in {shared}.")
        time.sleep(0.5)


def share(folder: str, leads: bool, mark: str | None, work: Work) -> None:
    """The controller that leads goes first. `mark` is new for each run."""
    if not work.check:
        if mark and not leads:
            _find_mark(Path(folder), mark)
        _mark(Path(folder), mark or "")
    _move(Path(folder), leads, work)


def _move(shared: Path, leads: bool, work: Work) -> None:
    """Moves the state to the shared folder. The controller that leads brings its own, and the other none."""
    local = {name: path for name, path in _MOVED.items() if not path.is_symlink()}
    if not (local or not folder()) or not work.change(f"keep the controller's state in {shared}"):
        return
    if not leads and not (shared / "records").exists():
        raise Failed(f"The other controller has yet to move its state to {shared}. Run site.yml for both.")
    ours, theirs = SLURM_STATE / "job_state", shared / "slurmctld/job_state"
    if (
        leads
        and ours.exists()
        and _filled(theirs.parent)
        and not (theirs.exists() and filecmp.cmp(ours, theirs, False))
    ):
        raise Failed(f"Both {ours.parent} and {theirs.parent} hold files. Move away the one that is out of date.")
    units = ["tigon-cloud.timer", "tigon-cloud", "tigon-roll.timer", "tigon-roll"]
    units += ["tigon-realtime.path", "tigon-realtime.timer", "tigon-realtime", "slurmctld"]
    stopped = [unit for unit in units if attempt(["systemctl", "is-active", unit])[0]]
    attempt(["systemctl", "stop", *stopped] if stopped else ["true"])
    try:
        for name, path in local.items():
            if leads and not _filled(shared / name):
                _copy([path] if path.exists() else [], shared / name, whole=True)
            if path.is_mount():  # from a server's volume
                run(["umount", str(path)])
                run(["sed", "--in-place", f"\\| {path} none bind|d", "/etc/fstab"])
            if path.exists():
                path.rename(path.with_name(f"{path.name}.before-failover-{int(time.time())}"))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(shared / name)
        if leads and not (shared / "records").exists():
            _copy([STATE / name for name in _RECORDS if (STATE / name).exists()], shared / "records", whole=False)
        if not folder():
            SHARED.symlink_to(shared / "records")
    finally:
        attempt(["systemctl", "start", *stopped] if stopped and leads else ["true"])


def _filled(path: Path) -> bool:
    return path.exists() and any(path.iterdir())


def is_lost() -> bool:
    """Whether the state was on a share, and is not to be found there."""
    try:
        kept("")
    except (Failed, OSError):
        return True
    return False


def renew(with_records: bool) -> None:
    """On a share that was lost. A controller starts once there are records, so Slurm's state must precede them."""
    if shared := folder():
        for path in (shared / name for name in ("cloud", "nodes") if not (shared / name).exists()):
            _copy([], path, whole=True)
        if with_records and not (shared / "records").exists():
            _copy([], shared / "records", whole=False)


def answers() -> bool:
    """Whatever else touches a share would hang for as long as its server is away."""
    shared = folder()
    return not shared or capture(["stat", "--file-system", shared], timeout=20).status != TIMED_OUT


def _copy(paths: list[Path], target: Path, whole: bool) -> None:
    """`whole` is for one folder of Slurm's, which becomes the target. Otherwise the paths go into it."""
    draft = target.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    draft.chmod(0o755)
    if whole:
        os.chown(draft, _SLURM_ID, _SLURM_ID)
    for path in paths:
        run(["cp", "--recursive", "--preserve=mode,ownership,timestamps", f"{path}/." if whole else path, str(draft)])
    draft.rename(target)
