"""The control host's side of the module tigon_os_images."""

from tigon.ansible.openstack import Images


class ActionModule(Images):
    pass
