"""The control host's side of the module tigon_proof."""

from tigon.ansible.proof import Proof


class ActionModule(Proof):
    pass
