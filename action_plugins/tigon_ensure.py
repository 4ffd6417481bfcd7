"""The control host's side of the module tigon_ensure."""

from tigon.ansible.actions import Ensure


class ActionModule(Ensure):
    pass
