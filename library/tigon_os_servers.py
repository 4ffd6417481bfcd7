DOCUMENTATION = """
module: tigon_os_servers
short_description: Keep the servers that are hosts of the inventory
description:
  - Missing ones are created in parallel, each on the port and with the volume that it had before. None is rebuilt.
  - A server is ready once its console shows its SSH host key, on a line that begins with C(tigon-host-key:).
  - Compute nodes are not among them. The controller's reconciler keeps those.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  servers:
    description:
      - Each has C(name), the id of its C(flavour), C(user_data), and optionally C(groups), C(volume_gib) and C(public).
      - One with C(keeps_state) is never removed by O(staying).
    type: list
    elements: dict
  image: {description: The name of one of the cluster's images., type: str}
  network: {description: The network's name or id., type: str}
  external_network: {description: "Where floating addresses come from. Unless given, the only one.", type: str}
  zone: {description: The availability zone., type: str}
  disk_gib: {description: "The root volume's size, for a flavour with no disk.", type: int, default: 20}
  boot_seconds: {description: How long to wait for each., type: int, default: 600}
  staying:
    description: If given, the cluster's servers that are named neither here nor in O(servers) are deleted.
    type: list
    elements: str
author: Tigon
"""

EXAMPLES = """
- name: The login node runs
  tigon_os_servers:
    cloud: nectar
    owner: tigon.spartan.nectar
    image: spartan.node-42b2b3328684
    network: spartan
    servers: [{name: login1, flavour: hpc8, user_data: "{{ login_user_data }}", public: true}]
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
servers: {description: "The C(address), C(public) address and C(host_key) of each.", type: dict, returned: success}
"""
