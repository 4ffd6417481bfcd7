"""The control host's side of the module tigon_facts."""

from tigon.doors.actions import Facts


class ActionModule(Facts):
    pass
