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

import json
import os

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.host import packages
from ansible.module_utils.tigon.host.work import Failure, Work
from ansible.module_utils.tigon.slurm import upgrade


def main() -> None:
    module = AnsibleModule({"asked": {"type": "str", "no_log": True}}, supports_check_mode=True, no_log=True)
    asked, work = json.loads(module.params["asked"]), Work(check=False)
    try:
        if asked.get("look"):
            status = packages.DPKG_STATUS.read_text()
            module.exit_json(packages=list(upgrade.installed()), dpkg_status=status, machine=os.uname().machine)
        waits = upgrade.install(asked["archive"], asked["sources"], work)
        upgrade.restart(asked["daemons"], work)
    except (Failure, OSError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changes=work.changes, waits=waits)


if __name__ == "__main__":
    main()
