"""The control host's side of the module tigon_slurm."""

from tigon.doors.change import Change


class ActionModule(Change):
    pass
