#!/usr/bin/python
DOCUMENTATION = """
module: tigon_slurm
short_description: Change a running Slurm to the plan without losing a job
description:
  - Each step runs once in a run, delegated to the controller.
  - Under C(--limit), nothing is taken away. A controller outside the limit changes only to learn of a new node.
options:
  step:
    description:
      - V(identify) refuses the run if a controller has run a cluster of another name, or if it has run none and a cloud
        has nodes of this name.
      - V(stand) asks each of two controllers, and chooses the one that the other steps go to.
      - V(open) refuses the run if another is going on, and reads the hosts that the controller remembers.
      - V(prepare) tries the new configuration, drains the nodes that leave or change, waits for their jobs, and takes
        the keys from hosts that have left. Its diff names the nodes, partitions and jobs.
      - V(apply) gives the controller the configuration, and goes back to the last good one if it is rejected.
      - V(begin) copies the settings that go with slurm.conf on each controller, and V(end) puts them back if V(apply)
        was rejected.
      - V(share) checks the controllers' shared folder on each, and moves their state there.
      - V(follow) gives the other controller the configuration that the first has accepted.
      - V(confirm) waits until Slurm has accepted O(hosts), and fails with its reason for any that it has not.
    type: str
    choices: [identify, stand, open, prepare, begin, share, apply, follow, end, confirm]
    required: true
  exclusive:
    description: For V(open). Keep other runs out until this one ends. For V(identify), the run builds in the clouds.
    type: bool
    default: true
  seconds:
    description: How long V(prepare) waits for jobs, and V(confirm) for nodes.
    type: int
    default: 20
  evict:
    description: For V(prepare). What to do with the jobs that a draining node holds, in place of waiting for them.
    type: str
    choices: [wait, requeue, cancel]
    default: wait
  forget:
    description: For V(prepare). Hosts that have left and will never answer again, so that their keys are not sought.
    type: list
    elements: str
    default: []
  hosts:
    description: For V(confirm). The nodes, by their names in the inventory.
    type: list
    elements: str
    default: []
author: Tigon
"""

EXAMPLES = """
- name: Nodes that leave have drained
  tigon_slurm:
    step: prepare
    seconds: 60
  run_once: true
  delegate_to: "{{ lookup('tigon_plan', 'lead') }}"
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: success}
forecast: {description: What C(tigon plan --diff --json) prints., type: dict, returned: for prepare}
"""
