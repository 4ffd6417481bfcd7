#!/usr/bin/python
DOCUMENTATION = """
module: tigon_accounting
short_description: Reconcile Slurm's QOS, accounts, users, limits and reservations
description:
  - Removes only what it made itself, and never a job's record. On anything else it sets only what is declared.
  - A user or an account that leaves may submit no more. It is deleted once it has neither jobs nor usage.
  - An account that was renamed moves beneath its successor, which so takes over its usage.
  - An account with a group in the directory takes its members from it. If the directory is away, it keeps them.
  - In check mode, a database that does not yet answer counts as empty.
options:
  policy:
    description: The plan's value C(policy).
    type: dict
    required: true
  step:
    description: V(preview) says who would come and go, and fails if that is most users or most accounts.
    type: str
    choices: [preview, apply]
    default: apply
  allow_removals:
    description: For V(preview). Go on, however many would be removed.
    type: bool
    default: false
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
    options = {
        "policy": {"type": "dict", "required": True},
        "step": {"choices": ["preview", "apply"], "default": "apply"},
        "allow_removals": {"type": "bool", "default": False},
    }
    module = AnsibleModule(options, supports_check_mode=True, no_log=True)
    try:
        if module.params["step"] == "preview":
            report = policy.preview(module.params["policy"], module.params["allow_removals"])
            if not module.check_mode and not report["refusals"]:
                policy.keep_spent_hours()
            module.exit_json(changed=False, preview=report)
        changes, warnings = policy.reconcile(module.params["policy"], module.check_mode)
    except (Failure, SlurmError) as error:
        module.fail_json(msg=str(error))
    for warning in warnings:
        module.warn(warning)
    module.exit_json(changed=bool(changes), changes=changes, diff={"prepared": "".join(f"{c}\n" for c in changes)})


if __name__ == "__main__":
    main()
