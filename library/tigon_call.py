#!/usr/bin/python
DOCUMENTATION = """
module: tigon_call
short_description: Call one of Tigon's functions on a host
description:
  - Tigon's other modules reach a host through this one. It is not for playbooks.
  - It is a JSONARGS module, and so does without Ansible's own library, which a host would compile anew for every task.
options:
  call:
    description: The function, its arguments and the source that it needs, as JSON, compressed and in base64.
    type: str
    required: true
author: Tigon
"""

import sys

del sys.path[0]  # nothing is imported from the folder that the login began in

import base64
import importlib
import json
import os
import zlib
from importlib.machinery import ModuleSpec
from types import ModuleType

ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""


class Sources:
    """Imports from texts, which are keyed by their paths. So a check run, too, writes nothing."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.texts = texts

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for path, is_package in ((f"{stem}.py", False), (f"{stem}/__init__.py", True)):
            if path in self.texts:
                return ModuleSpec(name, self, origin=path, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        self.path = str(spec.origin)

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.texts[self.path], self.path, "exec"), vars(module))


def main() -> None:
    call = json.loads(zlib.decompress(base64.b64decode(json.loads(ARGUMENTS)["call"])))
    sys.meta_path.insert(0, Sources(call["sources"]))
    os.chdir("/")  # root may be shut out of a home on NFS
    try:
        function = getattr(importlib.import_module(call["module"]), call["function"])
        result: dict[str, object] = {"answer": json.dumps(function(*call["args"], **call["kwargs"]))}
    except Exception as error:
        foreseen = isinstance(error, OSError) or type(error).__module__.startswith("tigon.")
        result = {"failed": True, "msg": str(error) if foreseen else importlib.import_module("traceback").format_exc()}
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    main()
