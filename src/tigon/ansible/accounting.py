"""The control host's side of `tigon_accounting`: it stops a run that would remove most users or accounts."""

from ansible.utils.display import Display

from tigon.base.errors import Failed
from tigon.slurm import policy
from tigon.slurm.config.forecast import people_sentences

from . import run
from .action import Action, Result, shown_diff

_OPTIONS = {
    "policy": {"type": "dict", "required": True},
    "step": {"choices": ["preview", "apply"], "default": "apply"},
    "allow_removals": {"type": "bool", "default": False},
}


class Accounting(Action):
    def act(self) -> Result:
        _, options = self.validate_argument_spec(_OPTIONS)
        if options["step"] == "apply":
            changes, warnings = self.on_host(policy.reconcile, options["policy"], self._task.check_mode)
            for warning in warnings:
                Display().warning(warning)
            return {"changed": bool(changes), "changes": changes, "diff": shown_diff([], changes)}
        report = self.on_host(policy.prepare, options["policy"], options["allow_removals"], self._task.check_mode)
        run.put("run", "renamed_accounts", report.pop("renamed"))
        run.put("run", "people", report)
        # For `tigon plan --diff`, a later step reports the refusals with all else.
        if report["refusals"] and not self.variables.get("tigon_answer_file"):
            raise Failed("\n".join([*report["refusals"], "No host has been changed."]))
        if self._task.check_mode and (lines := people_sentences(report)):
            # Ansible shows the diff only of a task that has changed something.
            return {"changed": True, "diff": shown_diff([], lines)}
        return {"changed": False}
