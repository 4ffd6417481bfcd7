DOCUMENTATION = """
module: tigon_plan
short_description: Check the inventory and plan the cluster
description:
  - Runs on the control host, once for each run. Roles read the result with the lookup C(tigon_plan).
  - Keeps generated secrets, and what the hosts have said, in C(.tigon/) beside the inventory. Check mode keeps nothing.
options:
  step:
    description:
      - V(check) fails with all that is wrong with the inventory.
      - V(admit) says whether the run goes to a lab, and asks each cloud for its network and flavours.
      - V(reach) finds the hosts that are servers in a cloud.
      - V(plan) derives the plan from the inventory and from the hosts' answers.
      - V(rotate) plans again, for the step of a rotation that O(keys) names.
    type: str
    choices: [check, admit, reach, plan, rotate]
    required: true
  only_changed:
    description: For V(admit). The run is for the controller and the nodes that are new or have changed.
    type: bool
    default: false
  replace_keys:
    description: Go on although the controller holds a Slurm key that is not the inventory's.
    type: bool
    default: false
  keys:
    description: For V(rotate). V(add) makes the new keys, unless a rotation is under way. V(end) forgets the former.
    type: str
    choices: [add, switch, drop, end]
  without:
    description: For V(rotate). Hosts that may be left with the former keys, since they do not answer.
    type: list
    elements: str
    default: []
author: Tigon
"""

EXAMPLES = """
- name: The inventory is sound
  tigon_plan:
    step: check
  run_once: true
"""

RETURN = """
msg:
  description: The size of the cluster.
  type: str
  returned: for check and plan
"""
