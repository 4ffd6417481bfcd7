"""The control host's side of the module tigon_upgrade."""

from tigon.ansible.upgrade import Upgrade


class ActionModule(Upgrade):
    pass
