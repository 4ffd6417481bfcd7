"""The control host's side of the module tigon_os_removal."""

from tigon.ansible.openstack import Removal


class ActionModule(Removal):
    pass
