"""The control host's side of the module tigon_plan."""

from ansible.plugins.loader import filter_loader, lookup_loader, test_loader

from tigon.ansible.actions import Plan

# Ansible forks for each task on each host. What its first process has not loaded, every one of those loads again.
filter_loader.get("from_yaml")
test_loader.get("none")
lookup_loader.get("ansible.builtin.template", class_only=True)
lookup_loader.get("tigon_system", class_only=True)


class ActionModule(Plan):
    pass
