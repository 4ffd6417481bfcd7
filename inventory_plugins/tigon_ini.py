DOCUMENTATION = """
name: tigon_ini
short_description: Ansible's INI inventory, as any editor saves it
description:
  - Also reads a file with a byte-order mark, or in UTF-16.
  - Leaves YAML and JSON files alone, so that a mistake in one is not read as a list of hosts.
  - Refuses a file that is not text, such as a disk image.
author: Tigon
"""

from pathlib import Path
from typing import Any

from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import ini

from tigon.inventory.text import decode


class InventoryModule(ini.InventoryModule):
    NAME = "tigon_ini"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and Path(path).suffix not in (".yml", ".yaml", ".json")

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> Any:
        with Path(path).open("rb") as file:
            if "\0" in decode(file.read(4096)):
                raise AnsibleParserError(f"{path} is not text, and would be read as hosts. Move it into files/.")
        return super().parse(inventory, loader, path, cache)

    def _parse(self, lines: list[str]) -> Any:
        try:
            return super()._parse(decode(self.loader._get_file_contents(self._origin.path)[0]).split("\n"))
        except ValueError as error:
            raise AnsibleParserError("This line is neither a host nor a [group].", obj=self._origin) from error
