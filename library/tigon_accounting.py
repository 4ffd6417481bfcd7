#!/usr/bin/python
DOCUMENTATION = """
module: tigon_accounting
short_description: Reconcile Slurm's accounts and their users
description:
  - Adds and changes accounts, and adds users to them.
  - Takes a user out of an account only if this module put them there. Accounts and the history of jobs stay.
  - In check mode, a database that does not yet answer counts as empty.
options:
  cluster:
    description: The cluster's name.
    type: str
    required: true
  accounts:
    description: Each with C(name), C(parent) and C(shares), and parents before their children.
    type: list
    elements: dict
    required: true
  users:
    description: Each with C(name) and C(accounts), the default first.
    type: list
    elements: dict
    required: true
author: Tigon
"""

EXAMPLES = """
- name: Accounts are as declared
  tigon_accounting:
    cluster: lab
    accounts: [{name: physics, parent: root, shares: 3}]
    users: [{name: researcher, accounts: [physics]}]
"""

RETURN = """
changes:
  description: What changed, or would in check mode.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.slurm import accounting
from ansible.module_utils.tigon.slurm.commands import SlurmError


def main() -> None:
    several = {"type": "list", "elements": "dict", "required": True}
    options = {"cluster": {"type": "str", "required": True}, "accounts": several, "users": several}
    module = AnsibleModule(options, supports_check_mode=True, no_log=True)
    present = []
    try:
        present = accounting.observe(module.params["cluster"])
    except SlurmError as error:
        if not module.check_mode:
            module.fail_json(msg=str(error))
    steps = list(accounting.steps(present=present, **module.params))
    try:
        for step in () if module.check_mode else steps:
            accounting.take(step)
    except SlurmError as error:
        module.fail_json(msg=str(error))
    changes = [step.says for step in steps]
    module.exit_json(changed=bool(steps), changes=changes, diff={"prepared": "".join(f"{c}\n" for c in changes)})


if __name__ == "__main__":
    main()
