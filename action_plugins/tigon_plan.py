"""The control host's side of the module tigon_plan."""

from tigon.doors.actions import Plan


class ActionModule(Plan):
    pass
