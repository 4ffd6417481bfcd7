"""The control host's side of the module tigon_image."""

from tigon.doors.actions import Image


class ActionModule(Image):
    pass
