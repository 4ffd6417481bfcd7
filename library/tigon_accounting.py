#!/usr/bin/python
DOCUMENTATION = """
module: tigon_accounting
short_description: Reconcile Slurm's QOS, accounts, users, limits and reservations
description:
  - Removes only what it made itself, and never a job's record. On anything else it sets only what is declared.
  - A user who leaves an account while they have jobs in it may submit no more, and is taken out by a later run.
  - An account with a group in the directory takes its members from it. If the directory is away, it keeps them.
  - In check mode, a database that does not yet answer counts as empty.
options:
  policy:
    description: The plan's value C(policy).
    type: dict
    required: true
author: Tigon
"""

EXAMPLES = """
- name: Policy is as declared
  tigon_accounting:
    policy: "{{ lookup('tigon_plan', 'policy') }}"
"""

RETURN = """
changes:
  description: What changed, or would in check mode.
  type: list
  elements: str
  returned: success
"""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.host.work import Failure
from ansible.module_utils.tigon.slurm import policy
from ansible.module_utils.tigon.slurm.commands import SlurmError


def main() -> None:
    module = AnsibleModule({"policy": {"type": "dict", "required": True}}, supports_check_mode=True, no_log=True)
    try:
        changes, warnings = policy.reconcile(module.params["policy"], module.check_mode)
    except (Failure, SlurmError) as error:
        module.fail_json(msg=str(error))
    for warning in warnings:
        module.warn(warning)
    module.exit_json(changed=bool(changes), changes=changes, diff={"prepared": "".join(f"{c}\n" for c in changes)})


if __name__ == "__main__":
    main()
