"""Reads the old cluster's files, and writes the inventory."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tigon.base.nodelist import natural
from tigon.base.problems import BadInput, InvalidInventory, Problem
from tigon.inventory.text import decode
from tigon.site.checks.inventory import validate
from tigon.site.cluster import Inventory
from tigon.slurm.config import definitions, syntax

from .convert import Converted, convert
from .notes import Notes

MAX_BYTES = 32 * 1024**2  # of all the files together


class _Files:
    def __init__(self, main: Path) -> None:
        self.folder, self.allowance, self.cluster = main.parent, MAX_BYTES, ""

    def read(self, path: Path) -> str:
        if not path.is_file():
            raise OSError(f"there is no file {path}")
        self.allowance -= path.stat().st_size + 4096
        if self.allowance < 0:
            raise BadInput(f"With {path}, the files come to more than 32 MiB.")
        text = decode(path.read_bytes()).replace("\xa0", " ")
        if "\0" in text:
            raise OSError(f"{path} is not text")
        if named := re.search(r"^[ \t]*clustername[ \t]*=[ \t]*(\w[\w-]*)", text, re.IGNORECASE | re.MULTILINE):
            self.cluster = named[1].lower()
        return text

    def find(self, name: str, beside: Path) -> Path:
        """The files may have been copied from the old controller, so a copy beside slurm.conf comes first."""
        path = Path(name.replace("%c", self.cluster))
        tails = [self.folder.joinpath(*path.parts[at:]) for at in range(1, len(path.parts))]
        choices = [*tails, path] if path.is_absolute() else [beside / path, self.folder / path]
        return next((choice for choice in choices if choice.is_file()), self.folder / path.name)

    def include(self, name: str, parent: str) -> tuple[str, str]:
        path = self.find(name, Path(parent).parent)
        return str(path.resolve() if ".." in path.parts else path), self.read(path)

    def script(self, name: str) -> str | None:
        path = self.find(name, self.folder)
        text = self.read(path) if path.is_file() and path.read_bytes()[:4] != b"\x7fELF" else ""
        return text if text.startswith("#!") or name.endswith(".lua") else None


def import_cluster(slurm_conf: Path, folder: Path) -> dict[str, Any]:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not empty. Name a new folder.")
    main = slurm_conf / "slurm.conf" if slurm_conf.is_dir() else slurm_conf
    files, notes = _Files(main), Notes()
    problems: list[Problem] = []

    def lines(path: Path) -> list[syntax.Line]:
        return list(syntax.lines(str(path), files.read(path), problems, files.include))

    try:
        others = [main.with_name(name) for name in ("gres.conf", "topology.conf")]
        slurm, gres, topology = lines(main), *(lines(path) if path.exists() else [] for path in others)
        found = definitions.read(slurm, gres, problems)
        if not found.nodes and not problems:
            problems.append(Problem(str(main), "it defines no node"))
        if topology and not any(n.lower() == "topologyplugin" and "tree" in v for _, n, v in found.settings):
            notes.add(str(others[1]), "its being unused", "TopologyPlugin was not set, and these switches now count")
        converted = convert(found, topology, files.script, notes, problems)
    except OSError as error:
        raise BadInput(f"The cluster cannot be imported: {error}") from None
    if problems:
        raise BadInput("\n  ".join(["The cluster cannot be imported:", *map(str, dict.fromkeys(problems[:50]))]))
    try:
        cluster = validate(converted.inventory)
    except InvalidInventory as error:
        raise BadInput(f"{main} describes a cluster that Tigon cannot build. {error}") from None
    left = [note | {"place": note["place"].removeprefix(f"{files.folder}/")} for note in notes.listed()]
    _write(converted, left, folder)
    counts = {"nodes": len(found.nodes), "pools": len(cluster.site.pools), "partitions": len(found.partitions)}
    return {"inventory": str(folder), **counts, "not_carried_over": left}


def _write(converted: Converted, left: list[dict[str, str]], folder: Path) -> None:
    sections = (_yaml({key: value}) for key, value in converted.inventory.variables.items())
    rows = (f"| {note['place']} | `{note['what']}` | {note['why']} |\n" for note in left)
    texts = {
        "hosts.yml": "".join(_hosts(converted.inventory)),
        "group_vars/all.yml": "\n".join(sections),
        "NOT-IMPORTED.md": "# Not carried over\n\n| Where | What | Why |\n|---|---|---|\n" + "".join(rows),
        **converted.scripts,
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        for name, text in texts.items():
            Path(draft, "new", name).parent.mkdir(parents=True, exist_ok=True)
            Path(draft, "new", name).write_text(text, errors="surrogateescape")
        if folder.exists():
            shutil.copytree(Path(draft, "new"), folder, dirs_exist_ok=True)
        else:
            Path(draft, "new").rename(folder)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Ansible would read Jinja's brackets in a value as a template."""
        unsafe = re.search(r"\{[{%#]", text)
        return self.represent_scalar("!unsafe", text) if unsafe else self.represent_str(text)


_Dumper.add_representer(str, _Dumper.represent_text)


def _yaml(value: dict[str, Any]) -> str:
    flat = not any(isinstance(item, dict | list) for v in value.values() if isinstance(v, dict) for item in v.values())
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, default_flow_style=False if flat else None, width=120)


def _hosts(inventory: Inventory) -> Iterator[str]:
    for group, names in inventory.groups.items():
        yield f"{_yaml({group: 0})[:-3]}\n  hosts:\n"
        for pattern in host_patterns([name for name in names if name not in inventory.addresses]):
            yield f"    {_yaml({pattern: 0})[:-3]}\n"
        for name in filter(inventory.addresses.__contains__, names):
            entry = {name: {"ansible_host": inventory.addresses[name]}}
            yield "    " + yaml.dump(entry, Dumper=_Dumper, default_flow_style=None)


def host_patterns(names: list[str]) -> Iterator[str]:
    """Ansible's own ranges: n[01:20]."""

    def run_of(entry: tuple[int, str]) -> object:
        before, digits, after = _parts(entry[1])
        return (before, after, len(digits), int(digits) - entry[0]) if digits else entry

    runs: list[list[str]] = []
    ordered = sorted(names, key=lambda name: (natural(_parts(name)[0]), _parts(name)[2], len(name), name))
    for _, entries in itertools.groupby(enumerate(ordered), run_of):
        run = [name for _, name in entries]
        before, digits, after = _parts(run[0])
        previous = f"{before}{int(digits or 0) - 1}{after}"
        if (
            runs
            and runs[-1][-1] == previous
            and not digits.startswith("0")
            and not re.match(r"0\d", _parts(runs[-1][0])[1])
        ):
            runs[-1] += run  # from n9 on to n10
        else:
            runs.append(run)
    for run in runs:
        before, digits, after = _parts(run[0])
        yield f"{before}[{digits}:{_parts(run[-1])[1]}]{after}" if run[1:] else run[0]


def _parts(name: str) -> tuple[str, str, str]:
    match = re.fullmatch(r"(.*?)(\d+)(\D*)", name)
    return (match[1], match[2], match[3]) if match else (name, "", "")
