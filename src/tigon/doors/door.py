"""What the action plugins of Tigon's modules share."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from ansible.plugins.action import ActionBase

from tigon.clouds.protocol import CloudError
from tigon.inventory.read import plain
from tigon.programs import Failed
from tigon.site.problems import BadInput

from .code import packed_call

Result = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")


class Door(ActionBase):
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
        call = {"call": packed_call(function, plain(args), plain(kwargs))}
        result = self._execute_module("tigon_call", call, task_vars=self.variables)
        if result.get("failed"):
            raise Failed(f"{result.get('msg')}{result.get('module_stderr', '')}")
        answer: T = json.loads(result["answer"])
        return answer


def shown_diff(files: Iterable[Result], changes: Iterable[str]) -> list[Result]:
    return [*files, {"prepared": "".join(f"{change}\n" for change in changes)}]
