"""What the action plugins of Tigon's modules share."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from ansible.plugins.action import ActionBase

from tigon.base.errors import Failed
from tigon.base.problems import BadInput
from tigon.clouds.protocol import CloudError
from tigon.inventory.read import plain

from . import run
from .code import packed_call

Result = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")


class Action(ActionBase):
    def run(self, tmp: None = None, task_vars: Result | None = None) -> Result:
        super().run(tmp, task_vars)
        self.variables = task_vars or {}
        try:
            return self.act()
        except (BadInput, CloudError, Failed, OSError) as error:
            return {"failed": True, "msg": str(error)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @abstractmethod
    def act(self) -> Result: ...

    def on_host(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Calls a function on the task's host, in check mode too. Its arguments and result must be JSON."""
        host = self._task.delegate_to or self.variables["inventory_hostname"]

        def call(with_code: bool) -> Result:
            packed = packed_call(function, plain(args), plain(kwargs), with_code)
            result: Result = self._execute_module("tigon_call", {"call": packed}, task_vars=self.variables)
            if result.get("failed"):
                raise Failed(f"{result.get('msg')}{result.get('module_stderr', '')}")
            return result

        lacked_code = run.get("lacks_code", host, "tigon_image" in self.variables)
        result = call(with_code=lacked_code)
        if "answer" not in result:
            result = call(with_code=True)
        if result["lacks_code"] != lacked_code:
            run.put("lacks_code", host, result["lacks_code"])
        answer: T = json.loads(result["answer"])
        return answer


def shown_diff(files: Iterable[Result], changes: Iterable[str]) -> list[Result]:
    return [*files, {"prepared": "".join(f"{change}\n" for change in changes)}]
