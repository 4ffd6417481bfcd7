"""Which image each node is to boot, and which it last did. A roll changes the first, and reads the second."""

import contextlib
import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tigon.base.errors import Unreadable
from tigon.base.files import locked, write

FOLDER = Path("/var/lib/tigon-nodes")
VERSION = 1


@dataclass(frozen=True)
class Boot:
    image: str = ""
    at: float = 0
    error: str = ""  # why a node that boots over the network could not take its kit
    kit: str = ""  # and the digest of the one that it has


class Boots:
    def __init__(self, folder: Path = FOLDER) -> None:
        self.folder = folder

    def read(self) -> dict[str, Any]:
        """`pools` has each pool's `image`, its `former` one, and the packages that its kit `needs`."""
        path = self.folder / "images.json"
        stored: dict[str, Any] = {"version": VERSION, "pools": {}, "roll": None}
        stored |= json.loads(path.read_text()) if path.exists() else {}
        if stored["version"] != VERSION:
            raise Unreadable(f"{path} has format {stored['version']}, and this Tigon reads {VERSION}. Upgrade Tigon.")
        return stored

    @contextlib.contextmanager
    def editing(self) -> Iterator[dict[str, Any]]:
        with locked(self.folder / "lock"):
            stored = self.read()
            before = json.dumps(stored)
            yield stored
            if json.dumps(stored) != before:
                write(self.folder / "images.json", json.dumps(stored).encode(), 0o644)

    def image(self, node: str, pool: str, wanted: str) -> str:
        """A node that a roll has sent to boot gets the new image once. If that fails, it gets its pool's again."""
        stored = self.read()
        move = (stored["roll"] or {"moves": {}})["moves"].get(node)
        if move and move["phase"] == "booting" and self.last(node).at < move["since"]:
            return str(move["image"])
        return str(stored["pools"].get(pool, {}).get("image", wanted))

    def launch(self, node: str, pool: str, wanted: str, now: float) -> str:
        self.note(node, Boot(image := self.image(node, pool, wanted), now))
        return image

    def last(self, node: str) -> Boot:
        try:
            return Boot(**json.loads((self.folder / "booted" / node).read_text()))
        except FileNotFoundError:
            return Boot()

    def note(self, node: str, boot: Boot) -> None:
        owner = self.folder.stat()
        rights = (owner.st_uid, owner.st_gid) if os.geteuid() == 0 else (-1, -1)
        write(self.folder / "booted" / node, json.dumps(asdict(boot)).encode(), 0o644, rights)
