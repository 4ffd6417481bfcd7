#!/usr/bin/python
DOCUMENTATION = """
module: tigon_nodes
short_description: Wait until the controller has accepted nodes
description:
  - Fails with Slurm's reason for each node that does not answer, or that has less than slurm.conf says.
  - It changes nothing, and is skipped in check mode.
options:
  hosts:
    description: The nodes, by their names in the inventory.
    type: list
    elements: str
    required: true
  seconds:
    description: How long to wait.
    type: int
    default: 180
author: Tigon
"""

EXAMPLES = """
- name: The nodes have joined
  tigon_nodes:
    hosts: "{{ ansible_play_hosts }}"
  run_once: true
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.slurm import nodes
from ansible.module_utils.tigon.slurm.commands import SlurmError


def main() -> None:
    hosts = {"type": "list", "elements": "str", "required": True}
    module = AnsibleModule({"hosts": hosts, "seconds": {"type": "int", "default": 180}})
    try:
        faults = nodes.faults([host.partition(".")[0] for host in module.params["hosts"]], module.params["seconds"])
    except SlurmError as error:
        module.fail_json(msg=str(error))
    if faults:
        module.fail_json(msg="\n".join(["Slurm has not accepted these nodes:", *map(" is ".join, faults.items())]))
    module.exit_json(changed=False)


if __name__ == "__main__":
    main()
