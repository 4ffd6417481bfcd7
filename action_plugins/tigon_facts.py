"""The control host's side of the module tigon_facts."""

from tigon.ansible.actions import Facts


class ActionModule(Facts):
    pass
