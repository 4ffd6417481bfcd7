DOCUMENTATION = """
name: tigon_lab
short_description: Send an inventory's connections to its lab, while one is up
description:
  - Between C(tigon lab up) and C(tigon lab down), it replaces each host's address, user and SSH options.
author: Tigon
"""

import functools
import shlex
from pathlib import Path
from typing import Any

from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin

from tigon.inventory.folders import lab_folder


@functools.cache
def _config(inventory_folder: str) -> Path:
    return lab_folder(Path(inventory_folder).resolve()) / "ssh_config"


class VarsModule(BaseVarsPlugin):
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: list[Any]) -> dict[str, Any]:
        host = entities[0] if entities else None
        if not isinstance(host, Host) or host.name == "localhost" or not host.vars.get("inventory_dir"):
            return {}
        if not (config := _config(str(host.vars["inventory_dir"]))).exists():
            return {}
        # Where Ansible has two names for a setting, the one with _ssh_ wins.
        return {
            "ansible_connection": "ssh",
            "ansible_ssh_host": host.name,
            "ansible_ssh_user": "",
            "ansible_ssh_port": 22,
            "ansible_ssh_common_args": "",
            "ansible_ssh_extra_args": "",
            "ansible_ssh_args": shlex.join(["-F", str(config), "-oControlMaster=auto"]),
        }
