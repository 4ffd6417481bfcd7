"""The log that `tigon realtime` reads, and the options that say how."""

import base64
import contextlib
import importlib.util
import io
import os
import pwd
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from rich.console import Console
from rich.progress import Progress

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.base.programs import attempt, capture
from tigon.inventory import offline, packed
from tigon.inventory.asking import ask_controllers
from tigon.inventory.text import decode
from tigon.lab.stand_in import context, lab_for_run
from tigon.site.plan.plan import Plan

if TYPE_CHECKING:
    from tigon.estimate.history import History, Setting


def require_libraries() -> None:
    if not all(importlib.util.find_spec(name) for name in ("numpy", "polars", "matplotlib", "sklearn")):
        raise Failed("Reading job logs needs Tigon's extra `logs`. Install Tigon again, as tigon[logs].")


def progress_bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


def listed(text: str | None) -> list[str]:
    return [item for item in re.split(r"[\s,|;]+", text or "") if item]


def _sees_every_job() -> bool:
    """With PrivateData, sacct silently leaves other users' jobs out."""
    user = pwd.getpwuid(os.geteuid()).pw_name
    private = r"SlurmDBD configuration:.*^PrivateData +=[^\n]*\bjobs\b"
    if user in ("root", "slurm") or not re.search(private, attempt(["sacctmgr", "show", "config"])[1], re.S | re.M):
        return True
    level = attempt(["sacctmgr", "-nP", "list", "user", f"names={user}", "format=adminlevel"])[1]
    return level.strip() in ("Operator", "Administrator")


@dataclass
class JobLog:
    path: str | None
    inventory: list[str] | None
    vault_password_file: Path | None
    days: int
    partition: str | None
    columns: str | None
    date_order: Literal["dmy", "mdy"] | None
    total_nodes: int | None
    cores_per_node: int | None

    @property
    def name(self) -> str:
        return "the cluster's accounting" if self.path is None else "standard input" if self.path == "-" else self.path

    @property
    def _asks_inventory(self) -> bool:
        return bool(self.inventory) or (self.path is None and not shutil.which("sacct"))

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            raise BadInput(f"{self.name}: {error}") from None

    def machine(self) -> "dict[str, Setting]":
        """What the inventory says of the partitions that are asked for. Of unlike nodes, the commonest kind counts."""
        from tigon.estimate.history import Setting

        if not self._asks_inventory:
            return {}
        source = offline.load(self.inventory or [], self.vault_password_file)
        store, lab_cpus = context(source)
        plan = Plan(source.cluster, store.hosts(), lab_cpus=lab_cpus, surveys=store.surveys())
        if not set(wanted := listed(self.partition) or plan.partitions) <= plan.partitions.keys():
            return {}
        nodes = {node for name in wanted for node in plan.partitions[name]}
        shapes = Counter((s.cpus, s.real_memory) for node in nodes if (s := plan.nodes[node].shape))
        values = [len(nodes), *(shapes.most_common(1)[0][0] if shapes else ())]
        names = ("total", "cores", "memory")
        return {name: Setting(value, "the inventory") for name, value in zip(names, values, strict=False) if value}

    def _open(self) -> io.BufferedReader:
        if self.path is None:
            return io.BufferedReader(cast(io.RawIOBase, io.BytesIO(self._accounting())))
        try:
            return (
                packed.opened(Path(self.path)) if self.path != "-" else io.BufferedReader(io.FileIO(sys.stdin.fileno()))
            )
        except OSError as error:
            raise BadInput(f"{self.path}: {error.strerror}.") from None

    def _accounting(self) -> bytes:
        from tigon.estimate.logs.columns import FORMAT

        export = "set -o pipefail; SLURM_TIME_FORMAT=standard sacct --allusers --duplicates --parsable2 --noconvert"
        export += f" --starttime=now-{self.days}days --format={FORMAT},ElapsedRaw | gzip -1 | base64 -w0"
        if self._asks_inventory:
            lab_for_run(offline.load(self.inventory or [], self.vault_password_file))
            command = ["tigon-cluster", "when-active", "bash", "-c", export]
            answers = ask_controllers(offline.sources(self.inventory or []), self.vault_password_file, command)
            status, words = min(answers.values())
        elif not _sees_every_job():
            raise Failed("sacct shows you only your own jobs. Run this as root, or give an inventory or a log.")
        else:
            done = capture(["bash", "-c", export])
            status, words = done.status, done.stdout if done.ok else done.stderr
        if status:
            raise Failed(f"sacct gave no jobs: {words.strip()}")
        return base64.b64decode(words)

    def _column_names(self) -> list[str]:
        """A list, or a file that holds one."""
        is_file = bool(self.columns) and os.path.isfile(self.columns or "")  # noqa: PTH113 - a long list is no error
        return listed(decode(Path(self.columns or "").read_bytes()[: 2**16]) if is_file else self.columns)

    def read(self, machine: "dict[str, Setting]", bar: Progress, for_prediction: bool) -> "History":
        from tigon.estimate.history import History, Setting
        from tigon.estimate.logs.read import Wanted, read

        cores = Setting(self.cores_per_node, "--cores-per-node") if self.cores_per_node else machine.get("cores")
        each = int(cores.value) if cores and cores.value else None
        wanted = Wanted(self._column_names(), listed(self.partition), self.date_order, for_prediction, each)
        task = bar.add_task("Reading", total=None)
        with self._open() as file, self.blamed():
            size = Path(self.path).stat().st_size if self.path and self.path != "-" and file.seekable() else None
            log = read(file, wanted, lambda: bar.update(task, total=size, completed=file.tell() if size else 0))
        log.live = self.path is None
        total = Setting(self.total_nodes, "--total-nodes") if self.total_nodes else machine.get("total")
        return History(log, total, cores)
