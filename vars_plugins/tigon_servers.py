DOCUMENTATION = """
name: tigon_servers
short_description: Send connections to the servers that Tigon has made for an inventory's hosts
description:
  - A run finds each server's address and host key in its cloud, and writes them to C(.tigon/_servers/ssh_config).
author: Tigon
"""

import shlex
from pathlib import Path
from typing import Any

from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin

from tigon.inventory.folders import lab_folder, servers_folder


class VarsModule(BaseVarsPlugin):
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: list[Any]) -> dict[str, Any]:
        host = entities[0] if entities else None
        if not isinstance(host, Host) or not host.vars.get("inventory_dir"):
            return {}
        inventory = Path(str(host.vars["inventory_dir"]))
        listed = servers_folder(inventory, in_lab=False) / "hosts"
        if not listed.exists() or host.name not in listed.read_text().split() or lab_folder(inventory).exists():
            return {}
        return {"ansible_ssh_args": shlex.join(["-F", str(listed.with_name("ssh_config")), "-oControlMaster=auto"])}
