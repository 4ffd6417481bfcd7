"""The control host's side of the module tigon_backup."""

from tigon.ansible.backup import Backup


class ActionModule(Backup):
    pass
