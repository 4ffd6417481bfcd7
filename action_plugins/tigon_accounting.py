"""The control host's side of the module tigon_accounting."""

from tigon.ansible.accounting import Accounting


class ActionModule(Accounting):
    pass
