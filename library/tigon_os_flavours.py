DOCUMENTATION = """
module: tigon_os_flavours
short_description: Keep a cluster's flavours in Nova
description:
  - They are private to the project, and Nova validates their extra specs.
  - Where the credentials may look, it warns of each host whose allocation ratio is above 1.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  flavours:
    description: Each has C(name), C(vcpus), C(ram_mib), C(disk_gib) and C(extra_specs). A new size needs a new name.
    type: list
    elements: dict
  prune: {description: Retire the cluster's other flavours once no server has them., type: bool, default: false}
  admin:
    description: The entry of C(clouds.yaml) that may change flavours. Unless given, the cloud's C(admin), or the cloud.
    type: str
author: Tigon
"""

EXAMPLES = """
- name: The flavour exists
  tigon_os_flavours:
    cloud: nectar
    owner: tigon.spartan.nectar
    flavours:
      - {name: hpc8, vcpus: 8, ram_mib: 67260, disk_gib: 20, extra_specs: {'hw:cpu_policy': dedicated}}
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
overcommitted: {description: "Those hosts, or null if it may not look.", type: list, elements: str, returned: success}
"""
