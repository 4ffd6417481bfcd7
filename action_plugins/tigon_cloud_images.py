"""The control host's side of the module tigon_cloud_images."""

from tigon.ansible.cloud_images import Catalogue


class ActionModule(Catalogue):
    pass
