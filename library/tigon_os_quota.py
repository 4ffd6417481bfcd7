DOCUMENTATION = """
module: tigon_os_quota
short_description: Refuse a set of servers that the project's quota cannot hold
description:
  - What the cluster's present servers use counts as free.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  always:
    description: The servers that must fit, each with C(vcpus), C(ram_mib) and C(count).
    type: list
    elements: dict
  elastic:
    description: Further ones, in the same form. If they would not all fit, that is a warning.
    type: list
    elements: dict
author: Tigon
"""

EXAMPLES = """
- name: Four static nodes fit
  tigon_os_quota:
    cloud: nectar
    owner: tigon.spartan.nectar
    always: [{vcpus: 8, ram_mib: 67260, count: 4}]
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
"""
