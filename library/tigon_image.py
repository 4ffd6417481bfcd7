DOCUMENTATION = """
module: tigon_image
short_description: Build the node image on the control host
description:
  - Builds only the parts that the cache lacks, through sudo unless Ansible runs as root.
  - It follows C(tigon_plan), which reads the site's additions from the inventory.
options:
  disk:
    description: Build the bootable qcow2 as well as the root tree.
    type: bool
    default: true
  vms:
    description: Build these images for VM jobs, by their ids in the plan, and not the node image.
    type: list
    elements: str
  netboot:
    description: Find the boot files of these images, and build the present one if it is among them.
    type: list
    elements: str
author: Tigon
"""

EXAMPLES = """
- name: The root tree is built
  tigon_image:
    disk: false
  run_once: true
"""

RETURN = """
name: {description: "The image's name, a digest of all that goes into it.", type: str, returned: success}
base: {description: The tree of plain Debian that it was made from., type: str, returned: success}
files: {description: The file of each image for VM jobs., type: dict, returned: with vms}
tree: {description: The root tree., type: str, returned: success}
tree_packages: {description: The file that lists the tree's packages., type: str, returned: success}
disk: {description: The qcow2., type: str, returned: with disk}
disk_packages: {description: The file that lists the disk's packages., type: str, returned: with disk}
"""
