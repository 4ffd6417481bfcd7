DOCUMENTATION = """
name: tigon_plan
short_description: Read a value from the cluster's plan
description:
  - The plan is made by C(playbooks/plan.yml). A host sees its own part, and the part that all hosts share.
  - The keys that end in C(_hosts) are patterns for a play's C(hosts).
options:
  _terms:
    description: The key.
    required: true
author: Tigon
"""

EXAMPLES = """
- name: Greet the compute nodes
  hosts: "{{ lookup('tigon_plan', 'compute_hosts') }}"
  tasks:
    - name: Say the node's name in Slurm
      ansible.builtin.debug:
        msg: "{{ lookup('tigon_plan', 'node') }}"
"""

RETURN = """
_raw:
  description: The value.
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from tigon.ansible import run


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any], **options: Any) -> list[Any]:
        value = run.planned(terms[0], run.host_of(variables))
        if value is not run.MISSING:
            return [value]
        if terms[0].endswith("_hosts") and not run.folder().exists():
            return ["all"]  # for --syntax-check and --list-tasks, which run no task
        raise AnsibleError(f"The plan has no {terms[0]} for this host. Begin by importing playbooks/plan.yml.")
