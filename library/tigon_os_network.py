DOCUMENTATION = """
module: tigon_os_network
short_description: Keep a cluster's network and security groups in OpenStack
description:
  - A network that exists and is not the cluster's is used as it is.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  name: {description: "The network's name or id. Without it, only the groups are kept.", type: str}
  subnet: {description: "Make the network with this subnet, and a router, if it is missing.", type: str}
  external: {description: "The router's external network. Unless given, the only one.", type: str}
  dns_servers: {description: The DNS servers of a subnet that is the cluster's., type: list, elements: str, default: []}
  only_add: {description: Remove no rule from the groups., type: bool, default: false}
  groups:
    description:
      - Security groups, each with C(name) and C(rules). Any other ingress rule in them is removed.
      - A rule lets in C(source), which is a subnet or V(members), on one TCP C(port) or on all.
    type: list
    elements: dict
author: Tigon
"""

EXAMPLES = """
- name: The cluster has its network
  tigon_os_network:
    cloud: nectar
    owner: tigon.spartan.nectar
    name: spartan
    subnet: 10.44.0.0/16
    groups:
      - name: tigon.spartan.nectar
        rules: [{source: members}, {source: 192.0.2.0/24, port: 22}]
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
"""
