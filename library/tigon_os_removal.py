DOCUMENTATION = """
module: tigon_os_removal
short_description: Remove all that a cluster has in an OpenStack
description:
  - A network, security group, image or flavour that another's server uses stays, with a warning.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  keep_volumes: {description: Leave the volumes., type: bool, default: false}
  admin:
    description: The entry of C(clouds.yaml) that may change flavours. Unless given, the cloud's C(admin), or the cloud.
    type: str
author: Tigon
"""

EXAMPLES = """
- name: The cluster is gone
  tigon_os_removal:
    cloud: nectar
    owner: tigon.spartan.nectar
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
"""
