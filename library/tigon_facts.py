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
