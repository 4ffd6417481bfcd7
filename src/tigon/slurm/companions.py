"""The settings on a controller that go with one slurm.conf: the reconciler's, the kits, and each pool's image.

A run has to write them before slurmctld is asked. So they are copied first, and go back if slurmctld refuses.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from tigon.base.files import locked, write
from tigon.base.programs import run
from tigon.host.work import STATE, Work

_NODE_LISTS = ("pools", "machines")


def _rewrite(path: Path, data: bytes, like: Path, work: Work) -> None:
    if not (path.exists() and path.read_bytes() == data) and work.change(f"put back {path}"):
        status = like.stat()
        write(path, data, status.st_mode & 0o777, (status.st_uid, status.st_gid))


def _files(folder: Path) -> set[Path]:
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@dataclass(frozen=True)
class Companions:
    good: Path  # the last slurm.conf that slurmctld accepted
    etc: Path = Path("/etc/tigon")
    images: Path = Path("/var/lib/tigon-nodes/images.json")
    copy: Path = STATE / "before-change"

    def keep(self) -> None:
        """A copy that a killed run has left stays, since what that run wrote was never accepted."""
        if self._is_current():
            return
        self.forget()
        if not self.good.exists():
            return
        shutil.rmtree(draft := self.copy.with_suffix(".new"), ignore_errors=True)
        draft.mkdir(0o700)
        paths = (self.good, self.etc / "cluster.json", self.etc / "cloud", self.images)
        run(["cp", "--archive", *(str(path) for path in paths if path.exists()), str(draft)])
        draft.rename(self.copy)

    def forget(self) -> None:
        (self.copy / self.good.name).unlink(missing_ok=True)  # first, so that half a copy is never used
        shutil.rmtree(self.copy, ignore_errors=True)

    def put_back(self, work: Work, with_kits: bool) -> None:
        if self._is_current():
            self._put_back_cluster(work)
            self._put_back_cloud(work, with_kits)
            self._put_back_images(work)
        self.forget()

    def _is_current(self) -> bool:
        kept = self.copy / self.good.name
        return kept.exists() and self.good.exists() and kept.read_bytes() == self.good.read_bytes()

    def _put_back_cluster(self, work: Work) -> None:
        """The programs stay, as packages do, so it keeps the keys that they read. State that moved to a share stays."""
        path, kept = self.etc / "cluster.json", self.copy / "cluster.json"
        if not (path.exists() and kept.exists()):
            return
        new, old = json.loads(path.read_text()), json.loads(kept.read_text())
        for key in new.keys() & old.keys() - {"version", "failover"}:
            merges = key not in _NODE_LISTS and isinstance(new[key], dict) and isinstance(old[key], dict)
            new[key] = new[key] | old[key] if merges else old[key]
        _rewrite(path, kept.read_bytes() if new == old else json.dumps(new, indent=4).encode(), kept, work)

    def _put_back_cloud(self, work: Work, with_kits: bool) -> None:
        folder, kept = self.etc / "cloud", self.copy / "cloud"
        old = _files(kept)
        # In this order, the reconciler never reads of a pool whose cloud or kit is missing.
        for name in [*sorted(old, key=lambda name: name.name == "plan.json"), *sorted(_files(folder) - old)]:
            if name.parts[0] == "kits" and not with_kits:
                continue
            if name in old:
                _rewrite(folder / name, (kept / name).read_bytes(), kept / name, work)
            elif work.change(f"remove {folder / name}"):
                (folder / name).unlink()

    def _put_back_images(self, work: Work) -> None:
        """Not where a change of image has moved on meanwhile."""
        if not (kept := self.copy / self.images.name).exists():
            return
        with locked(self.images.with_name("lock")):
            if json.loads(self.images.read_text())["roll"] == json.loads(kept.read_text())["roll"]:
                _rewrite(self.images, kept.read_bytes(), kept, work)
