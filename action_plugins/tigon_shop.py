"""The control host's side of the module tigon_shop."""

from tigon.doors.shops import Shop


class ActionModule(Shop):
    pass
