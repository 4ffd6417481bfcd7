"""The control host's side of the module tigon_os_flavours."""

from tigon.ansible.openstack import Flavours


class ActionModule(Flavours):
    pass
