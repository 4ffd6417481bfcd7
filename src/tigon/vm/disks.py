"""Disk files. A user's image is read only by that user's processes."""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from tigon.base.problems import BadInput, suggestion
from tigon.base.programs import run
from tigon.host.disks import header

from .qemu import Layer
from .settings import Settings, store

QEMU_IMG = "/usr/bin/qemu-img"


class Image(NamedTuple):
    name: str
    format: str
    id: str | None = None  # the operator's have one
    path: Path | None = None  # and a user's, this

    @property
    def trusted(self) -> bool:
        return self.id is not None


def saved() -> dict[str, Path]:
    return {path.stem: path for path in sorted((store() / "images").glob("[!.]*.qcow2"))}


def place_for(name: str, settings: Settings, replace: bool = False) -> Path:
    """Where an image that is to be saved under this name goes."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", name):
        raise BadInput(f"{name[:80]!r} is no name for an image: use up to 64 letters, digits, dots, - and _.")
    if name in settings.images:
        raise BadInput(f"{name} is one of the cluster's images. Choose another name.")
    if name in saved() and not replace:
        raise BadInput(f"You have an image {name}. Choose another name, or first run: tigon vm remove {name}")
    return store() / "images" / f"{name}.qcow2"


def find(name: str, settings: Settings) -> Image:
    if name in settings.images:
        return Image(name, settings.images[name]["format"], id=settings.images[name]["id"])
    path = saved().get(name) or Path(os.path.expanduser(name))  # noqa: PTH111 (it leaves an unknown user as it is)
    if "/" not in name and not os.path.isfile(path):  # noqa: PTH113 (it takes any name)
        known = [*settings.images, *saved()]
        raise BadInput(f"There is no image {name[:80]!r}.{suggestion(name, known)} See: tigon vm images")
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return Image(name, header(descriptor).format, path=path.absolute())
        finally:
            os.close(descriptor)
    except (OSError, ValueError) as error:
        raise BadInput(f"The image {path} cannot be used: {getattr(error, 'strerror', None) or error}") from None


def size(layer: Layer) -> int:
    with Path(layer.path).open("rb") as file:
        return header(file.fileno()).size


def blank(path: Path, length: int) -> None:
    run([QEMU_IMG, "create", "-q", "-f", "qcow2", path, str(length)])


def needs_uefi(layer: Layer, scratch: Path) -> bool:
    """A disk with a partition table and no code before it cannot be started by a BIOS."""
    with tempfile.NamedTemporaryFile(dir=scratch) as first:
        run([QEMU_IMG, "dd", "-U", "-f", layer.format, "bs=512", "count=1", f"if={layer.path}", f"of={first.name}"])
        sector = first.read()
    return sector.endswith(b"\x55\xaa") and not sector[:440].strip(b"\0")
