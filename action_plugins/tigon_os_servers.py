"""The control host's side of the module tigon_os_servers."""

from tigon.ansible.openstack import Servers


class ActionModule(Servers):
    pass
