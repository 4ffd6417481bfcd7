#!/usr/bin/python
DOCUMENTATION = """
module: tigon_proof
short_description: Run proof jobs as an ordinary user
description:
  - A job passes when Slurm's accounting says that it completed, and its output has a line that begins C(Result:).
  - Jobs that have not ended in time are cancelled. The module is skipped in check mode.
options:
  user:
    description: Who submits them.
    type: str
    required: true
  jobs:
    description: Each with C(name), C(partition), C(script), and C(options) for sbatch.
    type: list
    elements: dict
    required: true
  scripts:
    description: The text of each script, by name.
    type: dict
    required: true
  seconds:
    description: How long to wait for all of them.
    type: int
    default: 900
author: Tigon
"""

EXAMPLES = """
- name: A job has run
  tigon_proof:
    user: tigon-proof
    jobs: [{name: Greeting, partition: debug, script: greet, options: [--time=1]}]
    scripts:
      greet: |
        #!/bin/sh
        echo Result: hello
"""

RETURN = """
passed: {description: Whether there were jobs and all of them passed., type: bool, returned: success}
table: {description: The outcomes as text., type: str, returned: success}
outcomes: {description: "For each: name, partition, job, state, nodes, result, passed.", type: list, returned: success}
"""

from dataclasses import asdict

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.slurm import proof
from ansible.module_utils.tigon.slurm.commands import SlurmError


def main() -> None:
    options = {
        "user": {"type": "str", "required": True},
        "jobs": {"type": "list", "elements": "dict", "required": True},
        "scripts": {"type": "dict", "required": True},
        "seconds": {"type": "int", "default": 900},
    }
    module = AnsibleModule(options, no_log=True)
    try:
        outcomes = proof.prove(**module.params)
    except (SlurmError, KeyError) as error:
        module.fail_json(msg=f"The proof jobs could not be submitted. Has site.yml been run? {error}")
    passed = bool(outcomes) and all(outcome.passed for outcome in outcomes)
    module.exit_json(changed=False, passed=passed, table=proof.table(outcomes), outcomes=list(map(asdict, outcomes)))


if __name__ == "__main__":
    main()
