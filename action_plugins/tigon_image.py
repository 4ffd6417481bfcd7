"""The control host's side of the module tigon_image."""

from tigon.ansible.actions import Image


class ActionModule(Image):
    pass
