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
