DOCUMENTATION = """
module: tigon_os_images
short_description: Keep a cluster's images in Glance
description:
  - An image that is there under its name is not sent again, so the name must stand for its content.
  - An upload is checked against Glance's hash. One that was cut short is made again.
  - It runs on the control host, and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), or without a plan one in C(clouds.yaml).", type: str, required: true}
  owner: {description: The tag of what is this cluster's. Nothing without it is changed., type: str, required: true}
  images:
    description: Each has C(name), the C(path) of a qcow2, and optionally Glance's C(properties).
    type: list
    elements: dict
  prune: {description: Delete the cluster's other images once no server has them., type: bool, default: false}
  keep: {description: Names that O(prune) leaves alone., type: list, elements: str, default: []}
author: Tigon
"""

EXAMPLES = """
- name: The image is uploaded
  tigon_os_images:
    cloud: nectar
    owner: tigon.spartan.nectar
    images: [{name: spartan.node-42b2b3328684, path: node-42b2b3328684.qcow2}]
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
"""
