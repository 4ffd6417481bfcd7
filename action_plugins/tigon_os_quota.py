"""The control host's side of the module tigon_os_quota."""

from tigon.ansible.openstack import Quota


class ActionModule(Quota):
    pass
