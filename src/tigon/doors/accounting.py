"""The control host's side of `tigon_accounting`: it stops a run that would remove most users or accounts."""

from tigon.programs import Failed
from tigon.slurm.forecast import people_sentences

from . import run
from .actions import Door, Result

_OPTIONS = {
    "policy": {"type": "dict", "required": True},
    "step": {"choices": ["preview", "apply"], "default": "apply"},
    "allow_removals": {"type": "bool", "default": False},
}


class Accounting(Door):
    def act(self, variables: Result) -> Result:
        _, options = self.validate_argument_spec(_OPTIONS)
        result: Result = self._execute_module(module_args=options, task_vars=variables)
        result.pop("invocation", None)
        if options["step"] == "apply" or result.get("failed"):
            return result
        report = result.pop("preview")
        run.put("run", "renamed_accounts", report.pop("renamed"))
        run.put("run", "people", report)
        # For `tigon plan --diff`, a later step reports the refusals with all else.
        if report["refusals"] and not variables.get("tigon_answer_file"):
            raise Failed("\n".join([*report["refusals"], "No host has been changed."]))
        if self._task.check_mode and (lines := people_sentences(report)):
            # Ansible shows the diff only of a task that has changed something.
            return result | {"changed": True, "diff": {"prepared": "\n".join([*lines, ""])}}
        return result
