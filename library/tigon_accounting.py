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
