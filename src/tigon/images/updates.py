"""Gives an image a new name when a package that it holds has an update, so that it is built again.

A recipe's names stand for what was asked for. What a build then got is noted as an edition of that recipe: in the
cache, and beside the inventory, so that all of a site's control hosts use the same names.
"""

import copy
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from tigon.base.share import cache, root_cache
from tigon.inventory.folders import write_private
from tigon.inventory.store import Edition, Store
from tigon.supply.debian import SUITE, Supply
from tigon.supply.mirrors import Unreachable

from .recipe import Recipe, digest


@dataclass
class Names:
    store: Store | None = None
    asks: bool = True  # if not, every image keeps the name that it has
    writes: bool = True
    notes: list[str] = field(default_factory=list)
    _began: float = field(default_factory=time.time)
    _lists: dict[Path, str | None] = field(default_factory=dict)

    def of_node(self, recipe: Recipe) -> Recipe:
        named = copy.deepcopy(recipe)
        base, tree, disk, net = (named[part] for part in ("base", "tree", "disk", "net"))
        asked = tree["name"]
        supply = Supply.of(tree["software"])
        base["name"] = self._name("node.base", base, base["name"], supply)
        tree["name"] = self._name("node.tree", tree, asked, supply)
        # These two are made from the tree, and so are new with it.
        first = disk["name"] if tree["name"] == asked else _renamed(disk["name"], tree["name"])
        disk["name"] = self._name("node.disk", disk, first, supply)
        net["name"] = self._name("node.net", net, net["name"].replace(asked, tree["name"]), supply)
        return named

    def of_guest(self, image: str, recipe: Recipe) -> Recipe:
        if "file" in recipe:
            return recipe
        named = copy.deepcopy(recipe)
        named["id"] = self._name(f"vm.{image}", named, recipe["id"], _guest_supply(recipe))
        return named

    def _name(self, part: str, stage: Recipe, key: str, supply: Supply) -> str:
        lists = self._refresh(supply)
        stage["edition"] = {"part": part, "key": key, "asked": bool(lists)}
        for each in stage.get("stages", [stage]):
            each["lists_since"] = self._began  # root has lists of its own, which must be no older than ours
        known = list(self._known(part, key))
        if not known:
            # An image with the recipe's own name may be anywhere, and of any age.
            return _renamed(key, lists) if lists and part not in ("node.disk", "node.net") else key
        found = []
        for edition in known:
            if not lists or not (updates := _updates(edition, part, supply, lists)):
                self._keep(part, edition)
                return edition.name
            found.append(updates)
        packages = sorted({update.split()[0] for update in found[0]})
        if part != "node.base":
            more = f" and {len(packages) - 8} more" if len(packages) > 8 else ""
            self.notes.append(f"The image {known[0].name} has updates of {', '.join(packages[:8])}{more}.")
        return _renamed(key, [known[0].name, found[0]])

    def _refresh(self, supply: Supply) -> str | None:
        """A digest of what the sources offer now, if they can be asked."""
        if self.asks and (place := supply.folder) not in self._lists:
            self._lists[place] = None
            try:
                if not shutil.which("apt-get"):
                    raise Unreachable("The control host has no apt.")
                self._lists[place] = supply.refresh()
            except Unreachable as error:
                self.notes.append(f"Images stay as they are, and may lack security updates. {error}")
        return self._lists.get(supply.folder)

    def _known(self, part: str, key: str) -> Iterator[Edition]:
        if self.store and (stored := self.store.images().get(part)) and stored.key == key:
            yield stored
        try:
            yield Edition.model_validate_json((cache() / "editions" / f"{key}.json").read_text())
        except (FileNotFoundError, ValidationError):
            return

    def _keep(self, part: str, edition: Edition) -> None:
        if self.store and self.writes and (stored := self.store.images()).get(part) != edition:
            self.store.save_images(stored | {part: edition})

    def note_node(self, named: Recipe) -> None:
        """After a build: notes what each part that now exists holds."""
        supply = Supply.of(named["tree"]["software"])
        for part in ("base", "tree", "disk", "net"):
            name = named[part]["name"]
            self._note(named[part], name, f"{name}/packages" if part == "net" else f"{name}.packages", supply)

    def note_guest(self, named: Recipe) -> None:
        self._note(named, named["id"], f"{named['id']}.packages", _guest_supply(named))

    def _note(self, stage: Recipe, name: str, listing: str, supply: Supply) -> None:
        part, key, file = stage["edition"]["part"], stage["edition"]["key"], root_cache() / "images" / listing
        if not file.exists():
            return
        edition = next((each for each in self._known(part, key) if each.name == name), None)
        if not edition:
            rows = (line.split() for line in file.read_text().splitlines())
            packages = {package: version for package, version, source in rows if source == "debian"}
            # What a build has just passed over, such as a version that a role pins, another would pass over too.
            passed = supply.newer(packages, debian_only=part == "node.base") if stage["edition"]["asked"] else []
            edition = Edition(key=key, name=name, packages=packages, passed_over=passed)
            (cache() / "editions").mkdir(parents=True, exist_ok=True)
            write_private(cache() / "editions" / f"{key}.json", edition.model_dump_json())
        self._keep(part, edition)


def _updates(edition: Edition, part: str, supply: Supply, lists: str) -> list[str]:
    """apt is not asked again until its lists change."""
    current = cache() / "editions" / f"{edition.name}.{supply.folder.name}.current"
    mark = digest([lists, edition.model_dump()], [])
    if current.exists() and current.read_text() == mark:
        return []
    newer = supply.newer(edition.packages, debian_only=part == "node.base")
    if not (updates := sorted(set(newer) - set(edition.passed_over))):
        current.parent.mkdir(parents=True, exist_ok=True)
        write_private(current, mark)
    return updates


def _renamed(name: str, why: object) -> str:
    """Of the same form and length."""
    digits = 6 if "-net" in name else 12
    return name[:-digits] + digest([name, why], [])[:digits]


def _guest_supply(recipe: Recipe) -> Supply:
    software, suite = recipe["stages"][-1]["software"], recipe["base"]["suite"]
    return Supply.of(software if suite == SUITE else software | {"repositories": []}, suite=suite)
