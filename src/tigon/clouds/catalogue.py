"""What a run needs of a cloud that sells: what it offers, and keeping the cluster's images there."""

import contextlib
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, Protocol

from tigon.base.errors import Failed
from tigon.base.programs import run

from .protocol import Cause, CloudError

GIB = 2**30


class Catalogue(Protocol):
    def survey(self, types: Collection[str]) -> dict[str, Any]:
        """The network's `subnets` and `placing`, and the `flavours` and `zones` of those types that exist."""

    def images(self) -> dict[str, str]:
        """The ids of the cluster's that are ready, by name."""

    def upload(self, name: str, disk: Path) -> None: ...

    def delete_image(self, image_id: str) -> None: ...

    def remove_leftovers(self, for_real: bool) -> list[str]:
        """What an interrupted upload or removal has left, and the cloud goes on charging for."""


@contextlib.contextmanager
def raw(disk: Path) -> Iterator[Path]:
    """A sparse copy, of whole GiB, as both clouds want it."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        path = Path(folder, "disk.raw")
        try:
            run(["qemu-img", "convert", "-Oraw", disk, path])
        except Failed as error:
            raise CloudError(Cause.REFUSED, f"{disk} could not be read: {error}") from None
        with path.open("r+b") as file:
            file.truncate(-(-path.stat().st_size // GIB) * GIB)
        yield path
