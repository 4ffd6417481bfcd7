DOCUMENTATION = """
module: tigon_cloud_images
short_description: Keep a cluster's images in AWS or Google, or remove all that it has there
description:
  - An image that is there under its name is not sent again, so the name must stand for its content.
  - It runs on the control host after the plan's step C(admit), and supports check mode and diffs.
options:
  cloud: {description: "One of C(cluster_clouds), of kind C(aws) or C(gce).", type: str, required: true}
  image: {description: The name of an image that the cloud must have., type: str}
  path: {description: Its qcow2., type: path}
  prune: {description: Delete the cluster's other images and what uploads have left., type: bool, default: false}
  keep: {description: Names that O(prune) leaves alone., type: list, elements: str, default: []}
  terminate: {description: Delete the cluster's instances., type: bool, default: false}
author: Tigon
"""

EXAMPLES = """
- name: The image is uploaded
  tigon_cloud_images:
    cloud: amazon
    image: spartan.node-42b2b3328684
    path: node-42b2b3328684.qcow2
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: always}
"""
