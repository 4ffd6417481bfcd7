#!/usr/bin/python
DOCUMENTATION = """
module: tigon_facts
short_description: Ask a host for its system, addresses, hardware and GPUs
description:
  - The answer goes to C(tigon_plan), not into the host's variables. A system that Tigon does not support is refused.
  - The host also checks each task that C(tigon_ensure) has done on it. Those that still hold are not sent again.
options:
  forget_unused:
    description: In place of that, at the end of a whole run, the host forgets each task that the run did not give it.
    type: bool
author: Tigon
"""

EXAMPLES = """
- name: The hosts have answered
  tigon_facts:
"""

RETURN = ""

from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.tigon.host import ensure, facts


def main() -> None:
    # The action plugin names the tasks to forget.
    module = AnsibleModule({"records": {"type": "list", "elements": "str"}}, supports_check_mode=True)
    if module.params["records"] is not None:
        ensure.forget(module.params["records"])
        module.exit_json(changed=False)
    module.exit_json(changed=False, host=facts.gather(), holding=ensure.holding(), records=list(ensure.records()))


if __name__ == "__main__":
    main()
