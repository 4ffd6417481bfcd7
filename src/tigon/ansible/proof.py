"""The control host's side of `tigon_proof`."""

from tigon.slurm import proof

from .action import Action, Result

_OPTIONS = {
    "user": {"type": "str", "required": True},
    "jobs": {"type": "list", "elements": "dict", "required": True},
    "scripts": {"type": "dict", "required": True},
    "seconds": {"type": "int", "default": 900},
}


class Proof(Action):
    def act(self) -> Result:
        if self._task.check_mode:
            return {"skipped": True, "msg": "A check run submits no jobs."}
        return {"changed": False, **self.on_host(proof.report, **self.validate_argument_spec(_OPTIONS)[1])}
