"""What Tigon keeps in an inventory's `.tigon/`: generated secrets, what hosts and clouds have said, and images."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError

from tigon.base.problems import BadInput
from tigon.site.schema.clouds import Survey
from tigon.site.schema.hardware import Observed

from .folders import write_private
from .text import decode

VERSION = 1


class Edition(BaseModel):
    """One build of an image's recipe."""

    key: str  # the recipe's name
    name: str
    packages: dict[str, str]
    passed_over: list[str]  # later versions that the sources offered at the time


@dataclass(frozen=True)
class Store:
    folder: Path
    read_text: Callable[[Path], str] = lambda path: decode(path.read_bytes())  # Ansible's also opens Vault
    seal: Callable[[str, str | None], str] | None = None  # puts text into Vault, under a label

    @property
    def secrets_file(self) -> Path:
        return self.folder / "secrets.json"

    def secrets(self) -> dict[str, str]:
        secrets: dict[str, str] = self._read("secrets", dict[str, str])
        return secrets

    def save_secrets(self, secrets: Mapping[str, str]) -> None:
        self._write("secrets", secrets)

    def hosts(self) -> dict[str, Observed]:
        hosts: dict[str, Observed] = self._read("hosts", dict[str, Observed])
        return hosts

    def save_hosts(self, hosts: Mapping[str, Observed]) -> None:
        self._write("hosts", {name: hosts[name].model_dump() for name in sorted(hosts)})

    def surveys(self) -> dict[str, Survey]:
        surveys: dict[str, Survey] = self._read("clouds", dict[str, Survey])
        return surveys

    def save_surveys(self, surveys: Mapping[str, Survey]) -> None:
        self._write("clouds", {name: surveys[name].model_dump() for name in sorted(surveys)})

    def images(self) -> dict[str, Edition]:
        images: dict[str, Edition] = self._read("images", dict[str, Edition])
        return images

    def save_images(self, images: Mapping[str, Edition]) -> None:
        self._write("images", {part: images[part].model_dump() for part in sorted(images)})
        ignored = self.folder.parent / ".gitignore"
        if ignored.exists() and "!images.json" not in (rules := ignored.read_text()):
            ignored.write_text(rules.replace("!hosts.json\n", "!hosts.json\n!images.json\n"))

    def _read(self, name: str, kind: Any) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            return {}
        try:
            document = json.loads(self.read_text(path))
            if (version := document["version"]) != VERSION:
                raise BadInput(f"{path} has format {version!r}, and this Tigon reads {VERSION}. Upgrade Tigon.")
            return TypeAdapter(kind).validate_python(document[name])
        except (json.JSONDecodeError, KeyError, TypeError, ValidationError, UnicodeError):
            # The parser's own words could quote a secret.
            raise BadInput(f"{path} is damaged. Restore it from a copy.") from None

    def _write(self, name: str, values: Mapping[str, object]) -> None:
        """One entry to a line, so that a host is easy to find, to compare and to delete."""
        lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in values.items())
        path, text = self.folder / f"{name}.json", f'{{"version": {VERSION}, "{name}": {{\n{lines}\n}}}}\n'
        header = decode(path.read_bytes()).partition("\n")[0].strip().split(";") if path.exists() else [""]
        if header[0] == "$ANSIBLE_VAULT":  # it may be in git
            if not self.seal:
                raise BadInput(f"{path} is in Vault, and only a playbook can change it.")
            text = self.seal(text, next(iter(header[3:]), None))
        write_private(path, text)
