DOCUMENTATION = """
name: tigon_system
short_description: Read a role's value for the host's operating system
description:
  - Reads a key from the current role's C(vars/SYSTEM.yml), such as C(vars/debian13.yml), without a task to load it.
options:
  _terms:
    description: The key.
    required: true
author: Tigon
"""

EXAMPLES = """
- name: The clock's daemon is installed
  tigon_ensure:
    packages: "{{ lookup('tigon_system', 'clock_packages') }}"
"""

RETURN = """
_raw:
  description: The value.
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from tigon.ansible import run


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any], **options: Any) -> list[Any]:
        system = run.get("host", variables["inventory_hostname"], {}).get("system", "debian13")
        values = self._loader.load_from_file(f"{variables['role_path']}/vars/{system}.yml", unsafe=True)  # not copied
        return [values[terms[0]]]
