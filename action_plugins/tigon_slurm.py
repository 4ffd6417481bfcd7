"""The control host's side of the module tigon_slurm."""

from tigon.ansible.change import Change


class ActionModule(Change):
    pass
