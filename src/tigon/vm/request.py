"""What a user asks of a VM, and whether that can be."""

import os
from pathlib import Path
from typing import NamedTuple

from tigon.base.problems import BadInput

from . import disks
from .settings import Settings

_PRIVATE = ("/tmp", "/var/tmp", "/dev/shm")


def is_private(path: Path) -> bool:
    """Whether each job has its own of that folder, which starts empty and ends with it."""
    return any(Path(os.path.realpath(path)).is_relative_to(folder) for folder in _PRIVATE)


class Request(NamedTuple):
    image: str | None
    command: list[str] = []  # noqa: RUF012
    batch: bool = False  # the command is a job's script
    stage_in: str = ""
    stage_out: str = ""
    env: list[str] = []  # noqa: RUF012
    save: str | None = None
    hibernate: bool = False
    cold: bool = False

    @property
    def inputs(self) -> list[Path]:
        return [_path(part) for part in self.stage_in.split(",") if part.strip()]

    @property
    def output(self) -> Path | None:
        """With Slurm's patterns for the job's number, its array's, and its index there."""
        text = self.stage_out
        for pattern, name in (("%j", "JOB_ID"), ("%A", "ARRAY_JOB_ID"), ("%a", "ARRAY_TASK_ID")):
            text = text.replace(pattern, os.environ.get(f"SLURM_{name}", pattern))
        return _path(text) if text else None

    def check(self, settings: Settings, running: bool) -> disks.Image:
        """At submission, an earlier job may yet make the files to stage in."""
        if not self.image:
            raise BadInput("The other --vm options need --vm-image.")
        image = disks.find(self.image, settings)
        if image.trusted and (self.stage_in or self.stage_out):
            raise BadInput(f"Staging is for your own images. {image.name} sees your home and work folders as they are.")
        if not running and "SLURMD_NODENAME" not in os.environ:  # a step shares those folders with its job
            for path in filter(None, (image.path, *self.inputs, self.output)):
                if is_private(path):
                    raise BadInput(f"{path} is not shared: each job has its own {', '.join(_PRIVATE)}. Use another.")
        names = [path.name for path in self.inputs]
        for path in self.inputs:
            if names.count(path.name) > 1 or path.name in ("", "out"):
                raise BadInput(f"{path} cannot be staged in: /job/{path.name} is taken.")
            if running and not os.access(path, os.R_OK):
                raise BadInput(f"{path} cannot be staged in: it is not there, or cannot be read.")
        if output := self.output:
            nearest = next(path for path in (output, *output.parents) if os.path.lexists(path))
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise BadInput(f"Nothing can be staged out to {output}: {nearest} is no folder that you may write to.")
        if self.save is not None:
            disks.place_for(self.save, settings)
        return image


def _path(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text.strip())))  # noqa: PTH100, PTH111
