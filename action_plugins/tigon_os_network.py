"""The control host's side of the module tigon_os_network."""

from tigon.ansible.openstack import Network


class ActionModule(Network):
    pass
