#!/usr/bin/python
DOCUMENTATION = """
module: tigon_upgrade
short_description: Upgrade Slurm's packages on one host, and then its daemons
description:
  - Installs the newest version that Debian or the site's repositories have. No package starts or stops a daemon.
  - A node with jobs is not moved to another release of Slurm, since those jobs would load plugins that do not fit.
options:
  daemons:
    description: Those to restart, in this order, if they run a program that has been replaced.
    type: list
    elements: str
    required: true
author: Tigon
"""

EXAMPLES = """
- name: The accounting daemon is upgraded
  tigon_upgrade:
    daemons: [slurmdbd]
"""

RETURN = """
changes: {description: "What changed, or would in check mode.", type: list, elements: str, returned: success}
"""
